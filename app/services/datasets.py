"""Storing, reading and deleting datasets."""

import re
from collections.abc import Iterator, Sequence
from io import BufferedReader
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from app.errors import Conflict, Invalid, NotFound
from app.ingest import ReadLimits, ReadOptions, ingest, read_rows
from app.ingest.stored import stream_rows
from app.schemas.common import Paging
from app.schemas.datasets import MAX_NAME, Dataset, DatasetPage, RowPage
from app.services.paging import read_page
from app.settings import Settings
from app.storage import blobs
from app.storage.columns import new_id
from app.storage.database import Database
from app.storage.tables import datasets, holds, models

MAX_CELLS_PER_PAGE = 20_000_000
MAX_USERS_NAMED = 5


def create_dataset(
    database: Database, settings: Settings, source: Path, name: str | None, options: ReadOptions
) -> Dataset:
    """Read and store a file. It must lie in a scratch folder, since work files go beside it."""
    limits = ReadLimits(settings.max_upload_bytes, settings.max_columns, settings.threads)
    insert = sa.insert(datasets).values(store_table(database, source, name, options, limits))
    with database.write() as connection:
        return _described(connection.execute(insert.returning(datasets)).one())


def store_table(
    database: Database, source: Path, name: str | None, options: ReadOptions, limits: ReadLimits
) -> dict[str, Any]:
    """Store a file's table, and give the row that makes it a dataset once it is inserted."""
    with blobs.writing(database) as table:
        profile = ingest(source, table, options, limits, source.parent)
    return {
        "id": new_id(),
        "name": _plain_name(name or ""),
        "n_rows": profile.n_rows,
        "size_bytes": table.size,
        "blob_id": table.blob_id,
        "profile": profile.model_dump(mode="json"),
    }


def list_datasets(database: Database, paging: Paging) -> DatasetPage:
    query = sa.select(datasets).order_by(datasets.c.id.desc())
    with database.read() as connection:
        rows, total = read_page(connection, query, paging)
    return DatasetPage(items=[_described(row) for row in rows], total=total)


def get_dataset(database: Database, ref: str) -> Dataset:
    with database.read() as connection:
        return _described(find_dataset(connection, ref))


def page_of_rows(database: Database, ref: str, paging: Paging) -> RowPage:
    head, *parts = page_in_parts(database, ref, paging)
    items = [row for part in parts for row in part["items"]]
    return RowPage.model_construct(items=items, total=head["total"])


def page_in_parts(database: Database, ref: str, paging: Paging) -> Iterator[dict[str, Any]]:
    """A `RowPage` in parts, each with the next few items."""
    with database.read() as connection:
        dataset = find_dataset(connection, ref)
    rows = range(dataset.n_rows)[paging.offset : paging.offset + paging.limit]
    _check_page(len(rows), dataset)
    yield {"items": [], "total": dataset.n_rows}
    for items in stream_rows(open_table(database, dataset), rows):
        yield {"items": items}


def dataset_rows(database: Database, dataset_id: str, rows: Sequence[int]) -> list[dict[str, Any]]:
    with database.read() as connection:
        dataset = find_dataset(connection, dataset_id)
    _check_page(len(rows), dataset)
    return read_rows(open_table(database, dataset), rows)


def open_table(database: Database, dataset: sa.Row[Any]) -> BufferedReader:
    """The dataset's Parquet, of which only what is read is fetched."""
    return BufferedReader(blobs.Reader(database, dataset.blob_id, dataset.size_bytes))


def read_table(database: Database, dataset_id: str) -> memoryview:
    """The dataset's Parquet."""
    with database.read() as connection:
        blob_id = find_dataset(connection, dataset_id).blob_id
    return blobs.read(database, blob_id)


def delete_dataset(database: Database, ref: str) -> None:
    try:
        with database.write() as connection:
            dataset = find_dataset(connection, ref)
            namesakes = sa.exists().where(datasets.c.name == ref, datasets.c.id != dataset.id)
            if ref != dataset.id and connection.scalar(sa.select(namesakes)):
                raise Conflict(f"Several datasets are named {ref!r}. Delete one by its id.")
            connection.execute(sa.delete(datasets).where(datasets.c.id == dataset.id))
    except sa.exc.IntegrityError:
        raise Conflict(
            f"Dataset {dataset.name!r} is in use by {_users(database, dataset.id)}. "
            "Delete its models and cancel its jobs first."
        ) from None
    blobs.discard(database, dataset.blob_id)


def find_dataset(connection: sa.Connection, ref: str) -> sa.Row[Any]:
    """The dataset with this id, or else the newest with this name."""
    for column in (datasets.c.id, datasets.c.name):
        query = sa.select(datasets).where(column == ref).order_by(datasets.c.id.desc()).limit(1)
        if row := connection.execute(query).first():
            return row
    raise NotFound(f"There is no dataset {ref[:MAX_NAME]!r}. GET /api/v1/datasets lists them.")


def _check_page(n_rows: int, dataset: sa.Row[Any]) -> None:
    most = MAX_CELLS_PER_PAGE // len(dataset.profile["columns"])
    if n_rows > most:
        raise Invalid(
            f"A page holds at most {MAX_CELLS_PER_PAGE:,} values. "
            f"For a table this wide, set 'limit' to {most:,} or less."
        )


def _users(database: Database, dataset_id: str) -> str:
    uses = (models.c.dataset_id == dataset_id) | (models.c.test_dataset_id == dataset_id)
    trained = sa.select(models.c.name, models.c.version).where(uses)
    holding = sa.select(holds.c.job_id).where(holds.c.dataset_id == dataset_id)
    with database.read() as connection:
        users = [f"model {name}@{version}" for name, version in connection.execute(trained)]
        users += [f"job {job_id}" for job_id in connection.scalars(holding)]
    if len(users) > MAX_USERS_NAMED:
        users[MAX_USERS_NAMED:] = [f"and {len(users) - MAX_USERS_NAMED} more"]
    return ", ".join(users) or "a job"


def _plain_name(name: str) -> str:
    """Without the folders that some browsers send, or characters that would upset a terminal."""
    last_part = re.split(r"[/\\]", name)[-1]
    return "".join(filter(str.isprintable, last_part)).strip()[:MAX_NAME] or "dataset"


def _described(row: sa.Row[Any]) -> Dataset:
    return Dataset(
        **row.profile,
        id=row.id,
        name=row.name,
        size_bytes=row.size_bytes,
        created_at=row.created_at,
    )
