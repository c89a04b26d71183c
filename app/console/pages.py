"""The console's pages."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.console.comparison import contests, data_options
from app.console.controls import controls_of, methods
from app.console.rendering import PageRoute, render, root_of
from app.schemas.common import MAX_OFFSET, Paging
from app.schemas.datasets import UploadOptions
from app.schemas.jobs import JobFilter, JobRequest
from app.schemas.models import ModelFilter
from app.services import datasets, export, jobs, models, reports
from app.web.parameters import ServiceParam
from core.catalogue import DEFAULT_LEARNER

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
        models=models.list_models(service.database, ModelFilter(limit=FEW)).items,
        read_controls=controls_of(UploadOptions),
    )


@router.get("/datasets/{ref}")
def dataset_page(service: ServiceParam, request: Request, ref: str, offset: Offset = 0) -> Response:
    dataset = datasets.get_dataset(service.database, ref)
    wanted = ModelFilter(dataset_id=dataset.id, sort="error", limit=PAGE, offset=offset)
    trained = models.list_models(service.database, wanted)
    recent = jobs.list_jobs(service, JobFilter(dataset_id=dataset.id, kind="train", limit=FEW))
    return render(
        request,
        "dataset.html",
        dataset=dataset,
        rows=datasets.page_of_rows(service.database, dataset.id, Paging(limit=FEW)).items,
        paging=wanted,
        models=trained,
        contests=contests(trained.items),
        earlier=data_options(trained.items, [column.name for column in dataset.columns]),
        jobs=[job for job in recent.items if job.state not in ("succeeded", "cancelled")],
        methods=methods(),
        default_method=DEFAULT_LEARNER.method,
        job_controls=controls_of(JobRequest),
        read_controls=controls_of(UploadOptions),
    )


@router.get("/jobs/{ref}")
async def job_page(service: ServiceParam, request: Request, ref: str) -> Response:
    job = await jobs.wait_for_job(service, ref, 0)
    if job.state == "succeeded" and job.model_id:
        return RedirectResponse(f"{root_of(request)}/models/{job.model_id}", 303)
    return render(request, "job.html", job=job)


@router.get("/models/{ref}")
def model_page(service: ServiceParam, request: Request, ref: str) -> Response:
    model = models.get_model(service.database, ref)
    return render(
        request,
        "model.html",
        model=model,
        dataset=datasets.get_dataset(service.database, model.dataset_id),
        why_not=lambda report: reports.REPORTS[report].why_not(model),
        why_no_onnx=export.why_not(model),
    )
