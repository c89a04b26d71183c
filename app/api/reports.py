"""Each report as JSON, and as a chart of what the same query gives."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import create_model

from app.charts.drawing import draw
from app.schemas.jobs import Job
from app.schemas.models import Model
from app.schemas.reports import ChartOptions, ReportList
from app.services import reports
from app.services.models import get_model
from app.services.reports.report import ComputedReport
from app.web.answers import page_reply
from app.web.parameters import ModelRef, ServiceParam
from app.web.problems import documented

RETRY_SECONDS = 2


class Chart(Response):
    media_type = "image/svg+xml"


class ReportRoute(APIRoute):
    """Answers 202 with the job while a report is being computed."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                return await handle(request)
            except reports.NotReady as pending:
                location = request.url_for("get_job", id=pending.job.id).path
                headers = {"Retry-After": str(RETRY_SECONDS), "Location": location}
                return Response(pending.job.model_dump_json(), 202, headers, "application/json")

        return answer


router = APIRouter(
    prefix="/models/{ref}", tags=["reports"], route_class=ReportRoute, responses=documented(404)
)

_AS_JOB: dict[int | str, dict[str, Any]] = {
    202: {
        "description": "Not ready within `wait` seconds. Ask again after `Retry-After`.",
        "content": {
            "application/json": {"schema": {"$ref": f"#/components/schemas/{Job.__name__}"}}
        },
    },
    **documented(409, 429, 507),
}


def _model(service: ServiceParam, ref: ModelRef) -> Model:
    return get_model(service.database, ref)


Subject = Annotated[Model, Depends(_model)]


@router.get("/reports")
def list_reports(model: Subject) -> ReportList:
    """Every report, with its options, and whether this model has it."""
    return reports.list_reports(model)


def _add_routes(report: reports.Report[Any, Any]) -> None:
    async def as_json(service: ServiceParam, model: Subject, query: Any) -> Response:
        return await page_reply(service, await report.get(service, model, query))

    async def as_chart(service: ServiceParam, model: Subject, query: Any) -> Chart:
        reply = await report.get(service, model, query)
        spec = await asyncio.to_thread(report.chart, model, reply, query)
        return Chart(await draw(spec, query.width))

    bases = ChartOptions, report.chart_query or report.query
    chart_query = create_model("ChartQuery", __base__=bases)
    # FastAPI reads a route's options from its annotations.
    as_json.__annotations__["query"] = Annotated[report.query, Query()]
    as_chart.__annotations__["query"] = Annotated[chart_query, Query()]
    name = report.name.replace("-", "_")
    responses = _AS_JOB if isinstance(report, ComputedReport) else None
    router.get(
        f"/{report.name}",
        name=f"get_{name}",
        description=report.__doc__,
        response_model=report.reply,
        responses=responses,
    )(as_json)
    router.get(
        f"/{report.name}.svg",
        name=f"draw_{name}",
        description=f"A chart of what `{report.name}` gives for the same query.",
        response_class=Chart,
        responses=responses,
    )(as_chart)


for _report in reports.REPORTS.values():
    _add_routes(_report)
