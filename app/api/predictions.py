import json
import re
from itertools import accumulate
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.api.answers import as_csv, as_json
from app.api.bodies import prediction_body
from app.api.openapi import file_body, json_body, takes
from app.api.parameters import ModelRef, ServiceParam
from app.api.problems import documented
from app.encoding import Inputs
from app.errors import Invalid
from app.ingest import ReadLimits, ReadOptions
from app.schemas import examples
from app.schemas.predictions import Predictions, PredictOptions, RowsByName, RowsByPosition
from app.services import predictions
from app.services.predictions import Answer, Question
from app.services.served import Served
from app.settings import Settings
from app.storage.folder import scratch

PATH = "/models/{ref}/predict"
NO_OPTIONS = PredictOptions()
MAX_WARNINGS_HEADER = 4000

_REQUEST_START = re.compile(rb'\s*\{\s*"(rows|columns|data)"\s*:\s*\[')
# A list of records, or what a Windows editor or gzip puts first.
_FILE_START = re.compile(rb"\s*\[|\xef\xbb\xbf|\xff\xfe|\xfe\xff|\x1f\x8b")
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


def _is_json_request(body: bytes, content_type: str) -> bool:
    """Or else it is a file. `curl -d` calls both a form, and JSON records are a file."""
    if _REQUEST_START.match(body):
        return True
    return content_type.partition(";")[0] == "application/json" and not _FILE_START.match(body)


def question_in(
    body: bytes, content_type: str, options: PredictOptions, settings: Settings
) -> Question:
    is_file = not _is_json_request(body, content_type)
    if not is_file and options is not NO_OPTIONS:
        _refuse_read_options(options)

    def read(served: Served) -> Inputs:
        if not is_file:
            return served.encoder.from_json(body)
        limits = ReadLimits(settings.max_predict_bytes, settings.max_columns, settings.threads)
        with scratch(settings) as folder:
            return served.encoder.from_file(body, options, limits, folder)

    return Question(read, len(body), is_file, options.coverage, options.neighbors)


def _refuse_read_options(options: PredictOptions) -> None:
    for name in ReadOptions.model_fields:
        if getattr(options, name) != getattr(NO_OPTIONS, name):
            raise Invalid(
                f"'{name}' is for reading a file, and this body is a JSON request. Remove it, or "
                "send the rows as a file, such as a JSON list of records."
            )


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
