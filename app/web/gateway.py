"""What stands ahead of FastAPI: the access guard, and a short cut for plain predictions.

FastAPI's routing and dependencies cost several times as much as predicting one row. So a small JSON
request with no options goes straight to the prediction service, and gets its route's very reply.
"""

import asyncio
import re
from functools import partial
from urllib.parse import quote, urlencode

from starlette.requests import ClientDisconnect
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import Refusal, Unauthorized
from app.services.context import Service
from app.services.predictions import NO_OPTIONS, predict
from app.services.predictions.single_rows import answer_single_row
from app.services.sessions import check_not_ended
from app.web.access import SIGN_IN_PATH, Guard, Headers
from app.web.answers import JSON, as_json, json_reply
from app.web.bodies import INLINE_BYTES, Payload
from app.web.predicting import PATH, question_in
from app.web.problems import EXPECTED, explain, route_path

PREFIX = "/api/v1"

_ROUTE = PREFIX + PATH
_PREDICT = re.compile(_ROUTE.format(ref="([^/]+)"))


class Gateway:
    def __init__(self, app: ASGIApp, guard: Guard, max_predict_bytes: int) -> None:
        self._app = app
        self._guard = guard
        self._max_bytes = min(INLINE_BYTES, max_predict_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        path = route_path(scope)
        headers = dict(scope["headers"])
        try:
            if session_id := self._guard.check(scope, path, headers):
                database = scope["state"]["service"].database
                await asyncio.to_thread(check_not_ended, database, session_id)
        except Refusal as refusal:
            return await _turn_away(scope, path, refusal)(scope, receive, send)
        if (match := _PREDICT.fullmatch(path)) and self._is_plain(scope, headers):
            scope["route_path"] = _ROUTE
            return await _predict(match[1], scope, receive, send)
        return await self._app(scope, receive, send)

    def _is_plain(self, scope: Scope, headers: Headers) -> bool:
        return (
            scope["method"] == "POST"
            and not scope["query_string"]
            and headers.get(b"content-type") == b"application/json"
            and headers.get(b"accept", b"*/*") in (b"*/*", b"application/json")
            and b"content-encoding" not in headers
            and 0 < int(headers.get(b"content-length", 0)) <= self._max_bytes
        )


async def _predict(ref: str, scope: Scope, receive: Receive, send: Send) -> None:
    service: Service = scope["state"]["service"]
    try:
        body, more = b"", True
        while more:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message["body"]
            more = message.get("more_body", False)
        reply: ASGIApp
        if answer := await answer_single_row(service, ref, body):
            reply = partial(_send_json, as_json(answer))
        else:
            payload = Payload(len(body), lambda: body)
            question = question_in(payload, JSON, NO_OPTIONS, service.settings)
            reply = await predict(service, ref, question, partial(json_reply, service))
    except Exception as error:
        await explain(_ROUTE, error)(scope, receive, send)
        if isinstance(error, EXPECTED):
            return
        raise
    await reply(scope, receive, send)


async def _send_json(body: bytes, _scope: Scope, _receive: Receive, send: Send) -> None:
    headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def wants_a_page(scope: Scope) -> bool:
    """Whether a person in a browser opened this address, and not a program or a page's script."""
    path = route_path(scope)
    # Some programs that call the API accept text/html by default. Only browsers name XHTML.
    page_type = b"application/xhtml+xml" if path.startswith((PREFIX, "/v2")) else b"text/html"
    return scope["method"] == "GET" and page_type in dict(scope["headers"]).get(b"accept", b"")


def _turn_away(scope: Scope, path: str, refusal: Refusal) -> ASGIApp:
    """A person in a browser is sent to sign in, and from there to the page that they wanted."""
    if wants_a_page(scope) and isinstance(refusal, Unauthorized):
        wanted = f"{quote(path)}?{scope['query_string'].decode('latin-1')}".removesuffix("?")
        query = "" if wanted == "/" else f"?{urlencode({'next': wanted})}"
        return RedirectResponse(scope.get("root_path", "") + SIGN_IN_PATH + query, 303)
    return explain(path, refusal)
