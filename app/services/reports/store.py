"""The one way to a computed report: from the store, or else from a job that all askers share."""

import asyncio
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import sqlalchemy as sa

from app.errors import Conflict, Invalid
from app.jobs.job import Order
from app.schemas.jobs import Job
from app.schemas.models import Model
from app.services.context import Service
from app.services.jobs import wait_for_job
from app.services.loading import Encoding
from app.services.references import find_model
from app.services.reports.work import Request
from app.storage import blobs
from app.storage.database import Database
from app.storage.tables import reports
from core.catalogue import memory_needed
from core.inspection import proximity
from core.model.stored import Stored, from_bytes

Report = TypeVar("Report", bound=Stored)


class NotReady(Exception):
    """The report's job is still at work. The same call will get the report later."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.id)
        self.job = job


@dataclass(frozen=True)
class _Loaded(Generic[Report]):
    report: Report
    nbytes: int


async def obtain(
    service: Service, model: Model, request: Request, kind: type[Report], wait: float
) -> Report:
    find = partial(asyncio.to_thread, _find, service.database, request)
    while (blob_id := await find()) is None:
        job_id = await asyncio.to_thread(_submit, service, model, request)
        job = await wait_for_job(service, job_id, wait)
        if job.state == "failed":
            raise Invalid(f"The '{request.report}' report failed. {job.error}")
        if job.state == "cancelled":
            reason = job.error or "Ask again to start another."
            raise Conflict(f"The job for the '{request.report}' report was cancelled. {reason}")
        if job.state != "succeeded":
            raise NotReady(job)
    load = partial(_load, service.database, blob_id, kind)
    return (await service.models.keep((model.id, request.key), load)).report


def _find(database: Database, request: Request) -> str | None:
    query = sa.select(reports.c.blob_id).filter_by(model_id=request.model_id, key=request.key)
    with database.read() as connection:
        blob_id: str | None = connection.scalar(query)
    return blob_id


def _load(database: Database, blob_id: str, kind: type[Report]) -> _Loaded[Report]:
    stored = blobs.read(database, blob_id)
    return _Loaded(from_bytes(stored, kind), len(stored))


def _submit(service: Service, model: Model, request: Request) -> str:
    """Raises `NotFound` if the model has gone meanwhile."""
    order = Order(
        kind="report",
        request=request.model_dump(),
        dataset_ids=list(filter(None, [model.dataset_id, model.test_dataset_id])),
        model_id=model.id,
        memory=_memory_needed(service, model, request),
        work_key=f"{model.id}/{request.key}",
    )
    return service.jobs.submit(order).id


def _memory_needed(service: Service, model: Model, request: Request) -> int:
    with service.database.read() as connection:
        encoding = find_model(connection, model.id).encoding
    shape = Encoding.model_validate(encoding, strict=False).plan.expected_shape()
    n_rows = count_rows(model)
    loaded = 2 * model.size_bytes + n_rows * (20 * shape.n_features + 16 * shape.n_outputs)
    if request.report == "bias-variance":
        at_once = min(request.rounds, service.settings.threads)
        return loaded + at_once * memory_needed(model.learner, shape, 1)
    if request.report in ("outliers", "map"):
        return loaded + proximity.memory(n_rows, model.n_members)
    return loaded + 2 * n_rows * model.n_members


def count_rows(model: Model) -> int:
    return sum(part.n_rows for part in (model.metrics.train, model.metrics.test) if part)
