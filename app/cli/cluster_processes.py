"""`ensembled scheduler` and `ensembled worker`."""

import asyncio
import logging
import signal
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from app import logs
from app.cluster import nodes
from app.jobs.worker import JobPlugin
from app.services.handlers import HANDLERS
from app.settings import Settings
from app.storage.migrate import open_database

_log = logging.getLogger(__name__)


def run_scheduler(settings: Settings, host: str, port: int) -> None:
    logs.configure(settings)
    announce = partial(_log.info, "Scheduler at %s")
    _until_signalled(nodes.run_scheduler(settings, host, port, announce))


def run_worker(settings: Settings, host: str | None) -> None:
    logs.configure(settings)
    open_database(settings).close()
    settings = settings.model_copy(update={"scheduler": nodes.scheduler_address(settings)})
    _log.info("Worker for %s", settings.scheduler)
    _until_signalled(nodes.run_worker(settings, JobPlugin(settings, HANDLERS), host))


def _until_signalled(work: Coroutine[Any, Any, None]) -> None:
    async def run() -> None:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(run())
