import json
import re
from itertools import accumulate
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.schemas import examples
from app.schemas.predictions import Predictions, PredictOptions, RowsByName, RowsByPosition
from app.services import predictions
from app.services.predictions import Answer
from app.web.answers import as_csv, as_json
from app.web.bodies import prediction_body
from app.web.openapi import file_body, json_body, takes
from app.web.parameters import ModelRef, ServiceParam
from app.web.predicting import PATH, question_in
from app.web.problems import documented

MAX_WARNINGS_HEADER = 4000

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
    write = _csv_reply if _prefers_csv(request.headers.get("accept", "")) else _json_reply
    return await predictions.predict(service, ref, question, write)


def _prefers_csv(accept: str) -> bool:
    def preference(media_type: str) -> float:
        listed = re.search(rf"{media_type}(?:[^,]*;\s*q=([01](?:\.[0-9]*)?))?", accept.lower())
        return float(listed[1] or 1) if listed else 0

    return preference("text/csv") > preference("application/json")


def _json_reply(answer: Answer) -> Response:
    return Response(as_json(answer), media_type="application/json")


def _csv_reply(answer: Answer) -> Response:
    headers = {"X-Model-ID": answer.served.model.id}
    if answer.warnings:
        headers["X-Warnings"] = _warnings_header(answer.warnings)
    return Response(as_csv(answer), headers=headers, media_type="text/csv")


def _warnings_header(warnings: list[str]) -> str:
    """A JSON list in ASCII, cut short enough for any proxy."""
    sizes = accumulate(len(json.dumps(warning)) + 2 for warning in warnings)
    n_fitting = sum(size <= MAX_WARNINGS_HEADER for size in sizes)
    rest = [f"{len(warnings) - n_fitting} more: ask for JSON."] if n_fitting < len(warnings) else []
    return json.dumps(warnings[:n_fitting] + rest)
