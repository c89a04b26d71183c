"""Who holds a running job.

Each attempt has a lease: a random token with an end time, which its worker keeps renewing. Every
write by that worker is conditional on the token, so one that has lost its job can change nothing.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.cluster.registry import WorkerInfo
from app.jobs import queue
from app.jobs.placement import MAX_ATTEMPTS, SMALL_BYTES, Demand, place
from app.logs import fields
from app.settings import Settings
from app.storage.columns import Clock, new_id, now
from app.storage.database import take_turn
from app.storage.tables import jobs

RUNNING = jobs.c.state == "running"
QUEUED = jobs.c.state == "queued"
EXPIRED = RUNNING & (jobs.c.lease_ends < Clock())

_GIVEN_UP = (
    f"The job was started {MAX_ATTEMPTS} times, and lost its worker each time. The usual cause is "
    "too little memory: use fewer rows, features or members, or give the worker more."
)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lease:
    job_id: str
    token: str

    @property
    def is_held(self) -> sa.ColumnElement[bool]:
        return (jobs.c.id == self.job_id) & (jobs.c.lease == self.token)


def claim(
    connection: sa.Connection, workers: Sequence[WorkerInfo], settings: Settings
) -> list[tuple[Lease, WorkerInfo]]:
    """Lease as many queued jobs as these workers have room for."""
    take_turn(connection, "claim")
    running = defaultdict(list)
    brief = sa.select(jobs.c.id, jobs.c.memory, jobs.c.attempts, jobs.c.worker)
    for row in connection.execute(brief.where(RUNNING)):
        running[row.worker].append(Demand(row.id, row.memory, row.attempts >= MAX_ATTEMPTS))
    oldest = (
        brief.where(QUEUED).order_by(jobs.c.id).limit(2 * settings.jobs_per_worker * len(workers))
    )
    queued = [
        Demand(row.id, row.memory, row.attempts + 1 >= MAX_ATTEMPTS)
        for size in (jobs.c.memory <= SMALL_BYTES, jobs.c.memory > SMALL_BYTES)
        for row in connection.execute(oldest.where(size))
    ]
    queued.sort(key=lambda demand: demand.job_id)
    claimed = []
    for demand, worker in place(queued, running, workers, settings.jobs_per_worker):
        lease = Lease(demand.job_id, new_id())
        start = sa.update(jobs).where(jobs.c.id == lease.job_id, QUEUED)
        start = start.values(
            state="running",
            attempts=jobs.c.attempts + 1,
            worker=worker.id,
            lease=lease.token,
            lease_ends=Clock() + settings.lease_seconds,
            started_at=now(),
        )
        if connection.execute(start).rowcount:
            claimed.append((lease, worker))
    return claimed


def renew(connection: sa.Connection, lease: Lease, seconds: float, **news: Any) -> bool:
    """Says whether the lease is still held."""
    update = sa.update(jobs).where(lease.is_held).values(lease_ends=Clock() + seconds, **news)
    return bool(connection.execute(update).rowcount)


def give_back(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Queue running jobs again after an orderly stop, which does not count as a try."""
    for job_id in _requeue(connection, condition, attempts=jobs.c.attempts - 1):
        _log.info("Job given back to the queue", extra=fields(job_id=job_id))


def forfeit(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> None:
    """Queue running jobs again after a crash, or fail those that have had their tries."""
    spent = condition & RUNNING & (jobs.c.attempts >= MAX_ATTEMPTS)
    for job_id in queue.end(connection, spent, "failed", error=_GIVEN_UP):
        _log.error("Job lost its worker for the last time", extra=fields(job_id=job_id))
    for job_id in _requeue(connection, condition):
        _log.warning("Job lost its worker, and will start again", extra=fields(job_id=job_id))


def _requeue(
    connection: sa.Connection, condition: sa.ColumnElement[bool], **values: Any
) -> Sequence[str]:
    cleared = dict.fromkeys(["worker", "lease", "lease_ends", "started_at", "curves"])
    update = sa.update(jobs).where(condition, RUNNING)
    update = update.values(state="queued", progress=0.0, **cleared, **values)
    return connection.scalars(update.returning(jobs.c.id)).all()
