"""The console: pages over the services. Its scripts make changes through the public API."""

from fastapi import FastAPI

from app.console import errors, pages, parts, sessions
from app.console.rendering import Assets


def install(app: FastAPI) -> None:
    """Call this after the API's error handlers are in place, since it wraps them."""
    for part in (pages, parts, sessions):
        app.include_router(part.router, include_in_schema=False)
    app.mount("/static", Assets(packages=[(__name__, "static")]))
    errors.install(app)
