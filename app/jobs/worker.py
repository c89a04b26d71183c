"""A worker process: what it keeps between jobs, and how it starts and stops."""

import asyncio
import copyreg
import logging
import os
import signal
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from distributed import Worker, WorkerPlugin, get_client, get_worker

from app import kernels, logs
from app.cluster.links import accept_links
from app.cluster.sharding import WorkerSharding
from app.cluster.spread import Spread
from app.errors import Conflict, Refusal
from app.heap import WORKER_BLOCK_BYTES, share_one_heap
from app.jobs import leases, queue
from app.jobs.attempt import Attempt, heartbeat, stop_if_lost
from app.jobs.handler import Handler
from app.jobs.leases import Lease
from app.jobs.memory_watch import MemoryWatch, Tenant
from app.jobs.shares import RecordedShares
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
        self._is_leaving = False
        accept_links(worker)
        # Ctrl-C and a service manager signal the whole group. Neither is a crash.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        share_one_heap(WORKER_BLOCK_BYTES)
        kernels.load()
        self.memory = MemoryWatch(self.settings.max_job_bytes)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._leave, worker)
        sweep_scratch(self.settings)
        # Dask's own pool takes a new thread for each task, and each thread keeps some memory.
        worker.executors["default"] = ThreadPoolExecutor(worker.state.nthreads, "task")
        _lower_priority(self.settings.worker_niceness)

    def teardown(self, worker: Worker) -> None:
        self._is_leaving = True
        with suppress(Refusal), self.database.write() as connection:
            leases.give_back(connection, jobs.c.worker == worker.id)
        for attempt in list(self._attempts):
            attempt.context.cancel()

    def run(self, lease: Lease) -> None:
        with self.database.read() as connection:
            query = leases.BRIEF.add_columns(*jobs.c["kind", "request", "request_id", "lease"])
            job = connection.execute(query.where(jobs.c.id == lease.job_id)).first()
        if job is None:
            raise Conflict(
                "A worker could not find this job, so it uses another database than the service. "
                "Give every worker the service's ENSEMBLED_DATABASE_URL."
            )
        if job.lease != lease.token:
            return None
        with self.database.write() as connection:
            if self._is_leaving:
                return leases.give_back(connection, lease.is_held)
            leases.begin(connection, lease)
        logs.job_id.set(lease.job_id)
        logs.request_id.set(job.request_id)
        _log.info("Job started", extra=logs.fields(kind=job.kind, attempt=job.attempts))
        attempt = Attempt(lease, self.settings, self.database)
        tenant = Tenant(leases.memory_on(get_worker().id, job), attempt.fail)
        with self.memory.watching(tenant), self._context(attempt, job.shards) as context:
            self._attempts.append(attempt)
            try:
                attempt.run(self._handlers[job.kind], job.request, context)
            finally:
                self._attempts.remove(attempt)

    @contextmanager
    def _context(self, attempt: Attempt, n_shards: int | None) -> Iterator[Context]:
        context, lease = attempt.context, attempt.lease
        if self.settings.scheduler is not None:
            cluster = Spread(get_client(), get_worker().id, partial(_helping, lease))
            context = replace(context, cluster=cluster)
        if n_shards is None:
            yield context
            return
        hosting, allotment = partial(_hosting, lease), RecordedShares(self.database, lease)
        sharding = WorkerSharding(get_client(), get_worker(), hosting, allotment, context)
        with closing(sharding):
            yield replace(context, sharding=sharding)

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
    """For tasks of another worker's job. If they outgrow this worker, they are left to others."""
    context = Context(_plugin().settings.threads)
    with _as_guest(lease, Tenant(0, lambda _: context.cancel()), context):
        yield context


@contextmanager
def _hosting(lease: Lease) -> Iterator[Context]:
    """For a shard. If it outgrows this worker, its job fails: it would outgrow the next one too."""
    database, context = _plugin().database, Context(_plugin().settings.threads)

    def fail(message: str) -> None:
        with database.write() as connection:
            queue.end(connection, lease.is_held, "failed", error=message)

    with database.read() as connection:
        job = connection.execute(leases.BRIEF.where(jobs.c.id == lease.job_id)).one()
    with _as_guest(lease, Tenant(leases.memory_on(get_worker().id, job), fail), context):
        yield context


@contextmanager
def _as_guest(lease: Lease, tenant: Tenant, context: Context) -> Iterator[None]:
    """Count towards this worker's memory, and stop when the job does."""
    here = _plugin()
    logs.job_id.set(lease.job_id)
    stop = partial(stop_if_lost, here.database, lease, context)
    with here.memory.watching(tenant), heartbeat(stop):
        yield


def _lower_priority(niceness: int) -> None:
    """Let the API have the processor first, and be the first to go if memory runs out."""
    os.nice(niceness)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("500")
