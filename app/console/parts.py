"""The parts of a model's page that take a while, which its script fetches one by one."""

from collections.abc import Iterable
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from app.api.reports import ReportRoute, Subject
from app.console import requests
from app.console.panels import WITH_FIGURES, outlier_sorts
from app.console.rendering import render
from app.errors import Invalid, TooLarge
from app.schemas.jobs import MAX_WAIT
from app.schemas.outliers import OutliersQuery
from app.services import datasets, predictions
from app.services.predictions import Answer, PredictOptions
from app.services.reports import REPORTS
from app.services.reports.neighbors import NeighborsQuery
from app.web.bodies import Payload, prediction_body
from app.web.parameters import ServiceParam
from app.web.predicting import question_in

COVERAGE = 0.9
MIN_ROWS_FOR_COVERAGE = 20
N_REASONS = 5
FIRST_DOUBTS, MORE_DOUBTS = 10, 100

router = APIRouter(prefix="/models/{ref}", route_class=ReportRoute)


@router.get("/doubts")
async def doubts_part(
    service: ServiceParam,
    request: Request,
    model: Subject,
    query: Annotated[OutliersQuery, Query()],
) -> Response:
    query = query.model_copy(update={"limit": MORE_DOUBTS if query.offset else FIRST_DOUBTS})
    report = await REPORTS["outliers"].get(service, model, query)
    dataset = await to_thread.run_sync(datasets.get_dataset, service.database, model.dataset_id)
    n_shown = query.offset + len(report.items)
    next_page = {"sort": query.sort, "label": query.label, "offset": n_shown, "wait": MAX_WAIT}
    return render(
        request,
        "doubts.html",
        model=model,
        report=report,
        titles=outlier_sorts(model),
        has_neighbors=not REPORTS["neighbors"].why_not(model),
        is_whole=any(column.whole for column in dataset.columns if column.name == model.target),
        n_shown=n_shown,
        next_page={name: value for name, value in next_page.items() if value is not None},
        retraining=await to_thread.run_sync(requests.repeated, service.database, model),
    )


@router.get("/neighbors")
async def neighbors_part(
    service: ServiceParam,
    request: Request,
    model: Subject,
    query: Annotated[NeighborsQuery, Query()],
) -> Response:
    report = await REPORTS["neighbors"].get(service, model, query)
    return render(request, "neighbors.html", model=model, report=report)


def _add_figures(name: str) -> None:
    async def part(service: ServiceParam, request: Request, model: Subject, query: Any) -> Response:
        report = await REPORTS[name].get(service, model, query)
        return render(request, f"figures-{name}.html", model=model, report=report, query=query)

    # FastAPI reads a route's options from its annotations.
    part.__annotations__["query"] = Annotated[REPORTS[name].query, Query()]
    router.get(f"/figures/{name}")(part)


for _name in WITH_FIGURES:
    _add_figures(_name)


@router.get("/question")
async def question_part(service: ServiceParam, request: Request, model: Subject) -> Response:
    features = (await service.models.get(model.id)).model.schema.features
    [row] = await to_thread.run_sync(datasets.dataset_rows, service.database, model.dataset_id, [0])
    return render(request, "question.html", model=model, features=features, row=row)


@router.post("/answer")
async def answer_part(service: ServiceParam, request: Request, model: Subject) -> Response:
    body = await prediction_body(request, service.settings).read()
    payload = Payload(len(body), lambda: body)
    conformity = (await service.models.get(model.id)).model.fitted.conformal.scores
    has_intervals = model.task == "regression" and len(conformity) >= MIN_ROWS_FOR_COVERAGE
    coverage = COVERAGE if has_intervals else None

    async def answer(reasons: int | None, notes: list[str]) -> Response:
        def write(answers: Iterable[Answer]) -> Response:
            shown = {"answer": next(iter(answers)), "coverage": coverage, "notes": notes}
            return render(request, "answer.html", 200, model=model, **shown)

        options = PredictOptions.model_validate({"coverage": coverage, "reasons": reasons})
        question = question_in(payload, "application/json", options, service.settings)
        return await predictions.predict(service, model.id, question, write)

    try:
        return await answer(N_REASONS, [])
    except (Invalid, TooLarge) as refusal:
        # A model may be too costly to explain. If the row is at fault, this raises again.
        return await answer(None, [f"It has no reasons to show. {refusal}"])
