"""Signing in with the API key, and out."""

from urllib.parse import parse_qsl

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from app.console.rendering import PageRoute, render, root_of
from app.errors import Unauthorized
from app.services.sessions import SESSION_SECONDS, end_session
from app.web.access import SESSION_COOKIE, SIGN_IN_PATH
from app.web.bodies import Body
from app.web.parameters import ServiceParam

MAX_FORM_BYTES = 8 << 10

router = APIRouter(route_class=PageRoute)


@router.get(SIGN_IN_PATH)
async def sign_in_page(service: ServiceParam, request: Request) -> Response:
    if service.settings.api_key is None:
        return _to_home(request)
    return render(request, "sign-in.html", fault=None, signed_in=False)


@router.post(SIGN_IN_PATH)
async def sign_in(request: Request) -> Response:
    form = dict(parse_qsl((await Body(request, MAX_FORM_BYTES).read()).decode(errors="replace")))
    try:
        session = request.app.state.guard.open_session(form.get("key", "").strip())
    except Unauthorized as refusal:
        return render(request, "sign-in.html", 401, fault=str(refusal), signed_in=False)
    response = _to_home(request)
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
    response = _to_home(request)
    response.delete_cookie(SESSION_COOKIE, _cookie_path(request))
    return response


def _cookie_path(request: Request) -> str:
    """Other applications behind the same proxy must not get the cookie."""
    return root_of(request) or "/"


def _to_home(request: Request) -> Response:
    return RedirectResponse(f"{root_of(request)}/", 303)
