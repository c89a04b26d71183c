"""Every error as an RFC 9457 problem document."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus
from typing import Any

import orjson
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.errors import Busy, Refusal, Unauthorized, Unavailable
from app.schemas.common import Problem
from core.errors import Unsuitable

MEDIA_TYPE = "application/problem+json"
EXPECTED = Refusal, Unsuitable, RequestValidationError, HTTPException, ClientDisconnect
MAX_FAULTS_NAMED = 5
MAX_QUOTED = 60

_MEANINGS = {
    400: "The body could not be read.",
    401: "The key is missing or wrong.",
    403: "The key does not allow this, or the service has no key and the caller is not local.",
    404: "There is no such thing.",
    409: "It is in use.",
    413: "The body is past a limit.",
    422: "The request is wrong or ambiguous. `detail` says how to put it right.",
    429: "The job queue is full, or too many large requests are under way.",
    503: "The service is starting, or its database is away.",
    507: "The disk is full.",
}
_HEADERS: dict[type[Exception], dict[str, str]] = {
    Unauthorized: {"WWW-Authenticate": "Bearer"},
    Busy: {"Retry-After": "5"},
    Unavailable: {"Retry-After": "2"},
}


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """A route's `responses` for the errors that it can give."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANINGS[status], "content": content} for status in statuses}


def problem(
    path: str, status: int, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    # A message may quote the user's text, which need not be valid Unicode.
    detail = detail.encode(errors="backslashreplace").decode()
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail).model_dump()
    if path.startswith("/v2"):
        document["error"] = detail  # Where Open Inference Protocol clients look.
    return Response(orjson.dumps(document), status, headers, MEDIA_TYPE)


def explain(path: str, error: Exception) -> Response:
    """The reply to a request that raised `error`."""
    match error:
        case Refusal():
            return problem(path, error.status, str(error), _HEADERS.get(type(error)))
        case Unsuitable():
            return problem(path, 422, str(error))
        case RequestValidationError():
            return problem(path, 422, _describe_all(error.errors()))
        case HTTPException(status_code=404):
            return problem(path, 404, "There is no such path. /docs lists them.")
        case HTTPException(status_code=405):
            detail = "This path does not take that method. /docs lists those that it does."
            return problem(path, 405, detail, error.headers)
        case HTTPException():
            return problem(path, error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(path, 400, "The connection closed before the whole body arrived.")
    detail = "The service has a fault. Its log has the details, under this reply's X-Request-ID."
    return problem(path, 500, detail)


def install(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Response:
        return explain(request.url.path, error)

    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, handle)


def _describe_all(faults: Iterable[Mapping[str, Any]]) -> str:
    sentences = list(dict.fromkeys(map(_describe, faults)))
    n_unnamed = len(sentences) - MAX_FAULTS_NAMED
    rest = [f"There are {n_unnamed} more faults."] if n_unnamed > 0 else []
    return " ".join(sentences[:MAX_FAULTS_NAMED] + rest)


def _describe(fault: Mapping[str, Any]) -> str:
    source, *steps = fault["loc"]
    place = ".".join(str(step)[:MAX_QUOTED] for step in steps) or source
    match fault["type"]:
        case "json_invalid":
            return f"The body is not valid JSON: {fault['ctx']['error']}."
        case "missing":
            return f"'{place}' is required."
        case "extra_forbidden":
            kind = "query option" if source == "query" else "field"
            return f"'{place}' is not a known {kind}. Remove it, or see /docs for its spelling."
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if isinstance(fault["input"], dict | list):
        return f"'{place}': {message}."
    return f"'{place}' is {repr(fault['input'])[:MAX_QUOTED]}: {message}."
