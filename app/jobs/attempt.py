"""One try at a job, on a worker: run its handler, keep its lease, and record how it ended."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from functools import partial
from threading import Event, Thread
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel

from app.errors import Invalid, Refusal, StorageFull
from app.jobs import leases, queue
from app.jobs.handler import Handler, Publish, Work
from app.jobs.leases import Lease
from app.logs import fields
from app.settings import Settings
from app.storage import blobs
from app.storage.columns import as_document
from app.storage.database import Database, DatabaseAway
from app.storage.tables import jobs
from core.errors import Cancelled, Unsuitable
from core.model.stored import Stored
from core.runtime.context import Context

HEARTBEAT_SECONDS = 0.2
RETRY_SECONDS = 120
OUT_OF_MEMORY = (
    "The job ran out of memory. Use fewer rows, features or members, or shallower trees, "
    "or raise ENSEMBLED_MAX_JOB_BYTES if the machine has more to give."
)

T = TypeVar("T")

_log = logging.getLogger(__name__)


class Attempt:
    def __init__(self, lease: Lease, settings: Settings, database: Database) -> None:
        self.lease = lease
        self.context = Context(settings.threads, self._note_progress)
        self._settings, self._database = settings, database
        self._progress = 0.0
        self._curves: BaseModel | None = None
        self._sent: tuple[float, BaseModel | None] = (0.0, None)
        self._renewed = time.monotonic()
        self._blob_ids: list[str] = []
        self._stopped_because: str | None = None

    def run(self, handler: Handler, request: dict[str, Any], context: Context) -> None:
        """`context` is this attempt's own, with whatever other workers it may use."""
        work = Work(
            self.lease.job_id,
            request,
            self._settings,
            self._database,
            context,
            self._note_curves,
            self._store,
        )
        began, outcome = time.monotonic(), "stopped"
        with heartbeat(self._beat):
            try:
                publish = handler(work)
                if _retrying(lambda: self._succeed(publish), DatabaseAway):
                    outcome = "succeeded"
            except DatabaseAway:
                self._record(lambda c: leases.forfeit(c, self.lease.is_held))
            except Exception as error:
                if message := self._stopped_because or _explain(error):
                    outcome = "failed"
                    self._record_failure(message)
        if outcome != "succeeded":
            for blob_id in self._blob_ids:
                blobs.discard(self._database, blob_id)
        _log.info("Job %s", outcome, extra=fields(seconds=round(time.monotonic() - began, 3)))

    def fail(self, message: str) -> None:
        """From any thread."""
        self._stopped_because = message
        self.context.cancel()

    def _note_progress(self, fraction: float) -> None:
        self._progress = max(self._progress, min(float(fraction), 1.0))

    def _note_curves(self, curves: BaseModel) -> None:
        self._curves = curves

    def _store(self, thing: Stored) -> blobs.Blob:
        self.context.check()
        blob = _retrying(lambda: blobs.store(self._database, thing), DatabaseAway)
        self._blob_ids.append(blob.id)
        return blob

    def _beat(self) -> None:
        progress, curves = self._progress, self._curves
        news: dict[str, Any] = {"progress": progress} if progress != self._sent[0] else {}
        if curves is not None and curves is not self._sent[1]:
            news["curves"] = as_document(curves)
        seconds = self._settings.lease_seconds
        if not news and time.monotonic() < self._renewed + seconds / 5:
            stop_if_lost(self._database, self.lease, self.context)
            return
        with self._database.write() as connection:
            if not leases.renew(connection, self.lease, seconds, **news):
                self.context.cancel()
        self._sent, self._renewed = (progress, curves), time.monotonic()

    def _succeed(self, publish: Publish) -> bool:
        curves = self._curves and as_document(self._curves)
        with self._database.write() as connection:
            if not queue.end(
                connection, self.lease.is_held, "succeeded", progress=1, curves=curves
            ):
                return False
            if made := publish(connection):
                this_job = sa.update(jobs).where(jobs.c.id == self.lease.job_id)
                connection.execute(this_job.values(**made))
        return True

    def _record_failure(self, message: str) -> None:
        end = partial(queue.end, condition=self.lease.is_held, state="failed")
        try:
            self._record(partial(end, error=message))
        except Invalid:  # It quotes a character that the database's encoding lacks.
            self._record(partial(end, error=message.encode("ascii", "backslashreplace").decode()))

    def _record(self, change: Callable[[sa.Connection], object]) -> None:
        def write() -> None:
            with self._database.write() as connection:
                change(connection)

        _retrying(write, DatabaseAway, StorageFull)


@contextmanager
def heartbeat(beat: Callable[[], None]) -> Iterator[None]:
    """Call `beat` on another thread, a few times a second, also after the database was away."""
    done = Event()

    def repeat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(Refusal):
                beat()

    Thread(target=copy_context().run, args=[repeat], name="heartbeat", daemon=True).start()
    try:
        yield
    finally:
        done.set()


def stop_if_lost(database: Database, lease: Lease, context: Context) -> None:
    with database.read() as connection:
        if not queue.count(connection, lease.is_held):
            context.cancel()


def _retrying(action: Callable[[], T], *passing: type[Exception]) -> T:
    """Finished work is worth waiting out a restart of the database for."""
    deadline = time.monotonic() + RETRY_SECONDS
    while time.monotonic() < deadline:
        try:
            return action()
        except passing:
            time.sleep(0.5)
    return action()


def _explain(error: Exception) -> str | None:
    """The job's error, or nothing if it was stopped by someone who has recorded why."""
    match error:
        case Cancelled():
            return None
        case Refusal() | Unsuitable():
            return str(error)
        case MemoryError():
            return OUT_OF_MEMORY
    _log.error("Job met an unexpected error", exc_info=error)
    return (
        f"The job met an unexpected {type(error).__name__}. This is a fault in ensembled: "
        "please report it, with the lines of the service's log that carry this job's id."
    )
