"""A scheduler and a worker, as coroutines that run until they are cancelled."""

import asyncio
import logging
import os
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dask
from distributed import Client, Nanny, Scheduler, WorkerPlugin
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip

from app.cluster.tls import security
from app.errors import Refusal
from app.settings import Settings
from app.storage.folder import scratch

DEFAULT_PORT = 8786
CLOSE_SECONDS = 5
# The dispatcher decides how much runs at once, so no task should wait for one of Dask's threads.
TASK_THREADS = 128

_CONFIG = {
    # The jobs table does the retrying. Dask must only report that a worker has gone.
    "scheduler.allowed-failures": 0,
    "scheduler.no-workers-timeout": "500ms",
    "scheduler.worker-ttl": "30s",
    "scheduler.work-stealing": False,
    "scheduler.active-memory-manager.start": False,
    "scheduler.http.routes": [],
    "worker.http.routes": [],
    "comm.timeouts.connect": "10s",
    # Dask's default makes the allocator return each large temporary array to the system.
    "nanny.pre-spawn-environ": {
        "OMP_NUM_THREADS": 1,
        "OPENBLAS_NUM_THREADS": 1,
        "MALLOC_ARENA_MAX": 1,
    },
    # Its own bookkeeping would keep an idle service busy, and grow with every job.
    "worker.profile.enabled": False,
    "admin.tick.interval": "1s",
    "admin.system-monitor.interval": "5s",
    "admin.system-monitor.disk": False,
    "admin.system-monitor.gil.enabled": False,
    "admin.log-length": 100,
    "admin.low-level-log-length": 100,
    "diagnostics.nvml": False,
    "diagnostics.computations.max-history": 1,
}
# Dask always opens an HTTP port. With no routes it answers nothing, and only on this machine.
_NO_DASHBOARD: dict[str, Any] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}

_log = logging.getLogger(__name__)


def _configure() -> None:
    dask.config.set({f"distributed.{name}": value for name, value in _CONFIG.items()})


def scheduler_address(settings: Settings) -> str:
    place = (settings.scheduler or "127.0.0.1").rpartition("://")[2]
    has_port = place.rpartition(":")[2].isdigit()
    return f"tls://{place}" if has_port else f"tls://{place}:{DEFAULT_PORT}"


def connect(settings: Settings) -> Client:
    """Raises `OSError` if the scheduler does not answer, or does not accept the certificate."""
    _configure()
    keys = security(settings.certificates_dir)
    return Client(scheduler_address(settings), security=keys, set_as_default=False)


async def run_scheduler(
    settings: Settings, host: str, port: int, on_listening: Callable[[str], None]
) -> None:
    _configure()
    keys = security(settings.certificates_dir)
    async with Scheduler(
        host=host, port=port, protocol="tls", security=keys, **_NO_DASHBOARD
    ) as scheduler:
        on_listening(scheduler.address)
        await scheduler.finished()


async def run_worker(settings: Settings, plugin: WorkerPlugin, host: str | None = None) -> None:
    """Keep a worker process alive, and joined to the scheduler whenever that can be reached."""
    _configure()
    keys = security(settings.certificates_dir)
    address = scheduler_address(settings)
    while True:
        try:
            with scratch(settings) as folder:
                nanny = Nanny(
                    address,
                    name=f"{socket.gethostname()}/{secrets.token_hex(3)}",
                    # Left to itself, a worker would listen on every interface.
                    host=host or get_ip(get_address_host(address)),
                    security=keys,
                    plugins=(plugin,),
                    nthreads=TASK_THREADS,
                    resources={"threads": settings.threads, "memory": int(settings.max_job_bytes)},
                    memory_limit=0,
                    silence_logs=logging.ERROR,
                    local_directory=str(folder),
                    **_NO_DASHBOARD,
                )
                await _until_finished(nanny)
        except (OSError, RuntimeError, Refusal) as error:
            cause = error.__cause__ or error
            _log.warning("The worker could not join the scheduler at %s: %s", address, cause)
        await asyncio.sleep(1)


async def _until_finished(nanny: Nanny) -> None:
    starting = asyncio.ensure_future(nanny.start())
    try:
        await asyncio.shield(starting)
        await nanny.finished()
    finally:
        if starting.done():
            with suppress(TimeoutError):
                await nanny.close(timeout=CLOSE_SECONDS)
        elif nanny.pid:
            # It holds no job yet, and `close` would wait for it to finish compiling.
            os.kill(nanny.pid, signal.SIGKILL)
