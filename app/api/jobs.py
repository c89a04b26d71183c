from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.sse import EventSourceResponse

from app.schemas import examples
from app.schemas.jobs import Job, JobEvent, JobFilter, JobPage, JobRequest, Waiting
from app.services import jobs
from app.web.bodies import json_document
from app.web.openapi import json_body, takes
from app.web.parameters import NO_QUERY, IdempotencyKey, ServiceParam, example
from app.web.problems import documented

router = APIRouter(prefix="/jobs", tags=["jobs"])

JobRef = Annotated[
    str,
    Path(
        alias="id",
        description="A job's id, or a model's name for the newest job that trains one so named.",
        openapi_examples=example(examples.MODEL),
    ),
]


def _job_id(service: ServiceParam, ref: JobRef) -> str:
    return jobs.find_job_id(service.database, ref)


JobId = Annotated[str, Depends(_job_id)]


@router.post(
    "",
    status_code=202,
    dependencies=NO_QUERY,
    responses=documented(404, 413, 429, 507),
    openapi_extra=takes(json_body(examples.JOB, JobRequest)),
)
def submit_job(
    service: ServiceParam,
    wanted: Annotated[JobRequest, Depends(json_document(JobRequest))],
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Train a model. Whatever can be known to be wrong without training is refused at once."""
    job = jobs.submit_training(service, wanted, idempotency_key)
    response.headers["Location"] = request.url_for("get_job", id=job.id).path
    return job


@router.get("")
def list_jobs(service: ServiceParam, wanted: Annotated[JobFilter, Query()]) -> JobPage:
    """The jobs, newest first."""
    return jobs.list_jobs(service, wanted)


@router.get("/{id}", responses=documented(404))
async def get_job(service: ServiceParam, job_id: JobId, query: Annotated[Waiting, Query()]) -> Job:
    """A job's state, now or as soon as it ends."""
    return await jobs.wait_for_job(service, job_id, query.wait)


@router.get("/{id}/events", response_class=EventSourceResponse, responses=documented(404))
async def watch_job(service: ServiceParam, job_id: JobId) -> AsyncIterable[JobEvent]:
    """Server-sent events with the job's state, progress and error curves, until it ends."""
    async for event in jobs.watch_job(service, job_id):
        yield event


@router.post("/{id}/cancel", responses=documented(404), dependencies=NO_QUERY)
def cancel_job(service: ServiceParam, job_id: JobId) -> Job:
    """Stop a job. One that has already ended stays as it is."""
    return jobs.cancel_job(service, job_id)
