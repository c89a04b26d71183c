"""Templates to replies. Everything is escaped, and a page may load only this service's files."""

from typing import Any

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.types import Scope

from app import __version__
from app.console.wording import FILTERS
from app.web.access import SESSION_COOKIE
from app.web.gateway import PREFIX

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_TEMPLATES = Environment(
    loader=PackageLoader("app.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(FILTERS)
_TEMPLATES.globals.update(version=__version__, zip=zip)


def root_of(request: Request) -> str:
    """The path that a proxy serves the service under."""
    return str(request.scope.get("root_path", ""))


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    root, signed_in = root_of(request), SESSION_COOKIE in request.cookies
    shared = {"root": root, "api": root + PREFIX, "signed_in": signed_in}
    page = _TEMPLATES.get_template(template).render(shared | values)
    # Users' text need not be valid Unicode.
    return HTMLResponse(page.encode(errors="replace"), status, _HEADERS)


class Assets(StaticFiles):
    """Browsers must ask whether these have changed, or an upgrade would mix old and new."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS | {"Cache-Control": "no-cache"})
        return response
