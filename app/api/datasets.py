from functools import partial
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Depends, Query, Request, Response

from app.schemas import examples
from app.schemas.common import Paging
from app.schemas.datasets import (
    Dataset,
    DatasetPage,
    DeleteOptions,
    FileOptions,
    Revision,
    RowPage,
    UploadOptions,
)
from app.services import datasets, deletion, revisions
from app.services.context import Service
from app.services.downloads import CsvDownload, Download, ParquetDownload
from app.storage.folder import scratch
from app.web.answers import CSV, PARQUET, document_reply
from app.web.bodies import Body, json_document
from app.web.openapi import file_body, json_body, takes
from app.web.parameters import NO_QUERY, DatasetRef, ServiceParam
from app.web.problems import documented
from app.web.spool import reply_in_steps

UPLOAD_MEMORY_PER_BYTE = 6
USUAL_UPLOAD_MEMORY = 450 << 20
"""A larger table is worked on from disk."""

_DOWNLOADS: dict[str, tuple[str, type[Download]]] = {
    "csv": (CSV, CsvDownload),
    "parquet": (PARQUET, ParquetDownload),
}
_FILE = {"schema": {"type": "string", "format": "binary"}}
_REVISION = {"set": [{"row": 7, "column": "species", "value": "aster"}], "name": "plants-mended"}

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
    """Send CSV, TSV, Parquet, JSON, ARFF or a workbook (xlsx, xls, ods), gzipped, zipped or plain.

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


@router.get(
    "/{id}/file",
    response_class=Response,
    responses={200: {"content": {CSV: _FILE, PARQUET: _FILE}}, **documented(404)},
)
async def download_dataset(
    service: ServiceParam, ref: DatasetRef, options: Annotated[FileOptions, Query()]
) -> Response:
    """The table as it was understood. In CSV, text that would start a formula gets a `'` first."""
    media_type, kind = _DOWNLOADS[options.format]

    def begin() -> tuple[str, Download]:
        dataset = datasets.get_dataset(service.database, ref)
        return datasets.stem(dataset.name), kind(datasets.open_table(service.database, dataset.id))

    stem, download = await service.budget.run(begin)
    name = quote(f"{stem}.{options.format}", safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    steps = [partial(download.write, rows) for rows in download.stretches]
    return await reply_in_steps(service, steps, media_type, headers)


@router.post(
    "/{id}/revisions",
    status_code=201,
    dependencies=NO_QUERY,
    responses=documented(404, 413, 507),
    openapi_extra=takes(json_body(_REVISION, Revision)),
)
async def revise_dataset(
    service: ServiceParam,
    ref: DatasetRef,
    wanted: Annotated[Revision, Depends(json_document(Revision))],
    request: Request,
    response: Response,
) -> Dataset:
    """A new dataset with rows appended, cells set or rows dropped. This one stays as it is."""
    revise = partial(revisions.create_revision, service.database, service.settings, ref, wanted)
    dataset = await service.budget.run(revise)
    response.headers["Location"] = request.url_for("get_dataset", id=dataset.id).path
    return dataset


@router.delete("/{id}", status_code=204, response_class=Response, responses=documented(404, 409))
def delete_dataset(
    service: ServiceParam, ref: DatasetRef, options: Annotated[DeleteOptions, Query()]
) -> None:
    """Refused while a model or an unfinished job uses the dataset, unless they are to go too."""
    deletion.delete_dataset(service, ref, options.with_models)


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
