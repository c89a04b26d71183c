"""Submitting, following and cancelling jobs."""

import re
import unicodedata
from collections.abc import AsyncIterator
from dataclasses import replace

import sqlalchemy as sa

from app.encoding import plan
from app.errors import Invalid, NotFound
from app.jobs import job as stored
from app.schemas.datasets import Dataset
from app.schemas.jobs import MAX_MODEL_NAME, Job, JobEvent, JobFilter, JobPage, JobRequest
from app.services.context import Service
from app.services.datasets import get_dataset, stem
from app.services.division import training_division
from app.services.memory import training_memory
from app.services.training import Training
from app.settings import Settings
from app.storage.database import Database
from app.storage.tables import jobs, models
from core.catalogue import prepare
from core.objectives.loss import Loss, check_exposure
from core.objectives.metric import Metric


def submit_training(
    service: Service, request: JobRequest, idempotency_key: str | None = None
) -> Job:
    """Queue a job, or refuse it for whatever can be known to be wrong without training."""
    if idempotency_key and (first := service.jobs.by_idempotency_key(idempotency_key)):
        return shown(service, first)
    order = training_order(service.database, service.settings, request)
    order = replace(order, idempotency_key=idempotency_key or None)
    return shown(service, service.jobs.submit(order))


def training_order(database: Database, settings: Settings, request: JobRequest) -> stored.Order:
    dataset = named_dataset(database, "dataset_id", request.dataset_id)
    test = None
    if request.test_dataset_id is not None:
        test = named_dataset(database, "test_dataset_id", request.test_dataset_id)
        if test.id == dataset.id:
            raise Invalid(
                "'test_dataset_id' is the dataset that is trained on, so it cannot show the error "
                "on new rows. Choose another, or leave it out."
            )
    training = Training(
        name=_free_name(database, request.name or _default_name(dataset.name, request.target)),
        dataset_id=dataset.id,
        test_dataset_id=test.id if test else None,
        plan=plan(dataset, request, settings.max_classes, test),
        learner=request.learner,
        request=request.model_dump(mode="json", exclude_unset=True),
    )
    shape = training.plan.expected_shape()
    learner = prepare(request.learner, shape, settings.max_members, settings.max_nesting)
    Metric.if_any(request.metric, shape.task, learner.loss_function())
    check_exposure(loss := learner.loss_function(), shape.has_exposure)
    if isinstance(loss, Loss):
        for profile in filter(None, (dataset, test)):
            loss.check_target(next(c.min or 0 for c in profile.columns if c.name == request.target))
    datasets = [dataset, test] if test else [dataset]
    n_rows = sum(d.n_rows for d in datasets)
    return stored.Order(
        kind="train",
        name=training.name,
        request=training.model_dump(mode="json"),
        dataset_ids=[each.id for each in datasets],
        memory=training_memory(training.plan, learner, n_rows, settings).peak,
        division=training_division(training.plan, learner, n_rows, settings),
    )


def list_jobs(service: Service, wanted: JobFilter) -> JobPage:
    found, total = service.jobs.page(**wanted.model_dump())
    return JobPage(items=[shown(service, job) for job in found], total=total)


def find_job_id(database: Database, ref: str) -> str:
    """The job with this id, or else the newest that trains a model of this name."""
    with database.read() as connection:
        for condition in (jobs.c.id == ref, jobs.c.name == ref):
            query = sa.select(jobs.c.id).where(condition).order_by(jobs.c.id.desc()).limit(1)
            if job_id := connection.scalar(query):
                return str(job_id)
    raise NotFound(f"There is no job {ref[:MAX_MODEL_NAME]!r}. GET /api/v1/jobs lists them.")


async def wait_for_job(service: Service, job_id: str, seconds: float) -> Job:
    return shown(service, await service.jobs.wait(job_id, seconds))


async def watch_job(service: Service, job_id: str) -> AsyncIterator[JobEvent]:
    """The job now and at each change, until it has ended."""
    async for job, curves in service.jobs.watch(job_id):
        yield JobEvent(**dict(shown(service, job)), curves=curves)


def cancel_job(service: Service, job_id: str) -> Job:
    return shown(service, service.jobs.cancel(job_id))


def shown(service: Service, job: stored.JobRecord) -> Job:
    if job.kind == "train" and job.state == "succeeded":
        # Whoever hears of a new version may at once predict by its name.
        service.models.forget_references()
    method = job.request.get("learner", {}).get("method")
    return Job(**vars(job) | {"name": job.request.get("name"), "method": method})


def named_dataset(database: Database, field: str, ref: str) -> Dataset:
    try:
        return get_dataset(database, ref)
    except NotFound as error:
        raise Invalid(f"'{field}': {error}") from None


def _default_name(dataset_name: str, target: str | None) -> str:
    words = f"{stem(dataset_name)}-{target or 'anomaly'}"
    plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[A-Za-z0-9]\w*", plain))[:MAX_MODEL_NAME] or "model"


def _free_name(database: Database, name: str) -> str:
    with database.read() as connection:
        if connection.scalar(sa.select(models.c.id).where(models.c.id == name)):
            raise Invalid(f"'name' is {name!r}, which is a model's id. Choose another name.")
    return name
