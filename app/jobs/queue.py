"""What callers do with the jobs table: add, look and cancel."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from app.errors import Busy, NotFound
from app.jobs.job import JOB_COLUMNS, UNFINISHED, JobRecord, Order, State
from app.logs import request_id
from app.storage.columns import new_id, now
from app.storage.database import take_turn
from app.storage.tables import holds, jobs, models


def add(connection: sa.Connection, order: Order, max_queued: int) -> JobRecord:
    take_turn(connection, "enqueue")
    its_model = sa.select(models.c.id).where(models.c.id == order.model_id)
    if order.model_id and not connection.scalar(its_model):
        raise NotFound(f"Model {order.model_id} has been deleted.")
    keys = {"idempotency_key": order.idempotency_key, "work_key": order.work_key}
    for name, key in keys.items():
        if key is not None and (first := find(connection, jobs.c[name] == key)):
            return first
    if count(connection, jobs.c.state == "queued") >= max_queued:
        raise Busy(
            f"The queue is full: it holds {max_queued:,} jobs (ENSEMBLED_MAX_QUEUED_JOBS). "
            "Try again when some have run, or cancel some."
        )
    row = {
        "id": new_id(),
        "kind": order.kind,
        "state": "queued",
        "progress": 0.0,
        "attempts": 0,
        "memory": order.memory,
        "division": order.division and asdict(order.division),
        "request": dict(order.request),
        "dataset_id": next(iter(order.dataset_ids), None),
        "model_id": order.model_id,
        "name": order.name,
        "request_id": request_id.get(),
        **keys,
    }
    job = JobRecord(*connection.execute(sa.insert(jobs).returning(*JOB_COLUMNS), row).one())
    for dataset_id in set(order.dataset_ids):
        try:
            connection.execute(sa.insert(holds), {"job_id": job.id, "dataset_id": dataset_id})
        except sa.exc.IntegrityError:
            raise NotFound(f"Dataset {dataset_id} has been deleted.") from None
    return job


def find(connection: sa.Connection, condition: sa.ColumnElement[bool]) -> JobRecord | None:
    row = connection.execute(sa.select(*JOB_COLUMNS).where(condition)).first()
    return None if row is None else JobRecord(*row)


def count(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> int:
    query = sa.select(sa.func.count()).select_from(jobs).where(*conditions)
    return connection.execute(query).scalar_one()


def newest(
    connection: sa.Connection, limit: int, offset: int, *conditions: sa.ColumnElement[bool]
) -> list[JobRecord]:
    query = sa.select(*JOB_COLUMNS).where(*conditions).order_by(jobs.c.id.desc())
    return [JobRecord(*row) for row in connection.execute(query.limit(limit).offset(offset))]


def end(
    connection: sa.Connection, condition: sa.ColumnElement[bool], state: State, **values: Any
) -> list[str]:
    """End the unfinished jobs that meet a condition, and give their ids.

    This voids their leases, which is what stops their workers.
    """
    if state != "succeeded":
        values["work_key"] = None
    ended = connection.scalars(
        sa.update(jobs)
        .where(condition, jobs.c.state.in_(UNFINISHED))
        .values(state=state, finished_at=now(), lease=None, lease_ends=None, **values)
        .returning(jobs.c.id)
    ).all()
    if ended:
        connection.execute(sa.delete(holds).where(holds.c.job_id.in_(ended)))
    return list(ended)


def cancel_for_model(connection: sa.Connection, model_id: str) -> None:
    """Call this first in the transaction that deletes a model, to stop its reports."""
    take_turn(connection, "enqueue")  # Or a job for it could be added unseen, and then fail.
    end(connection, jobs.c.model_id == model_id, "cancelled", error="Its model was deleted.")
