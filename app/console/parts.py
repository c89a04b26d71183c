"""The parts of a model's page that take a while, which its script fetches one by one."""

from collections.abc import Iterable
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from app.api.reports import ReportRoute, Subject
from app.console.controls import controls_of
from app.console.rendering import render
from app.ingest import ReadOptions
from app.services import datasets, predictions, reports
from app.services.predictions import NO_OPTIONS, Answer, PredictOptions
from app.services.reports.neighbors import NeighborsQuery
from app.services.reports.outliers import OutliersQuery
from app.web.bodies import Payload, prediction_body
from app.web.parameters import ServiceParam
from app.web.predicting import question_in

COVERAGE = 0.9
MIN_ROWS_FOR_COVERAGE = 20

router = APIRouter(prefix="/models/{ref}", route_class=ReportRoute)


@router.get("/doubts")
async def doubts_part(
    service: ServiceParam,
    request: Request,
    model: Subject,
    query: Annotated[OutliersQuery, Query()],
) -> Response:
    report = await reports.REPORTS["outliers"].get(service, model, query)
    return render(request, "doubts.html", model=model, report=report)


@router.get("/neighbors")
async def neighbors_part(
    service: ServiceParam,
    request: Request,
    model: Subject,
    query: Annotated[NeighborsQuery, Query()],
) -> Response:
    report = await reports.REPORTS["neighbors"].get(service, model, query)
    return render(request, "neighbors.html", model=model, report=report)


@router.get("/question")
async def question_part(service: ServiceParam, request: Request, model: Subject) -> Response:
    features = (await service.models.get(model.id)).model.schema.features
    [row] = await to_thread.run_sync(datasets.dataset_rows, service.database, model.dataset_id, [0])
    values = {"features": features, "row": row, "read_controls": controls_of(ReadOptions)}
    return render(request, "question.html", 200, model=model, **values)


@router.post("/answer")
async def answer_part(service: ServiceParam, request: Request, model: Subject) -> Response:
    body = await prediction_body(request, service.settings).read()
    question = question_in(
        Payload(len(body), lambda: body), "application/json", NO_OPTIONS, service.settings
    )
    conformity = (await service.models.get(model.id)).model.fitted.conformal.scores
    if model.task == "regression" and len(conformity) >= MIN_ROWS_FOR_COVERAGE:
        question.options = PredictOptions.model_validate({"coverage": COVERAGE})

    def write(answers: Iterable[Answer]) -> Response:
        answer = next(iter(answers))
        return render(request, "answer.html", model=model, answer=answer, coverage=COVERAGE)

    return await predictions.predict(service, model.id, question, write)
