"""Each report as JSON, and as a chart of what the same query gives."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute

from app.charts import curves, explanations, row_map, rows
from app.charts.drawing import draw
from app.schemas import reports as schemas
from app.schemas.jobs import Job
from app.schemas.models import Model
from app.services import reports
from app.services.models import get_model
from app.web.answers import page_reply
from app.web.parameters import ModelRef, ServiceParam
from app.web.problems import documented
from core.evaluation.curves import Curves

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
Plain = Annotated[schemas.ReportQuery, Query()]
Paged = Annotated[schemas.PageQuery, Query()]
Ranked = Annotated[schemas.OutliersQuery, Query()]
Near = Annotated[schemas.NeighborsQuery, Query()]
Rounds = Annotated[schemas.BiasVarianceQuery, Query()]


@router.get("/curves")
def get_curves(service: ServiceParam, model: Subject, _query: Plain) -> Curves:
    """The training, test and out-of-bag error after each member."""
    return reports.curves(service.database, model)


@router.get("/curves.svg", response_class=Chart)
async def draw_curves(service: ServiceParam, model: Subject, _query: Plain) -> Chart:
    """The error curves; for AdaBoost, also its weighted errors and the spread of its weights."""
    report = await asyncio.to_thread(reports.curves, service.database, model)
    return Chart(await draw(curves.curves(model, report)))


@router.get("/outliers", response_model=schemas.OutliersReport, responses=_AS_JOB)
async def get_outliers(service: ServiceParam, model: Subject, query: Ranked) -> Response:
    """The rows that are unusual for their class, or whose label is probably wrong."""
    return await asyncio.to_thread(page_reply, await reports.outliers(service, model, query))


@router.get("/outliers.svg", response_class=Chart, responses=_AS_JOB)
async def draw_outliers(service: ServiceParam, model: Subject, query: Ranked) -> Chart:
    """The first rows of that page, with their outlier score and label doubt."""
    report = await reports.outliers(service, model, query)
    return Chart(await draw(rows.outliers(model, report, query.sort)))


@router.get("/neighbors", response_model=schemas.NeighborsReport)
async def get_neighbors(service: ServiceParam, model: Subject, query: Near) -> Response:
    """The rows that most often share a leaf with one row of the dataset."""
    return await asyncio.to_thread(page_reply, await reports.neighbors(service, model, query))


@router.get("/neighbors.svg", response_class=Chart)
async def draw_neighbors(service: ServiceParam, model: Subject, query: Near) -> Chart:
    """The first rows of that page, with their proximity and label."""
    report = await reports.neighbors(service, model, query)
    return Chart(await draw(rows.neighbors(model, report)))


@router.get("/map", responses=_AS_JOB)
async def get_map(service: ServiceParam, model: Subject, query: Paged) -> schemas.MapReport:
    """The rows in two dimensions, close together where they often share a leaf."""
    return await reports.row_map(service, model, query)


@router.get("/map.svg", response_class=Chart, responses=_AS_JOB)
async def draw_map(
    service: ServiceParam, model: Subject, query: Annotated[schemas.MapChartQuery, Query()]
) -> Chart:
    """The map by class or target value, with the outliers ringed."""
    report = await reports.row_map(service, model, query)
    return Chart(await draw(row_map.row_map(model, report)))


@router.get("/importance", responses=_AS_JOB)
async def get_importance(
    service: ServiceParam, model: Subject, query: Paged
) -> schemas.ImportanceReport:
    """How much the error rises when each feature is shuffled."""
    return await reports.importance(service, model, query)


@router.get("/importance.svg", response_class=Chart, responses=_AS_JOB)
async def draw_importance(service: ServiceParam, model: Subject, query: Paged) -> Chart:
    """The first features of that page, by both measures."""
    report = await reports.importance(service, model, query)
    return Chart(await draw(explanations.importance(model, report)))


@router.get("/diversity", responses=_AS_JOB)
async def get_diversity(
    service: ServiceParam, model: Subject, query: Plain
) -> schemas.DiversityReport:
    """Each member's own error beside the ensemble's, and how much the members differ."""
    return await reports.diversity(service, model, query)


@router.get("/diversity.svg", response_class=Chart, responses=_AS_JOB)
async def draw_diversity(service: ServiceParam, model: Subject, query: Plain) -> Chart:
    """The members' errors against the ensemble's."""
    report = await reports.diversity(service, model, query)
    return Chart(await draw(explanations.diversity(model, report)))


@router.get("/bias-variance", responses=_AS_JOB)
async def get_bias_variance(
    service: ServiceParam, model: Subject, query: Rounds
) -> schemas.BiasVarianceReport:
    """The loss of the model's learner, split by refitting it on bootstrap samples."""
    return await reports.bias_variance(service, model, query)


@router.get("/bias-variance.svg", response_class=Chart, responses=_AS_JOB)
async def draw_bias_variance(service: ServiceParam, model: Subject, query: Rounds) -> Chart:
    """How bias and variance add up to the loss."""
    report = await reports.bias_variance(service, model, query)
    return Chart(await draw(explanations.bias_variance(model, report)))
