"""Who holds a running job.

Each attempt has a lease: a random token with an end time, which its worker keeps renewing. Every
write by that worker is conditional on the token, so one that has lost its job can change nothing.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from app.cluster.registry import WorkerInfo
from app.jobs import queue
from app.jobs.division import Division
from app.jobs.placement import MAX_ATTEMPTS, SMALL_BYTES, Demand, place
from app.logs import fields
from app.settings import Settings
from app.storage.columns import Clock, new_id, now
from app.storage.database import take_turn
from app.storage.tables import jobs

RUNNING = jobs.c.state == "running"
QUEUED = jobs.c.state == "queued"
EXPIRED = RUNNING & (jobs.c.lease_ends < Clock())
AWAITING_SHARDS = RUNNING & (jobs.c.shards == 0)
"""Sharded jobs that have lost a worker, and wait for their rows to be placed again."""

BRIEF = sa.select(*jobs.c["id", "memory", "attempts", "worker", "division", "shares", "shards"])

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
    """Lease as many queued jobs as these workers have room for, and replace lost shards."""
    take_turn(connection, "claim")
    running, awaiting = _running(connection)
    oldest = BRIEF.where(QUEUED).order_by(jobs.c.id)
    oldest = oldest.limit(2 * settings.jobs_per_worker * len(workers))
    queued = [
        _demand(row, row.attempts + 1)
        for size in (jobs.c.memory <= SMALL_BYTES, jobs.c.memory > SMALL_BYTES)
        for row in connection.execute(oldest.where(size))
    ]
    queued.sort(key=lambda demand: demand.job_id)
    claimed = []
    for demand, worker, shares in place(
        awaiting + queued, running, workers, settings.jobs_per_worker
    ):
        this_job = sa.update(jobs).where(jobs.c.id == demand.job_id)
        this_job = this_job.values(shares=shares, shards=shares and len(shares))
        if demand.worker_id:
            connection.execute(this_job.where(AWAITING_SHARDS))
            continue
        lease = Lease(demand.job_id, new_id())
        start = this_job.where(QUEUED).values(
            state="running",
            attempts=jobs.c.attempts + 1,
            worker=worker.id,
            lease=lease.token,
            lease_ends=Clock() + settings.lease_seconds,
            started_at=now(),
            has_begun=False,
        )
        if connection.execute(start).rowcount:
            claimed.append((lease, worker))
    return claimed


def _running(connection: sa.Connection) -> tuple[dict[str, list[Demand]], list[Demand]]:
    """What is taken on each worker, by its id; and the jobs that wait for new shards."""
    running, awaiting = defaultdict(list), []
    for row in connection.execute(BRIEF.where(RUNNING).order_by(jobs.c.id)):
        demand = _demand(row, row.attempts)
        for worker_id, part in demand.parts(row.worker, row.shares).items():
            running[worker_id].append(part)
        if row.shards == 0:
            awaiting.append(replace(demand, worker_id=row.worker))
    return running, awaiting


def memory_on(worker_id: str, row: sa.Row[Any]) -> int:
    """The bytes that a running job should take on one worker. `row` has the columns of `BRIEF`."""
    part = _demand(row, row.attempts).parts(row.worker, row.shares).get(worker_id)
    return part.memory if part else 0


def _demand(row: sa.Row[Any], attempt: int) -> Demand:
    division = row.division and Division(**row.division)
    return Demand(row.id, row.memory, attempt >= MAX_ATTEMPTS, division)


def begin(connection: sa.Connection, lease: Lease) -> None:
    """From here on, the loss of its worker costs the job a try."""
    connection.execute(sa.update(jobs).where(lease.is_held).values(has_begun=True))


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
    # A job may be handed to a worker that is just stopping, and so never begins it.
    give_back(connection, condition & jobs.c.has_begun.is_(False))
    spent = condition & RUNNING & (jobs.c.attempts >= MAX_ATTEMPTS)
    for job_id in queue.end(connection, spent, "failed", error=_GIVEN_UP):
        _log.error("Job lost its worker for the last time", extra=fields(job_id=job_id))
    for job_id in _requeue(connection, condition):
        _log.warning("Job lost its worker, and will start again", extra=fields(job_id=job_id))


def _requeue(
    connection: sa.Connection, condition: sa.ColumnElement[bool], **values: Any
) -> Sequence[str]:
    cleared = dict.fromkeys(["worker", "lease", "lease_ends", "started_at", "curves"])
    cleared |= dict.fromkeys(["shares", "shards"])
    update = sa.update(jobs).where(condition, RUNNING)
    update = update.values(state="queued", progress=0.0, **cleared, **values)
    return connection.scalars(update.returning(jobs.c.id)).all()
