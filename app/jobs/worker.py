"""A worker process: what it keeps between jobs, and how it starts and stops."""

import asyncio
import copyreg
import gc
import logging
import os
import signal
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock

import psutil
import sqlalchemy as sa
from distributed import Worker, WorkerPlugin, get_client, get_worker

from app import kernels, logs
from app.cluster.spread import Spread
from app.errors import Conflict, Refusal
from app.jobs import leases
from app.jobs.attempt import OUT_OF_MEMORY, Attempt, heartbeat, stop_if_lost
from app.jobs.handler import Handler
from app.jobs.leases import Lease
from app.jobs.placement import SMALL_BYTES
from app.settings import Settings
from app.storage.database import Database
from app.storage.folder import sweep_scratch
from app.storage.tables import jobs
from core.runtime.context import Context

_log = logging.getLogger(__name__)


class JobPlugin(WorkerPlugin):
    """Dask sets this up before the worker joins, so any worker that can be seen is ready."""

    name = "ensembled"

    def __init__(self, settings: Settings, handlers: Mapping[str, Handler]) -> None:
        self.settings = settings
        self._handlers = dict(handlers)

    def setup(self, worker: Worker) -> None:
        logs.configure(self.settings)
        self.database = Database(self.settings)
        self._attempts: list[Attempt] = []
        self._lock = Lock()
        self._idle_bytes = 0
        # Ctrl-C and a service manager signal the whole group. Neither is a crash.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        kernels.load()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._leave, worker)
        sweep_scratch(self.settings)
        # Dask's own pool takes a new thread for each task, and each thread keeps some memory.
        worker.executors["default"] = ThreadPoolExecutor(worker.state.nthreads, "task")
        _lower_priority(self.settings.worker_niceness)

    def teardown(self, worker: Worker) -> None:
        with suppress(Refusal), self.database.write() as connection:
            leases.give_back(connection, jobs.c.worker == worker.id)
        for attempt in list(self._attempts):
            attempt.context.cancel()

    def run(self, lease: Lease) -> None:
        with self.database.read() as connection:
            columns = jobs.c["kind", "request", "memory", "request_id", "lease", "attempts"]
            job = connection.execute(sa.select(*columns).where(jobs.c.id == lease.job_id)).first()
        if job is None:
            raise Conflict(
                "A worker could not find this job, so it uses another database than the service. "
                "Give every worker the service's ENSEMBLED_DATABASE_URL."
            )
        if job.lease != lease.token:
            return
        logs.job_id.set(lease.job_id)
        logs.request_id.set(job.request_id)
        _log.info("Job started", extra=logs.fields(kind=job.kind, attempt=job.attempts))
        attempt = Attempt(lease, job.memory, self.settings, self.database)
        with self._lock:
            if not self._attempts:
                self._idle_bytes = _resident_bytes()
            self._attempts.append(attempt)
        try:
            with heartbeat(self._watch_memory):
                attempt.run(self._handlers[job.kind], job.request, self._cluster(lease))
        finally:
            if job.memory > SMALL_BYTES:
                gc.collect()  # A traceback's cycles may hold the job's arrays.
            with self._lock:
                self._attempts.remove(attempt)

    def _cluster(self, lease: Lease) -> Spread | None:
        if self.settings.scheduler is None:
            return None
        return Spread(get_client(), get_worker().id, partial(_helping, lease))

    def _watch_memory(self) -> None:
        """Estimates can be wrong. Past the limit, the largest job fails so that the rest go on."""
        with self._lock:
            if (
                self._attempts
                and _resident_bytes() > self._idle_bytes + self.settings.max_job_bytes
            ):
                max(self._attempts, key=lambda attempt: attempt.memory).fail(OUT_OF_MEMORY)

    def _leave(self, worker: Worker) -> None:
        self.teardown(worker)
        os._exit(0)


def _plugin() -> JobPlugin:
    """Inside a task, the plugin of the worker that runs it."""
    plugin = get_worker().plugins[JobPlugin.name]
    assert isinstance(plugin, JobPlugin)
    return plugin


def _own_database() -> Database:
    return _plugin().database


# A task that is sent to another worker uses that worker's connections to the same database.
copyreg.pickle(Database, lambda _: (_own_database, ()))


def run_job(lease: Lease) -> None:
    """The task that the dispatcher submits."""
    _plugin().run(lease)


@contextmanager
def _helping(lease: Lease) -> Iterator[Context]:
    """A context for tasks of another worker's job, which stops when that job does."""
    here = _plugin()
    context = Context(here.settings.threads)
    with heartbeat(partial(stop_if_lost, here.database, lease, context)):
        yield context


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _lower_priority(niceness: int) -> None:
    """Let the API have the processor first, and be the first to go if memory runs out."""
    os.nice(niceness)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("500")
