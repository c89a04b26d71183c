"""What a dataset consists of: Parquet parts, which datasets share, a profile and a sketch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import RawIOBase
from typing import Any, NamedTuple, Self

import sqlalchemy as sa

from app.budget import claim
from app.errors import NotFound
from app.ingest import Profile, StoredTable
from app.ingest.appending import appended_profile, join_sketches
from app.ingest.sketch import Sketch
from app.ingest.writing import Written
from app.storage import blobs
from app.storage.database import Database
from app.storage.tables import datasets, later_parts, sketches


class StoredPart(NamedTuple):
    blob_id: str
    size_bytes: int


@dataclass(frozen=True)
class Content:
    parts: list[StoredPart]
    profile: Profile
    sketch: Sketch | None = None
    """If it is at hand."""
    sketch_id: str | None = None
    """If it is stored. Small tables, and those of release 0.1, have none."""

    @classmethod
    def of(cls, connection: sa.Connection, dataset: sa.Row[Any]) -> Self:
        parts, profile = stored_parts(connection, dataset), Profile(**dataset.profile)
        return cls(parts, profile, sketch_id=connection.scalar(_sketch_id(dataset)))

    def insert(self, connection: sa.Connection, dataset_id: str) -> None:
        """All that the dataset's own row does not hold."""
        rows = [
            {"dataset_id": dataset_id, "position": position, **part._asdict()}
            for position, part in enumerate(self.parts)
        ]
        if rows[1:]:
            connection.execute(sa.insert(later_parts), rows[1:])
        if self.sketch_id:
            row = {"dataset_id": dataset_id, "blob_id": self.sketch_id}
            connection.execute(sa.insert(sketches), row)


class Store:
    """Makes the content of a new dataset."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.blob_ids: list[str] = []

    def write(self, write: Callable[[RawIOBase], Written]) -> Content:
        """One new part."""
        with blobs.writing(self._database) as file:
            profile, sketch = write(file)
        if self.blob_ids:
            blobs.touch(self._database, self.blob_ids)
        self.blob_ids.append(file.blob_id)
        return Content([StoredPart(file.blob_id, file.size)], profile, sketch or None)

    def joined(self, own: Content, added: Content) -> Content:
        """Nothing is copied, so `added` must have the columns of `own`: see `can_follow`."""
        columns = own.profile.columns
        shape = own.profile.n_rows + added.profile.n_rows, len(columns)
        sketch = Sketch(*shape)
        claim(2 * sketch.memory)
        join_sketches(sketch, [self._sketch(each, shape) for each in (own, added)], columns)
        profile = appended_profile(own.profile, added.profile, sketch)
        return Content(own.parts + added.parts, profile, sketch)

    def with_stored_sketch(self, content: Content) -> Content:
        if not (content.sketch and content.sketch.is_worth_storing):
            return content
        self.blob_ids.append(blobs.write(self._database, content.sketch.to_bytes()))
        return replace(content, sketch=None, sketch_id=self.blob_ids[-1])

    def _sketch(self, content: Content, whole_shape: tuple[int, int]) -> Sketch:
        if content.sketch:
            return content.sketch
        sketch = Sketch(*whole_shape)
        if content.sketch_id:
            sketch.add_bytes(blobs.read(self._database, content.sketch_id))
        else:
            table = table_of(self._database, content.parts)
            claim(table.group_memory())
            for group in table.groups():
                sketch.add(group)
        return sketch


@contextmanager
def storing(database: Database) -> Iterator[Store]:
    """If the block fails, what it has stored is freed."""
    store = Store(database)
    try:
        yield store
    except BaseException:
        for blob_id in store.blob_ids:
            blobs.discard(database, blob_id)
        raise


def table_of(database: Database, parts: list[StoredPart]) -> StoredTable:
    fetcher = blobs.Fetcher(database)
    return StoredTable([partial(fetcher.open, *part) for part in parts])


def stored_parts(connection: sa.Connection, dataset: sa.Row[Any]) -> list[StoredPart]:
    query = sa.select(*later_parts.c["blob_id", "size_bytes"]).filter_by(dataset_id=dataset.id)
    later = [StoredPart(*row) for row in connection.execute(query.order_by("position"))]
    # Had it been deleted since its row was read, it would now seem to have one part.
    if not connection.scalar(sa.select(sa.exists().where(datasets.c.id == dataset.id))):
        raise NotFound("This dataset has just been deleted.")
    rest = sum(part.size_bytes for part in later)
    return [StoredPart(dataset.blob_id, dataset.size_bytes - rest), *later]


def blobs_of(connection: sa.Connection, dataset: sa.Row[Any]) -> list[str]:
    """The newest first, since SQLite's file shrinks from its end."""
    parts = [part.blob_id for part in stored_parts(connection, dataset)]
    return sorted({*parts, *connection.scalars(_sketch_id(dataset))}, reverse=True)


def _sketch_id(dataset: sa.Row[Any]) -> sa.Select[Any]:
    return sa.select(sketches.c.blob_id).filter_by(dataset_id=dataset.id)
