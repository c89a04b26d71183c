"""Jobs, as the rest of the service uses them."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from app.errors import NotFound, StorageFull
from app.jobs import queue
from app.jobs.admission import require_fit
from app.jobs.changes import Changes
from app.jobs.dispatcher import Dispatcher
from app.jobs.job import JOB_COLUMNS, JobRecord, Order
from app.logs import fields
from app.settings import Settings
from app.storage.database import Database, DatabaseAway
from app.storage.tables import jobs

# How soon progress is seen, and the end of a job that another process dispatched.
POLL_SECONDS = 0.2

Curves = dict[str, Any]
T = TypeVar("T")

_log = logging.getLogger(__name__)


class Jobs:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.database = database
        self._settings = settings
        self._changes = Changes()
        self._is_draining = False
        self.dispatcher = Dispatcher(settings, database, self._changes.announce)

    def submit(self, order: Order) -> JobRecord:
        require_fit(order, self.dispatcher.workers, self._settings)
        self.database.require_room()
        with self.database.write() as connection:
            job = queue.add(connection, order, self._settings.max_queued_jobs)
        self.dispatcher.wake()
        _log.info("Job submitted", extra=fields(job_id=job.id, kind=job.kind))
        return job

    def get(self, job_id: str) -> JobRecord:
        return JobRecord(*self._row(job_id))

    def by_idempotency_key(self, key: str) -> JobRecord | None:
        with self.database.read() as connection:
            return queue.find(connection, jobs.c.idempotency_key == key)

    def page(self, limit: int, offset: int, **equal: str | None) -> tuple[list[JobRecord], int]:
        """The newest jobs whose columns have these values, and how many there are in all."""
        conditions = [jobs.c[name] == value for name, value in equal.items() if value is not None]
        with self.database.read() as connection:
            found = queue.newest(connection, limit, offset, *conditions)
            return found, queue.count(connection, *conditions)

    def cancel(self, job_id: str) -> JobRecord:
        """A job that has ended stays as it is."""
        with self.database.write() as connection:
            queue.end(connection, jobs.c.id == job_id, "cancelled")
        self._changes.announce(job_id)
        self.dispatcher.wake()
        return self.get(job_id)

    async def wait(self, job_id: str, seconds: float) -> JobRecord:
        """The job as soon as it has ended, or as it is when the time is up."""
        deadline = time.monotonic() + seconds
        with self._changes.listening(job_id) as changed:
            job = await asyncio.to_thread(self.get, job_id)
            while not job.has_ended and await self._pause(changed, deadline):
                job = await _reread(self.get, job_id, job)
        return job

    async def watch(self, job_id: str) -> AsyncIterator[tuple[JobRecord, Curves | None]]:
        """The job now and at each change until it ends, with its curves whenever they are new."""
        with self._changes.listening(job_id) as changed:
            job, curves = await asyncio.to_thread(self._with_curves, job_id)
            yield job, curves
            while not job.has_ended and await self._pause(changed, math.inf):
                before, earlier_curves = job, curves
                job, curves = await _reread(self._with_curves, job_id, (job, curves))
                if (job, curves) != (before, earlier_curves):
                    yield job, None if curves == earlier_curves else curves

    def drain(self) -> None:
        """The process is stopping: answer everyone who waits, so that they do not hold it up."""
        self._is_draining = True

    def why_not_ready(self) -> str | None:
        if not self.database.is_reachable():
            return "The database cannot be reached."
        try:
            self.database.require_room()
        except StorageFull as error:
            return str(error)
        if not self.dispatcher.workers:
            return "No worker is ready to run jobs yet."
        return None

    async def _pause(self, changed: asyncio.Event, deadline: float) -> bool:
        """Wait until the job is worth another look. Says whether to take one."""
        left = deadline - time.monotonic()
        if left <= 0 or self._is_draining:
            return False
        with suppress(TimeoutError):
            await asyncio.wait_for(changed.wait(), min(left, POLL_SECONDS))
        changed.clear()
        return True

    def _with_curves(self, job_id: str) -> tuple[JobRecord, Curves | None]:
        *job, curves = self._row(job_id, jobs.c.curves)
        return JobRecord(*job), curves

    def _row(self, job_id: str, *more: sa.Column[Any]) -> tuple[Any, ...]:
        with self.database.read() as connection:
            query = sa.select(*JOB_COLUMNS, *more).where(jobs.c.id == job_id)
            row = connection.execute(query).first()
        if row is None:
            raise NotFound(f"There is no job {job_id!r}. GET /api/v1/jobs lists them.")
        return tuple(row)


async def _reread(read: Callable[[str], T], job_id: str, last: T) -> T:
    """Someone who is waiting already goes on waiting while the database restarts."""
    try:
        return await asyncio.to_thread(read, job_id)
    except DatabaseAway:
        return last
