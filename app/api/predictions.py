import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.schemas import examples
from app.schemas.predictions import RowsByName, RowsByPosition
from app.services import predictions
from app.services.predictions import Predictions, PredictOptions
from app.web.answers import csv_reply, json_reply
from app.web.bodies import prediction_body
from app.web.openapi import file_body, json_body, takes
from app.web.parameters import ModelRef, ServiceParam
from app.web.predicting import PATH, question_in
from app.web.problems import documented

_BODIES = json_body({"rows": [examples.ROW]}, RowsByName, RowsByPosition)

router = APIRouter(tags=["predictions"])


@router.post(
    PATH,
    response_model=Predictions,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}}
    | documented(404, 413),
    openapi_extra=takes(_BODIES | file_body(examples.NEW_ROWS_CSV)),
)
async def predict(
    service: ServiceParam,
    ref: ModelRef,
    options: Annotated[PredictOptions, Query()],
    request: Request,
) -> Response:
    """Send rows as JSON, or as a file in any format that a dataset can have.

    Columns match by name, and values are read as they were in training. With `Accept: text/csv`
    the reply is CSV, and its warnings are in the header `X-Warnings`.
    """
    body = await prediction_body(request, service.settings).read()
    question = question_in(body, request.headers.get("content-type", ""), options, service.settings)
    write = csv_reply if _prefers_csv(request.headers.get("accept", "")) else json_reply
    return await predictions.predict(service, ref, question, write)


def _prefers_csv(accept: str) -> bool:
    def preference(media_type: str) -> float:
        listed = re.search(rf"{media_type}(?:[^,]*;\s*q=([01](?:\.[0-9]*)?))?", accept.lower())
        return float(listed[1] or 1) if listed else 0

    return preference("text/csv") > preference("application/json")
