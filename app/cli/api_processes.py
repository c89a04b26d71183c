"""`ensembled serve`: one or more API processes, which share a database and a cluster."""

import logging
import os
import resource
import signal
import socket
import sys
import threading
from functools import partial
from multiprocessing import parent_process

import uvicorn
from starlette.types import ASGIApp
from uvicorn.supervisors import Multiprocess

from app import metrics
from app.cli.http_protocol import HttpProtocol
from app.errors import Conflict
from app.heap import share_one_heap
from app.main import create_app
from app.runtime import shared_parts
from app.services.handlers import HANDLERS
from app.settings import Settings
from app.storage.folder import scratch

DRAIN_SECONDS = 20
DESCRIPTORS = 10_240

_log = logging.getLogger(__name__)


def run_api(settings: Settings, host: str, port: int, n_processes: int) -> None:
    # Leave by way of the `with` blocks. Uvicorn sends the signal again once it has drained.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    share_one_heap()  # Before any thread starts, and takes a heap of its own.
    _allow_many_connections()
    with _bind(host, port) as listener, shared_parts(settings, HANDLERS) as shared:
        config = uvicorn.Config(
            partial(_application, shared),
            factory=True,
            workers=n_processes,
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            root_path=settings.root_path,
            http=HttpProtocol,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=60,
        )
        # From here on, a caller waits for the API instead of being refused.
        listener.listen(config.backlog)
        name = f"[{host}]" if ":" in host else host
        _log.info("Serving at http://%s:%d", name, listener.getsockname()[1])
        if n_processes == 1:
            server = uvicorn.Server(config)
            server.run([listener])
            sys.exit(0 if server.started else 1)
        with scratch(shared) as folder:
            os.environ[metrics.SHARED_FOLDER_VARIABLE] = str(folder)
            os.environ["MALLOC_ARENA_MAX"] = "1"  # Their threads start before their application.
            Multiprocess(config, [listener]).run()


def _allow_many_connections() -> None:
    """The usual soft limit is 1,024 descriptors, which callers alone could use up."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))


def _application(settings: Settings) -> ASGIApp:
    if parent_process() is not None:
        threading.Thread(target=_stop_with_parent, name="orphan watch", daemon=True).start()
    return create_app(settings)


def _stop_with_parent() -> None:
    """An orphan would keep the port from the next service, and have no cluster to train on."""
    parent = parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def _bind(host: str, port: int) -> socket.socket:
    """Take the port first, so that a clash shows at once."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise Conflict(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error
    return listener
