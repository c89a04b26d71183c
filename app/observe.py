"""Gives each request an id, a line in the log and a place in the latency histogram."""

import logging
import re
import secrets
from http import HTTPMethod
from itertools import count
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app import logs, metrics
from app.web.gateway import PREFIX

_HEADER = b"x-request-id"
_SOUND_ID = re.compile(rb"[\w.-]{1,64}")
_METHODS = frozenset(HTTPMethod)
# These come too often to be worth a line each, unless they fail.
_ROUTINE = ("/predict", "/infer", "/healthz", "/readyz", "/metrics", "/live", "/ready")

_log = logging.getLogger(__name__)


class Observed:
    """Plain ASGI, since it lies on the path of every prediction."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._prefix = secrets.token_hex(4)
        self._numbers = count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        began, status = perf_counter(), 500
        request_id = _callers_id(scope) or f"{self._prefix}-{next(self._numbers)}"
        logs.request_id.set(request_id)

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (_HEADER, request_id.encode())]
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        finally:
            _record(scope, status, perf_counter() - began)


def _callers_id(scope: Scope) -> str | None:
    for name, value in scope["headers"]:
        if name == _HEADER and _SOUND_ID.fullmatch(value):
            return str(value.decode())
    return None


def _template(scope: Scope) -> str:
    """A route's own path lacks the prefix that its router was included under."""
    if "route" not in scope:
        return "unmatched"
    is_in_api = scope["path"].startswith(f"{scope.get('root_path', '')}{PREFIX}/")
    return f"{PREFIX if is_in_api else ''}{scope['route'].path}"


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels come from a fixed set, or a caller could make series without end.
    route = scope.get("route_path") or _template(scope)
    method = scope["method"] if scope["method"] in _METHODS else "other"
    metrics.latency(method, route, status).observe(seconds)
    is_routine = (status < 400 or route == "/readyz") and route.endswith(_ROUTINE)
    level = logging.DEBUG if is_routine else logging.INFO
    if _log.isEnabledFor(level):
        # The query string is left out: it may hold a value from a row.
        details = {"method": method, "path": scope["path"][:200], "status": status}
        _log.log(level, "Request", extra=logs.fields(**details, seconds=round(seconds, 4)))
