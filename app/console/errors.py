"""An error as a page, where a person would otherwise see a problem document."""

import json

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from app.console.rendering import render
from app.web.gateway import wants_a_page
from app.web.problems import EXPECTED, explain, route_path


class PageRoute(APIRoute):
    """Its errors are pages, whoever asks."""


def install(app: FastAPI) -> None:
    for kind in (*EXPECTED, Exception):
        app.add_exception_handler(kind, _handle)


async def _handle(request: Request, error: Exception) -> Response:
    problem = explain(route_path(request.scope), error)
    is_page = isinstance(request.scope.get("route"), PageRoute)
    if not (is_page or wants_a_page(request.scope)):
        return problem
    is_mistyped = is_page and isinstance(error, RequestValidationError)
    status = 404 if is_mistyped else problem.status_code
    detail = json.loads(bytes(problem.body))["detail"]
    return render(request, "error.html", status, missing=status == 404, detail=detail)
