"""Hands queued jobs to workers with room, and takes them back from workers that have gone.

Every API process runs one. It holds nothing that matters: a job's worker keeps the lease and
records the result, so a job outlives the process that dispatched it.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread

from distributed import Client, Future, KilledWorker, fire_and_forget
from distributed.scheduler import NoValidWorkerError, NoWorkerError

from app.cluster import nodes, registry, tls
from app.errors import Conflict, Refusal
from app.jobs import leases, queue
from app.jobs.leases import Lease
from app.jobs.worker import run_job
from app.settings import Settings
from app.storage.database import Database

TICK_SECONDS = 0.5
EAGER_TICK_SECONDS = 0.1

_log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(
        self, settings: Settings, database: Database, on_change: Callable[[str], None]
    ) -> None:
        tls.security(settings.certificates_dir)  # Refuse to start without the certificates.
        self.workers: list[registry.WorkerInfo] = []
        self._settings, self._database, self._on_change = settings, database, on_change
        self._client: Client | None = None
        self._failures: SimpleQueue[tuple[Lease, Future[None]]] = SimpleQueue()
        self._woken, self._stopping = Event(), Event()
        self._next_tick = 0.0
        self._grace_ends = 0.0
        self._thread = Thread(target=self._loop, name="dispatcher", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self.wake()
        self._thread.join(nodes.CLOSE_SECONDS)

    def _loop(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                self._step()
            except Refusal:
                # The workers could not renew their leases either. Let them, before any expires.
                self._grace_ends = time.monotonic() + self._settings.lease_seconds / 3
            except Exception:
                _log.exception("Dispatching failed")
            self._woken.wait(max(self._next_tick - time.monotonic(), EAGER_TICK_SECONDS))
        self._disconnect()

    def _step(self) -> None:
        has_failures = not self._failures.empty()
        if has_failures or time.monotonic() >= self._next_tick:
            self._refresh_workers()
            tick = TICK_SECONDS if self.workers else EAGER_TICK_SECONDS
            self._next_tick = time.monotonic() + tick
            self._expire_leases()
        while not self._failures.empty():
            self._settle(*self._failures.get())
        if self._client is not None and self.workers:
            self._dispatch(self._client)

    def _refresh_workers(self) -> None:
        address = nodes.scheduler_address(self._settings)
        try:
            if self._client is None:
                self._client = nodes.connect(self._settings)
            self.workers = registry.live_workers(self._client)
        except OSError as error:
            _log.warning(
                "The scheduler at %s cannot be reached: %s", address, error.__cause__ or error
            )
            self._disconnect()

    def _disconnect(self) -> None:
        client, self._client, self.workers = self._client, None, []
        if client is not None:
            with suppress(OSError):
                client.close(timeout=2)

    def _expire_leases(self) -> None:
        with self._database.read() as connection:
            n_expired = queue.count(connection, leases.EXPIRED)
        if n_expired and time.monotonic() >= self._grace_ends:
            with self._database.write() as connection:
                leases.forfeit(connection, leases.EXPIRED)

    def _dispatch(self, client: Client) -> None:
        with self._database.read() as connection:
            if not queue.count(connection, leases.QUEUED | leases.AWAITING_SHARDS):
                return
        with self._database.write() as connection:
            claimed = leases.claim(connection, self.workers, self._settings)
        for lease, worker in claimed:
            future = client.submit(run_job, lease, key=f"job-{lease.token}", workers=worker.address)
            fire_and_forget(future)
            future.add_done_callback(lambda done, lease=lease: self._on_done(lease, done))

    def _on_done(self, lease: Lease, future: Future[None]) -> None:
        # A future is cancelled when the scheduler is lost. The job may well be running still.
        if future.status == "error":
            self._failures.put((lease, future))
        self._on_change(lease.job_id)
        self.wake()

    def _settle(self, lease: Lease, future: Future[None]) -> None:
        error = future.exception(timeout=registry.ANSWER_SECONDS)
        with self._database.write() as connection:
            if isinstance(error, NoValidWorkerError | NoWorkerError):
                leases.give_back(connection, lease.is_held)
            elif isinstance(error, Conflict):
                queue.end(connection, lease.is_held, "failed", error=str(error))
            else:
                if not isinstance(error, KilledWorker):
                    leases.begin(connection, lease)  # Or a lasting fault would be tried for ever.
                if not isinstance(error, KilledWorker | Refusal):
                    _log.error("A worker could not run a job", exc_info=error)
                leases.forfeit(connection, lease.is_held)
        self._on_change(lease.job_id)
