"""Storing and reading datasets."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from app.errors import Invalid, NotFound
from app.ingest import ReadLimits, ReadOptions, StoredTable, ingest, read_rows
from app.ingest.stored import stream_rows
from app.schemas.common import Paging
from app.schemas.datasets import (
    MAX_LISTED_COLUMNS,
    MAX_NAME,
    Dataset,
    DatasetPage,
    ListedDataset,
    RowPage,
)
from app.services.contents import Content, Store, stored_parts, storing, table_of
from app.services.paging import read_page
from app.settings import Settings
from app.storage.columns import new_id
from app.storage.database import Database
from app.storage.tables import datasets

MAX_CELLS_PER_PAGE = 20_000_000
MAX_LISTED_WARNINGS = 10
_IDENTITY = ("id", "name", "size_bytes", "created_at", "parent_id")


def create_dataset(
    database: Database, settings: Settings, source: Path, name: str | None, options: ReadOptions
) -> Dataset:
    """Read and store a file. It must lie in a scratch folder, since work files go beside it."""
    limits = upload_limits(settings)
    with storing(database) as store:
        content = store.write(lambda file: ingest(source, file, options, limits, source.parent))
        return publish(database, NewDataset.of(store, content, name))


def upload_limits(settings: Settings) -> ReadLimits:
    return ReadLimits(settings.max_upload_bytes, settings.max_columns, settings.threads)


@dataclass(frozen=True)
class NewDataset:
    """Its content is stored, and it is a dataset once it is inserted."""

    row: dict[str, Any]
    content: Content

    @classmethod
    def of(cls, store: Store, content: Content, name: str | None, **columns: Any) -> Self:
        profile = content.profile.model_dump(mode="json")
        row = {
            "id": new_id(),
            "name": _plain_name(name or ""),
            "n_rows": profile["n_rows"],
            "size_bytes": sum(part.size_bytes for part in content.parts),
            "blob_id": content.parts[0].blob_id,
            "profile": profile,
            "summary": _summary(profile),
        }
        return cls(row | columns, store.with_stored_sketch(content))

    def insert(self, connection: sa.Connection) -> Dataset:
        inserting = sa.insert(datasets).values(self.row).returning(datasets)
        inserted = connection.execute(inserting).one()
        self.content.insert(connection, inserted.id)
        return Dataset(**inserted.profile, **_identity(inserted))


def publish(database: Database, dataset: NewDataset) -> Dataset:
    with database.write() as connection:
        return dataset.insert(connection)


def list_datasets(database: Database, paging: Paging) -> DatasetPage:
    query = sa.select(*(datasets.c[name] for name in _IDENTITY), datasets.c.summary)
    with database.read() as connection:
        rows, total = read_page(connection, query.order_by(datasets.c.id.desc()), paging)
    items = [ListedDataset(**row.summary, **_identity(row)) for row in rows]
    return DatasetPage(items=items, total=total)


def get_dataset(database: Database, ref: str) -> Dataset:
    with database.read() as connection:
        row = find_dataset(connection, ref)
    return Dataset(**row.profile, **_identity(row))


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
    for items in stream_rows(open_table(database, dataset.id), rows):
        yield {"items": items}


def dataset_rows(database: Database, dataset_id: str, rows: Sequence[int]) -> list[dict[str, Any]]:
    with database.read() as connection:
        dataset = find_dataset(connection, dataset_id)
    _check_page(len(rows), dataset)
    return read_rows(open_table(database, dataset.id), rows)


def open_table(database: Database, dataset_id: str) -> StoredTable:
    """Only what is then read of it is fetched."""
    with database.read() as connection:
        parts = stored_parts(connection, find_dataset(connection, dataset_id))
    return table_of(database, parts)


def find_dataset(connection: sa.Connection, ref: str) -> sa.Row[Any]:
    """The dataset with this id, or else the newest with this name."""
    for column in (datasets.c.id, datasets.c.name):
        query = sa.select(datasets).where(column == ref).order_by(datasets.c.id.desc()).limit(1)
        if row := connection.execute(query).first():
            return row
    raise NotFound(f"There is no dataset {ref[:MAX_NAME]!r}. GET /api/v1/datasets lists them.")


def stem(name: str) -> str:
    """A dataset's name without the endings of its file."""
    return re.sub(r"(\.[A-Za-z]\w{1,6})?(\.gz|\.zip)?$", "", name, count=1)


def _check_page(n_rows: int, dataset: sa.Row[Any]) -> None:
    most = MAX_CELLS_PER_PAGE // len(dataset.profile["columns"])
    if n_rows > most:
        raise Invalid(
            f"A page holds at most {MAX_CELLS_PER_PAGE:,} values. "
            f"For a table this wide, set 'limit' to {most:,} or less."
        )


def _plain_name(name: str) -> str:
    """Without the folders that some browsers send, or characters that would upset a terminal."""
    last_part = re.split(r"[/\\]", name)[-1]
    return "".join(filter(str.isprintable, last_part)).strip()[:MAX_NAME] or "dataset"


def _summary(profile: dict[str, Any]) -> dict[str, Any]:
    """What a list shows of a profile, which is no more for a wide table than for a narrow one."""
    summary = profile | {"n_columns": len(profile["columns"])}
    if summary["n_columns"] > MAX_LISTED_COLUMNS:
        summary |= {"columns": None, "warnings": profile["warnings"][:MAX_LISTED_WARNINGS]}
    return summary


def _identity(row: sa.Row[Any]) -> dict[str, Any]:
    return {name: getattr(row, name) for name in _IDENTITY}
