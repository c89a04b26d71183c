from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.schemas import examples
from app.schemas.predictions import RowsByName, RowsByPosition
from app.services import predictions
from app.services.predictions import Predictions, PredictOptions
from app.web.answers import PARQUET, writer_for
from app.web.bodies import prediction_body
from app.web.openapi import file_body, json_body, takes
from app.web.parameters import ModelRef, ServiceParam
from app.web.predicting import PATH, question_in
from app.web.problems import documented

_BODIES = json_body({"rows": [examples.ROW]}, RowsByName, RowsByPosition)
_TABLES = {
    "text/csv": {"schema": {"type": "string"}},
    PARQUET: {"schema": {"type": "string", "format": "binary"}},
}

router = APIRouter(tags=["predictions"])


@router.post(
    PATH,
    response_model=Predictions,
    responses={200: {"content": _TABLES}} | documented(404, 413, 429),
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
    or `application/vnd.apache.parquet` the reply is a table, and its warnings are in the header
    `X-Warnings`.
    """
    write = writer_for(request.headers.get("accept", ""))
    content_type = request.headers.get("content-type", "")
    async with prediction_body(request, service.settings).received() as payload:
        question = question_in(payload, content_type, options, service.settings)
        return await predictions.predict(service, ref, question, partial(write, service))
