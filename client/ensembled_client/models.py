"""Trained models: predicting, scoring, reports and aliases."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from .connection import Document, given, path
from .datasets import Dataset, stored, temporary
from .errors import warn
from .reports import as_rows, flattened
from .resources import Destination, Resource
from .sources import opened

PARQUET = "application/vnd.apache.parquet"

_LONGEST_PAGE, _CELLS_PER_PAGE = 100_000, 2_000_000


@dataclass(frozen=True)
class Chart:
    """A notebook shows it as a picture."""

    svg: str = field(repr=False)

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, to: str | os.PathLike[str]) -> None:
        Path(to).write_text(self.svg, encoding="utf-8")


class Model(Resource):
    """One version of a model. Every `options` is passed to the service as it is."""

    collection = "models"

    def __repr__(self) -> str:
        if "version" not in self.json:
            return f"<Model {self.id}>"
        return f"<Model {self.name}@{self.version}: {self.learner['method']}, {self.task}>"

    def predict(self, rows: Any, **options: Any) -> Any:
        """A frame with a line for each of `rows`, and with their index if they have one."""
        from . import frames

        table = frames.read_parquet(self.predict_as(PARQUET, rows, **options))
        return frames.answers_to(rows, table, _names(options.get("keep")), self._library)

    def predict_as(self, media_type: str, rows: Any, **options: Any) -> bytes:
        """The service's own reply, in `application/json`, `text/csv` or Parquet."""
        with opened(rows) as source:
            reply = self._connection.upload(
                self._path("predict"), source.file, options, media_type, repeatable=True
            )
        warn(json.loads(reply.headers.get("X-Warnings", "[]")))
        return reply.content

    def score(self, data: Any, *, read: Document | None = None, **options: Any) -> Dataset:
        """Predict a table of any size as a job, and give the dataset of its answers."""
        with self._about(data, read, options | {"keep": _names(options.get("keep"))}) as request:
            job = self._connection.submit(self._path("scorings"), request)
            scored = self._connection.follow(job, "Scoring")["result_dataset_id"]
        library = getattr(request.get("dataset_id"), "_library", None) or self._library
        described = self._connection.get(path("datasets", scored))
        warn(described["warnings"])
        return Dataset(self._connection, described, library)

    def report(self, name: str, data: Any = None, **options: Any) -> Any:
        """A report as a frame, on `data` if it is given. pandas has its other fields in `attrs`."""
        from . import frames

        rows, rest = as_rows(self.report_json(name, data, **options))
        library = frames.library_of(data) or self._library
        frame = frames.to_frame(frames.with_booleans(frames.from_rows(rows)), library)
        if frames.library_of(frame) == "pandas":
            frame.attrs = rest
        return frame

    def report_json(self, name: str, data: Any = None, **options: Any) -> Document:
        """A report as the service gives it. Without a `limit`, it has the items of every page."""
        with self._about(data, options.pop("read", None), options) as query:
            return self._every_page(name, query)

    def chart(self, name: str, data: Any = None, **options: Any) -> Chart:
        """The chart of what `report` gives."""
        with self._about(data, options.pop("read", None), options) as query:
            return Chart(self._connection.when_ready(self._path(f"{name}.svg"), query).text)

    def promote(self, alias: str = "production") -> Self:
        """Point an alias at this version. A bare name then means the one in `production`."""
        self.json = self._connection.call("PUT", self._path("aliases", alias)).json()
        return self

    def demote(self, alias: str = "production") -> Self:
        """Take an alias off this version."""
        self._connection.call("DELETE", self._path("aliases", alias))
        self.json = self._connection.get(self._path())
        return self

    def download(self, to: Destination) -> None:
        """Write the model as ONNX."""
        self._save("onnx", {}, to)

    def delete(self) -> None:
        self._connection.call("DELETE", self._path())

    def _every_page(self, name: str, query: Document) -> Document:
        report: Document = self._connection.when_ready(self._path(name), query).json()
        warn(report.get("warnings", []))
        items, start = report.get("items", []), int(query.get("offset", 0))
        is_part = "limit" not in query and 0 < len(items) < report.get("total", 0) - start
        if is_part and self._is_paged(name):
            limit = min(_CELLS_PER_PAGE // len(flattened(items[0])), _LONGEST_PAGE)
            for offset in range(start + len(items), report["total"], limit):
                page = query | {"offset": offset, "limit": limit}
                items += self._connection.when_ready(self._path(name), page).json()["items"]
        return report

    def _is_paged(self, name: str) -> bool:
        reports = self._connection.get(self._path("reports"))["items"]
        return any(report["name"] == name and "offset" in report["options"] for report in reports)

    @contextmanager
    def _about(self, data: Any, read: Document | None, options: Document) -> Iterator[Document]:
        """The options, with the table's `dataset_id`. What is uploaded for it is deleted."""
        if data is None or isinstance(data, Dataset):
            yield given({"dataset_id": data} | options)
            return
        with temporary(stored(self._connection, data, self._library, read)) as dataset:
            yield given(options | {"dataset_id": dataset})


def _names(columns: Any) -> list[str]:
    """One name or several, each once."""
    if columns is None:
        return []
    return [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))
