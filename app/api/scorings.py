from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from app.schemas import examples
from app.schemas.jobs import Job
from app.services import scoring
from app.services.scoring import ScoringRequest
from app.web.bodies import json_document
from app.web.openapi import json_body, takes
from app.web.parameters import NO_QUERY, IdempotencyKey, ModelRef, ServiceParam
from app.web.problems import documented

router = APIRouter(tags=["predictions"])


@router.post(
    "/models/{ref}/scorings",
    status_code=202,
    dependencies=NO_QUERY,
    responses=documented(404, 413, 429, 507),
    openapi_extra=takes(
        json_body({"dataset_id": examples.DATASET, "keep": ["soil"]}, ScoringRequest)
    ),
)
async def submit_scoring(
    service: ServiceParam,
    ref: ModelRef,
    wanted: Annotated[ScoringRequest, Depends(json_document(ScoringRequest))],
    request: Request,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Predict every row of a stored dataset of any size, as a job.

    The job's `result_dataset_id` is a new dataset with a row for each row scored, in the same
    order, and the columns of a CSV reply.
    """
    job = await scoring.submit_scoring(service, ref, wanted, idempotency_key)
    response.headers["Location"] = request.url_for("get_job", id=job.id).path
    return job
