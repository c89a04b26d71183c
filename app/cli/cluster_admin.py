"""`ensembled certificates` and `ensembled cluster`."""

import secrets
import socket
from collections.abc import Iterator
from pathlib import Path

from pydantic import ByteSize

from app.cluster import nodes, registry, tls
from app.errors import NotFound
from app.settings import Settings
from app.storage.folder import write_once


def make_credentials(folder: Path, with_secrets: bool) -> Iterator[str]:
    """Yields a line about each file."""
    made = {tls.BUNDLE: tls.make_certificates(folder)}
    for name in ("api_key", "database_password") if with_secrets else ():
        made[name] = write_once(folder / name, secrets.token_hex(24).encode())
    for name, is_new in made.items():
        yield f"{'Made' if is_new else 'Kept'} {folder / name}"


def list_workers(settings: Settings, only_here: bool) -> str:
    with nodes.connect(settings) as client:
        workers = registry.live_workers(client)
    if only_here:
        workers = [w for w in workers if w.name.startswith(f"{socket.gethostname()}/")]
        if not workers:
            raise NotFound("No worker on this machine has joined the cluster.")
    lines = [
        f"{w.name}  {w.address}  {w.threads} threads  {ByteSize(w.memory).human_readable()}"
        for w in workers
    ]
    return "\n".join(lines) or "No workers. Start one with `ensembled worker`."
