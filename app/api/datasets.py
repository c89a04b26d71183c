from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from app.schemas import examples
from app.schemas.common import Paging
from app.schemas.datasets import Dataset, DatasetPage, RowPage, UploadOptions
from app.services import datasets
from app.services.context import Service
from app.storage.folder import scratch
from app.web.answers import document_reply
from app.web.bodies import Body
from app.web.openapi import file_body, takes
from app.web.parameters import DELETION, DatasetRef, ServiceParam
from app.web.problems import documented

UPLOAD_MEMORY_PER_BYTE = 6
USUAL_UPLOAD_MEMORY = 450 << 20
"""A larger table is worked on from disk."""

router = APIRouter(prefix="/datasets", tags=["datasets"])


@router.post(
    "",
    status_code=201,
    responses=documented(413, 507),
    openapi_extra=takes(file_body(examples.TABLE)),
)
async def upload_dataset(
    service: ServiceParam,
    options: Annotated[UploadOptions, Query()],
    request: Request,
    response: Response,
) -> Dataset:
    """Send CSV, TSV, Parquet, JSON records, JSON Lines or xlsx; the text ones may be gzipped.

    The format, dialect and column types are found from the content. The options override them.
    To try a file of your own on this page, choose `multipart/form-data` below and clear `name`.
    """
    dataset = await receive_dataset(service, request, options)
    response.headers["Location"] = request.url_for("get_dataset", id=dataset.id).path
    return dataset


@router.get("")
def list_datasets(service: ServiceParam, paging: Annotated[Paging, Query()]) -> DatasetPage:
    """The datasets, newest first."""
    return datasets.list_datasets(service.database, paging)


@router.get("/{id}", responses=documented(404))
def get_dataset(service: ServiceParam, ref: DatasetRef) -> Dataset:
    """A dataset's columns, and how its file was read."""
    return datasets.get_dataset(service.database, ref)


@router.get("/{id}/rows", response_model=RowPage, responses=documented(404))
async def list_rows(
    service: ServiceParam, ref: DatasetRef, paging: Annotated[Paging, Query()]
) -> Response:
    """The rows, as they were understood."""
    return await service.budget.run(
        lambda: document_reply(service, datasets.page_in_parts(service.database, ref, paging))
    )


@router.delete("/{id}", responses=documented(404, 409), **DELETION)
def delete_dataset(service: ServiceParam, ref: DatasetRef) -> None:
    """Refused while a model or an unfinished job uses the dataset."""
    datasets.delete_dataset(service.database, ref)


async def receive_dataset(service: Service, request: Request, options: UploadOptions) -> Dataset:
    remedy = "Send a smaller file, or raise ENSEMBLED_MAX_UPLOAD_BYTES"
    body = Body(request, service.settings.max_upload_bytes, remedy)
    with scratch(service.settings) as folder:
        source = folder / "upload"
        await body.save(source)
        name = options.name or body.filename
        estimate = min(UPLOAD_MEMORY_PER_BYTE * source.stat().st_size, USUAL_UPLOAD_MEMORY)
        arguments = service.database, service.settings, source, name, options
        return await service.budget.run(partial(datasets.create_dataset, *arguments), estimate)
