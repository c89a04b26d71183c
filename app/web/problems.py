"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Scope

from app.errors import Busy, Refusal, Unauthorized, Unavailable
from app.schemas.common import Fault, Problem
from app.web.validation import faults_in, printable
from core.errors import Unsuitable

MEDIA_TYPE = "application/problem+json"
EXPECTED = Refusal, Unsuitable, RequestValidationError, HTTPException, ClientDisconnect
MAX_FAULTS_NAMED = 5
MAX_FAULTS_LISTED = 100

_CUT_OFF = "The connection closed before the whole body arrived."
# Each status's meaning, and a `detail` that the service gives with it.
_STATUSES = {
    400: ("The body could not be read.", _CUT_OFF),
    401: (
        "The key is missing or wrong.",
        "This service needs a key. Send 'Authorization: Bearer KEY'.",
    ),
    403: (
        "The key does not allow this, or the service has no key and the caller is not local.",
        "The predict key can only predict. Use ENSEMBLED_API_KEY for this.",
    ),
    404: (
        "There is no such thing.",
        "There is no model 'rose'. GET /api/v1/models lists them.",
    ),
    409: (
        "It is in use.",
        "Dataset 'plants.csv' is in use by model plants@1. Delete its models and cancel its jobs "
        "first.",
    ),
    413: (
        "The body, or the memory or reply that it would need, is past a limit.",
        "A prediction takes at most 1,000,000 rows. Send them in several requests, or raise "
        "ENSEMBLED_MAX_PREDICT_ROWS.",
    ),
    422: (
        "The request is wrong or ambiguous. `detail` says how to put it right.",
        "'limit' must be a whole number, not 'ten'.",
    ),
    429: (
        "The job queue is full, or too many large requests are under way.",
        "The queue is full: it holds 1,000 jobs (ENSEMBLED_MAX_QUEUED_JOBS). Try again when some "
        "have run, or cancel some.",
    ),
    503: ("The service is starting, or its database is away.", "The database cannot be reached."),
    507: (
        "The disk is full.",
        "A temporary file could not be written: the data folder's disk is full. Nothing stored "
        "before is lost. Free some space, and try again.",
    ),
}
_HEADERS: dict[type[Exception], dict[str, str]] = {
    Unauthorized: {"WWW-Authenticate": "Bearer"},
    Busy: {"Retry-After": "5"},
    Unavailable: {"Retry-After": "2"},
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses` for the errors that it can give."""
    return {status: {"description": _STATUSES[status][0]} for status in statuses}


def documented_content(path: str, status: int) -> dict[str, Any]:
    """The OpenAPI `content` of an error."""
    media_type, example = _document(path, status, _STATUSES[status][1])
    return {media_type: {"schema": {"$ref": "#/components/schemas/Problem"}, "example": example}}


def problem(
    path: str,
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    faults: list[Fault] | None = None,
) -> Response:
    media_type, document = _document(path, status, printable(detail), faults)
    return Response(orjson.dumps(document), status, headers, media_type)


def explain(path: str, error: Exception) -> Response:
    """The reply to a request that raised `error`."""
    match error:
        case Refusal():
            return problem(path, error.status, str(error), _HEADERS.get(type(error)))
        case Unsuitable():
            return problem(path, 422, str(error))
        case RequestValidationError():
            return _invalid(path, faults_in(error))
        case HTTPException(status_code=404):
            return problem(path, 404, "There is no such path. /docs lists them.")
        case HTTPException(status_code=405):
            detail = "This path does not take that method. /docs lists those that it does."
            return problem(path, 405, detail, error.headers)
        case HTTPException():
            return problem(path, error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(path, 400, _CUT_OFF)
    detail = "The service has a fault. Its log has the details, under this reply's X-Request-ID."
    return problem(path, 500, detail)


def route_path(scope: Scope) -> str:
    """The path without the prefix that a proxy serves it under."""
    return str(scope["path"].removeprefix(scope.get("root_path", "")))


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return explain(route_path(request.scope), error)

    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, handle)


def _document(
    path: str, status: int, detail: str, faults: list[Fault] | None = None
) -> tuple[str, dict[str, Any]]:
    document = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, errors=faults
    ).model_dump(exclude_none=True)
    if path.startswith("/v2"):
        # Open Inference Protocol clients look for this field, and KServe's only under this type.
        return "application/json", document | {"error": detail}
    return MEDIA_TYPE, document


def _invalid(path: str, faults: list[Fault]) -> Response:
    named, n_unnamed = faults[:MAX_FAULTS_NAMED], len(faults) - MAX_FAULTS_NAMED
    rest = [f"There are {n_unnamed} more faults."] if n_unnamed > 0 else []
    detail = " ".join([fault.detail for fault in named] + rest)
    return problem(path, 422, detail, faults=faults[:MAX_FAULTS_LISTED])
