"""The console's pages."""

from contextlib import suppress
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.console import listings, requests
from app.console.comparison import contests
from app.console.controls import controls_of, methods
from app.console.errors import PageRoute
from app.console.panels import CHECKS, outlier_sorts, panels
from app.console.rendering import render, root_of
from app.errors import NotFound
from app.ingest import ReadOptions
from app.schemas.common import MAX_OFFSET, MAX_PAGE, Paging
from app.schemas.datasets import Revision, UploadOptions
from app.schemas.jobs import Job, JobRequest
from app.schemas.models import ModelFilter
from app.schemas.outliers import OutliersQuery
from app.services import datasets, export, jobs, models
from app.services.context import Service
from app.services.predictions import PredictOptions
from app.services.ranking import Standing
from app.services.reports import REPORTS
from app.services.scoring import ScoringRequest
from app.web.parameters import ServiceParam
from core.catalogue import DEFAULT_LEARNER
from core.evaluation.metrics import figures_of

PAGE = 50
FEW = 8

Offset = Annotated[int, Query(ge=0, le=MAX_OFFSET)]

router = APIRouter(route_class=PageRoute)


@router.get("/")
def home_page(service: ServiceParam, request: Request, offset: Offset = 0) -> Response:
    paging = Paging(limit=PAGE, offset=offset)
    return render(
        request,
        "home.html",
        paging=paging,
        datasets=datasets.list_datasets(service.database, paging),
        jobs=listings.notable_jobs(service),
        models=models.list_models(service.database, ModelFilter(limit=FEW)).items,
        read_controls=controls_of(UploadOptions),
    )


@router.get("/datasets/{ref}")
def dataset_page(service: ServiceParam, request: Request, ref: str, offset: Offset = 0) -> Response:
    dataset = datasets.get_dataset(service.database, ref)
    wanted = ModelFilter(dataset_id=dataset.id, sort="metric", limit=MAX_PAGE)
    trained = models.list_models(service.database, wanted)
    by_age = sorted(trained.items, key=lambda model: model.job_id)
    return render(
        request,
        "dataset.html",
        dataset=dataset,
        rows=datasets.page_of_rows(service.database, dataset.id, Paging(limit=FEW)).items,
        jobs=listings.notable_jobs(service, dataset.id),
        paging=Paging(limit=PAGE, offset=offset),
        n_models=trained.total,
        contests=contests(trained, slice(offset, offset + PAGE)),
        unseen=lambda model: Standing.of(model).figures,
        start=requests.comparable(service.database, by_age[-1], dataset) if by_age else {},
        newest_job=by_age[-1].job_id if by_age else "",
        tasks={model.target: model.task for model in by_age}.items(),
        other_tables=listings.table_choices(service, but=dataset.id),
        what_goes=listings.what_goes(service, dataset.id),
        methods=methods(),
        default_methods={"other": DEFAULT_LEARNER.method, "anomaly": "isolation_forest"},
        job_controls=controls_of(JobRequest),
        read_controls=controls_of(UploadOptions),
        append_control=controls_of(Revision)["append"],
    )


@router.get("/jobs/{ref}")
async def job_page(service: ServiceParam, request: Request, ref: str) -> Response:
    job = await jobs.wait_for_job(service, ref, 0)
    if job.state == "succeeded" and job.kind != "scoring" and job.model_id:
        return RedirectResponse(f"{root_of(request)}/models/{job.model_id}", 303)
    return await to_thread.run_sync(_job_with_scores, service, request, job)


@router.get("/models/{ref}")
def model_page(service: ServiceParam, request: Request, ref: str) -> Response:
    model = models.get_model(service.database, ref)
    dataset = datasets.get_dataset(service.database, model.dataset_id)
    tabs, reading = panels(model), controls_of(ReadOptions)
    answering = controls_of(PredictOptions).items()
    return render(
        request,
        "model.html",
        model=model,
        dataset=dataset,
        names=[column.name for column in dataset.columns],
        tables=listings.table_choices(service),
        charts=[panel for panel in tabs if panel.name not in CHECKS],
        checks=[panel for panel in tabs if panel.name in CHECKS],
        figures_of=figures_of,
        outlier_controls=controls_of(OutliersQuery),
        sorts=outlier_sorts(model),
        why_no_outliers=REPORTS["outliers"].why_not(model),
        why_no_onnx=export.why_not(model),
        read_controls=reading,
        answer_controls={name: control for name, control in answering if name not in reading},
        scoring_controls=controls_of(ScoringRequest),
    )


def _job_with_scores(service: Service, request: Request, job: Job) -> Response:
    scores, rows = None, []
    if job.result_dataset_id:
        with suppress(NotFound):
            scores = datasets.get_dataset(service.database, job.result_dataset_id)
            rows = datasets.page_of_rows(service.database, scores.id, Paging(limit=FEW)).items
    return render(request, "job.html", job=job, scores=scores, rows=rows)
