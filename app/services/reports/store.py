"""The one way to a computed result: from the store, or else from a job that all askers share."""

import asyncio
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar
from urllib.parse import urlencode

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from app.errors import Conflict, Invalid
from app.jobs.handler import Made
from app.jobs.job import Order
from app.schemas.jobs import Job
from app.schemas.models import Model
from app.services.context import Service
from app.services.datasets import find_dataset
from app.services.jobs import wait_for_job
from app.services.loading import Encoding
from app.services.references import find_model
from app.services.reports.memory import Sizes
from app.storage import blobs
from app.storage.database import Database
from app.storage.tables import reports
from core.model.stored import Stored, from_bytes

Result = TypeVar("Result", bound=Stored)

_MAX_KEY = 200


class ReportRequest(BaseModel):
    """What to compute, as the jobs table keeps it. The report's own options are extra fields."""

    model_config = ConfigDict(extra="allow")

    model_id: str
    report: str
    edition: int = 1
    dataset_id: str | None = None
    rounds: int = 0
    """Declared, since older jobs carry this 0 whatever their report, and it is not in their key."""

    @property
    def key(self) -> str:
        """Tells a model's stored results apart."""
        options = self.model_dump(exclude={"model_id", "report"}, exclude_defaults=True)
        query = urlencode(sorted(options.items()))
        if len(query) > _MAX_KEY:
            query = hashlib.sha256(query.encode()).hexdigest()
        return f"{self.report}?{query}" if query else self.report


class NotReady(Exception):
    """The report's job is still at work. The same call will get the report later."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.id)
        self.job = job


@dataclass(frozen=True)
class _Loaded(Generic[Result]):
    result: Result
    nbytes: int


async def obtain(
    service: Service,
    model: Model,
    request: ReportRequest,
    kind: type[Result],
    memory: Callable[[Sizes], int],
    wait: float,
) -> Result:
    request = await asyncio.to_thread(_by_id, service.database, request)
    find = partial(asyncio.to_thread, _find, service.database, request)
    while (blob_id := await find()) is None:
        job_id = await asyncio.to_thread(_submit, service, model, request, memory)
        job = await wait_for_job(service, job_id, wait)
        if job.state == "failed":
            raise Invalid(f"The '{request.report}' report failed. {job.error}")
        if job.state == "cancelled":
            reason = job.error or "Ask again to start another."
            raise Conflict(f"The job for the '{request.report}' report was cancelled. {reason}")
        if job.state != "succeeded":
            raise NotReady(job)
    load = partial(_load, service.database, blob_id, kind)
    return (await service.models.keep((model.id, request.key), load)).result


def insert(request: ReportRequest, blob_id: str, connection: sa.Connection) -> Made:
    row = request.model_dump(include={"model_id", "dataset_id"})
    connection.execute(sa.insert(reports), row | {"key": request.key, "blob_id": blob_id})
    return Made()


def count_rows(model: Model) -> int:
    return sum(part.n_rows for part in (model.metrics.train, model.metrics.test) if part)


def _by_id(database: Database, request: ReportRequest) -> ReportRequest:
    """A dataset's name may mean a newer table tomorrow, so results are kept under its id."""
    if request.dataset_id is None:
        return request
    with database.read() as connection:
        dataset = find_dataset(connection, request.dataset_id)
    return request.model_copy(update={"dataset_id": dataset.id})


def _find(database: Database, request: ReportRequest) -> str | None:
    query = sa.select(reports.c.blob_id).filter_by(model_id=request.model_id, key=request.key)
    with database.read() as connection:
        blob_id: str | None = connection.scalar(query)
    return blob_id


def _load(database: Database, blob_id: str, kind: type[Result]) -> _Loaded[Result]:
    stored = blobs.read(database, blob_id)
    return _Loaded(from_bytes(stored, kind), len(stored))


def _submit(
    service: Service, model: Model, request: ReportRequest, memory: Callable[[Sizes], int]
) -> str:
    """Raises `NotFound` if the model or the dataset has gone meanwhile."""
    with service.database.read() as connection:
        row = find_model(connection, model.id)
        n_given = find_dataset(connection, request.dataset_id).n_rows if request.dataset_id else 0
    plan = Encoding.model_validate(row.encoding, strict=False).plan
    shape = replace(plan.expected_shape(), n_rows=count_rows(model))
    sizes = Sizes(shape, n_given, service.settings.threads)
    datasets = request.dataset_id, model.dataset_id, model.test_dataset_id
    order = Order(
        kind="report",
        request=request.model_dump(exclude_defaults=True),
        dataset_ids=list(filter(None, datasets)),
        model_id=model.id,
        memory=2 * row.memory_bytes + sizes.reading + memory(sizes),
        work_key=f"{model.id}/{request.key}",
    )
    return service.jobs.submit(order).id
