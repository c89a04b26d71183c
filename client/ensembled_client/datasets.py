"""Tables that the service stores."""

import io
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from .connection import Connection, given
from .errors import EnsembledError, warn
from .resources import Destination, Resource
from .sources import Source, opened

_log = logging.getLogger("ensembled_client")


class Dataset(Resource):
    """A stored table. It never changes: a revision is a new dataset."""

    collection = "datasets"

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r} of {self.n_rows:,} rows, id {self.id}>"

    def frame(self) -> Any:
        """The whole table, as it was understood."""
        from . import frames

        self.download(file := io.BytesIO(), "parquet")
        columns = self._connection.get(self._path())["columns"]
        categories, times = (
            [column["name"] for column in columns if column["type"] == kind]
            for kind in ("categorical", "datetime")
        )
        table = frames.with_zones(frames.read_parquet(file.getvalue(), categories), times)
        return frames.to_frame(frames.with_booleans(table), self._library)

    def download(self, to: Destination, format: str | None = None) -> None:
        """Write the table to a file: as Parquet if its name ends so, and else as CSV."""
        format = format or ("parquet" if str(to).lower().endswith(".parquet") else "csv")
        self._save("file", {"format": format}, to)

    def revise(self, *, append: Any = None, set: Any = None, **fields: Any) -> "Dataset":
        """A new dataset with a table appended, cells `set`, or the rows in `drop` left out.

        `set` is a list, or a frame, of `row`, `column` and `value`.
        """
        if append is not None and not isinstance(append, Dataset):
            with temporary(stored(self._connection, append, self._library)) as added:
                return self.revise(append=added, set=set, **fields)
        if set is not None and not isinstance(set, list):
            from . import frames

            set = frames.to_arrow(set).select(["row", "column", "value"]).to_pylist()
        body = given({"append": append, "set": set, **fields})
        revised = self._connection.call("POST", self._path("revisions"), body=body).json()
        warn(revised["warnings"])
        return Dataset(self._connection, revised, self._library)

    def delete(self, **options: Any) -> None:
        self._connection.call("DELETE", self._path(), options)


@contextmanager
def temporary(dataset: Dataset) -> Iterator[Dataset]:
    """A revision keeps the rows that it shares, so deleting what it was made from is safe."""
    try:
        yield dataset
    finally:
        discard(dataset)


def discard(dataset: Dataset) -> None:
    with suppress(EnsembledError):
        dataset.delete()


def stored(
    connection: Connection, data: Any, library: str | None, read: Mapping[str, Any] | None = None
) -> Dataset:
    """The dataset itself, or else a new one that holds `data`."""
    if isinstance(data, Dataset):
        return data
    with opened(data) as source:
        return upload(connection, source, library, read or {})


def upload(
    connection: Connection, source: Source, library: str | None, read: Mapping[str, Any]
) -> Dataset:
    asked = read.get("type") or []
    # Of two types for one column the later holds, so the caller's come last.
    types = [f"{name}:categorical" for name in source.numbered_categories]
    types += [asked] if isinstance(asked, str) else asked
    query = {"name": source.name, **given(read), "type": types}
    described = connection.upload("/datasets", source.file, query).json()
    dataset = Dataset(connection, described, source.library or library)
    shape = f"{dataset.n_rows:,} rows, {len(dataset.columns):,} columns"
    _log.info("Read %s: %s.", dataset.name, shape)
    warn(dataset.warnings)
    return dataset
