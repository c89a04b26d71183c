from collections.abc import AsyncIterable
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from fastapi.sse import EventSourceResponse

from app.schemas import examples
from app.schemas.jobs import Job, JobEvent, JobFilter, JobPage, JobRequest, Waiting
from app.services import jobs
from app.web.bodies import Body, parse_json
from app.web.openapi import json_body, takes
from app.web.parameters import NO_QUERY, ServiceParam, example
from app.web.problems import documented

MAX_REQUEST_BYTES = 4 << 20

router = APIRouter(prefix="/jobs", tags=["jobs"])

JobRef = Annotated[
    str,
    Path(
        alias="id",
        description="A job's id, or a model's name for the newest job that trains one so named.",
        openapi_examples=example(examples.MODEL),
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        max_length=255,
        description="Makes a retry safe: a key that was used before gets that first job back.",
        examples=["nightly-2025-06-01"],
    ),
]


def _job_id(service: ServiceParam, ref: JobRef) -> str:
    return jobs.find_job_id(service.database, ref)


async def _job_request(request: Request) -> JobRequest:
    return parse_json(await Body(request, MAX_REQUEST_BYTES).read(), JobRequest)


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
    wanted: Annotated[JobRequest, Depends(_job_request)],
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
