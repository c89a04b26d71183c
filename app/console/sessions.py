"""Signing in with the API key, and out."""

import re
from urllib.parse import parse_qsl, unquote

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from app.console.errors import PageRoute
from app.console.rendering import render, root_of
from app.errors import Unauthorized
from app.services.sessions import SESSION_SECONDS, end_session
from app.web.access import SESSION_COOKIE, SIGN_IN_PATH
from app.web.bodies import Body
from app.web.parameters import ServiceParam

MAX_FORM_BYTES = 8 << 10

# Browsers read `//host` and `/\host` as another site, and skip tabs and line breaks.
_OWN_PATH = re.compile(r"/(?!/)[^\\\s]*")

router = APIRouter(route_class=PageRoute)


@router.get(SIGN_IN_PATH)
async def sign_in_page(service: ServiceParam, request: Request, next: str = "/") -> Response:
    if service.settings.api_key is None:
        return _on_to(request, next)
    return render(request, "sign-in.html", fault=None, next=next, signed_in=False)


@router.post(SIGN_IN_PATH)
async def sign_in(request: Request) -> Response:
    form = dict(parse_qsl((await Body(request, MAX_FORM_BYTES).read()).decode(errors="replace")))
    next = form.get("next", "/")
    try:
        session = request.app.state.guard.open_session(form.get("key", "").strip())
    except Unauthorized as refusal:
        return render(request, "sign-in.html", 401, fault=str(refusal), next=next, signed_in=False)
    response = _on_to(request, next)
    # The browser's own word, since a proxy that ends TLS makes the request look plain.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(
        SESSION_COOKIE,
        session,
        SESSION_SECONDS,
        path=_cookie_path(request),
        secure=secure,
        httponly=True,
        samesite="strict",
    )
    return response


@router.post("/sign-out")
def sign_out(service: ServiceParam, request: Request) -> Response:
    if session_id := request.app.state.guard.session_in(request.cookies):
        end_session(service.database, session_id)
    response = _on_to(request, "/")
    response.delete_cookie(SESSION_COOKIE, _cookie_path(request))
    return response


def _cookie_path(request: Request) -> str:
    """Other applications behind the same proxy must not get the cookie."""
    return root_of(request) or "/"


def _on_to(request: Request, path: str) -> Response:
    """Anyone can write a link to the sign-in page, so `path` must not lead out of the service."""
    is_own = _OWN_PATH.fullmatch(path) and ".." not in unquote(path.partition("?")[0])
    return RedirectResponse(root_of(request) + (path if is_own else "/"), 303)
