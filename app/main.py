"""The service, put together."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache, partial

from fastapi import FastAPI
from starlette.types import ASGIApp

from app import __version__, console
from app.api import (
    datasets,
    docs,
    export,
    inference,
    jobs,
    models,
    operation,
    predictions,
    reports,
    scorings,
)
from app.heap import share_one_heap
from app.observe import Observed
from app.runtime import running
from app.services.context import Service
from app.services.handlers import HANDLERS
from app.settings import Settings
from app.web import openapi, problems
from app.web.access import Guard
from app.web.gateway import PREFIX, Gateway

# A busy thread keeps the interpreter from the event loop this long. Python's own is 5 ms.
SWITCH_SECONDS = 0.0002


def create_app(settings: Settings | None = None) -> ASGIApp:
    settings = settings or Settings()
    app = FastAPI(
        title="ensembled",
        version=__version__,
        lifespan=partial(_lifespan, settings),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        # Its logs would record the values in a request that fails validation.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.guard = guard = Guard(settings)
    app.openapi = cache(partial(openapi.describe, app))  # type: ignore[method-assign]
    problems.install(app)
    for part in (datasets, jobs, models, export, predictions, scorings, reports):
        app.include_router(part.router, prefix=PREFIX)
    for part in (inference, operation, docs):
        app.include_router(part.router)
    console.install(app)
    return Observed(Gateway(app, guard, settings.max_predict_bytes))


@asynccontextmanager
async def _lifespan(settings: Settings, _app: FastAPI) -> AsyncIterator[dict[str, Service]]:
    sys.setswitchinterval(SWITCH_SECONDS)
    share_one_heap()
    with running(settings, HANDLERS) as queue:
        yield {"service": Service(settings, queue)}
