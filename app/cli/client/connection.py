"""Calls to the service, with every failure as one line and an exit code."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, TypeAlias
from urllib.parse import quote

import httpx
import typer
from rich.progress import Progress

from app.cli.client.output import note, progress_bars

Query: TypeAlias = list[tuple[str, Any]]

DEFAULT_URL = "http://127.0.0.1:8000"
_PIECE = 1 << 20


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    UNREACHABLE = 4
    NOT_ALLOWED = 5
    INTERRUPTED = 130


def fail(message: str, code: Exit) -> NoReturn:
    note(f"Error: {message}")
    raise typer.Exit(code)


@contextmanager
def connect() -> Iterator[httpx.Client]:
    """A client for ENSEMBLED_URL, whose calls either succeed or end the command."""
    url = os.environ.get("ENSEMBLED_URL") or DEFAULT_URL
    key = os.environ.get("ENSEMBLED_API_KEY") or os.environ.get("ENSEMBLED_PREDICT_KEY")
    try:
        base = httpx.URL(url.rstrip("/") + "/api/v1")
        with httpx.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {key.strip()}".encode()} if key else {},
            timeout=httpx.Timeout(None, connect=10),
            event_hooks={"response": [_check]},
            # A proxy that is set for the internet cannot reach this machine.
            trust_env=base.host not in ("127.0.0.1", "localhost", "::1"),
        ) as client:
            yield client
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        fail(f"ENSEMBLED_URL must be an address such as {DEFAULT_URL}.", Exit.USAGE)
    except (httpx.ConnectError, httpx.ConnectTimeout) as error:
        fail(
            f"No service answers at {base.copy_with(userinfo=b'', path='')} ({error}). Start one "
            "with `ensembled serve`, or set ENSEMBLED_URL.",
            Exit.UNREACHABLE,
        )
    except httpx.TransportError as error:
        fail(f"The connection to the service broke ({type(error).__name__}).", Exit.UNREACHABLE)


def path(*parts: str) -> str:
    return "".join("/" + quote(part, safe="@") for part in parts)


def send_file(
    client: httpx.Client, to: str, file: Path, query: Query, accept: str = "application/json"
) -> httpx.Response:
    """Stream a file, or for `-` standard input, with a progress bar."""
    headers = {"Content-Type": "application/octet-stream", "Accept": accept}
    size = file.stat().st_size if file.is_file() else None
    if size is not None:
        headers["Content-Length"] = str(size)
    with (
        sys.stdin.buffer if str(file) == "-" else file.open("rb") as opened,
        progress_bars() as bars,
    ):
        return client.post(to, params=query, headers=headers, content=_pieces(opened, size, bars))


def _pieces(file: BinaryIO, size: int | None, bars: Progress) -> Iterator[bytes]:
    bar = bars.add_task("Uploading", total=size)
    while piece := file.read(_PIECE):
        yield piece
        bars.advance(bar, len(piece))
    bars.remove_task(bar)
    bars.add_task("Reading", total=None)


def _check(response: httpx.Response) -> None:
    status = response.status_code
    if response.is_success and "html" not in response.headers.get("Content-Type", ""):
        return
    if "problem+json" not in response.headers.get("Content-Type", ""):
        fail(
            f"ENSEMBLED_URL gave a reply that is not the service's (status {status}).",
            Exit.UNREACHABLE,
        )
    response.read()
    detail = response.json()["detail"]
    if status in (401, 403):
        fail(f"{detail} This command sends ENSEMBLED_API_KEY.", Exit.NOT_ALLOWED)
    fail(detail, Exit.FAILED if status >= 500 else Exit.REFUSED)
