"""The way in: one object for one service."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Generic, Literal, Self, TypeVar

from .connection import DEFAULT_URL, Connection, Document, given, path
from .datasets import Dataset, discard, temporary, upload
from .errors import Refused
from .jobs import Job
from .models import Model
from .progress import is_watched
from .resources import Resource
from .sources import opened

Kind = TypeVar("Kind", bound=Resource)


class Listing(list[Kind], Generic[Kind]):
    """One page. `total` counts all of them."""

    total: int


class Client:
    """A table is a pandas or Polars frame, a file's path, an open file, or a list of rows.

    `url` and `api_key` default to ENSEMBLED_URL and ENSEMBLED_API_KEY. Answers come in the library
    of the frame that led to them, or else in `frames`. What is safe to repeat is retried for
    `retry_seconds`.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        frames: Literal["pandas", "polars"] | None = None,
        progress: bool | None = None,
        retry_seconds: float = 30,
    ) -> None:
        if frames not in (None, "pandas", "polars"):
            raise ValueError("`frames` must be 'pandas' or 'polars'.")
        self._library = frames
        self._connection = Connection(
            url or os.getenv("ENSEMBLED_URL") or DEFAULT_URL,
            api_key or os.getenv("ENSEMBLED_API_KEY") or os.getenv("ENSEMBLED_PREDICT_KEY"),
            is_watched() if progress is None else progress,
            retry_seconds,
        )

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.http.close()

    def upload(self, data: Any, name: str | None = None, **read: Any) -> Dataset:
        """Store a table. `read` are the service's read options, such as `decimal=","`."""
        with opened(data) as source:
            return upload(self._connection, source, self._library, {"name": name, **read})

    def upload_parts(self, tables: Iterable[Any], name: str | None = None, **read: Any) -> Dataset:
        """Store tables one after another as one dataset, which may be far larger than an upload."""
        whole = None
        for table in tables:
            if whole is None:
                whole = self.upload(table, name, **read)
                continue
            with temporary(whole), temporary(self.upload(table, **read)) as part:
                whole = whole.revise(append=part)
        if whole is None:
            raise ValueError("Give at least one table.")
        return whole

    def train(self, data: Any, target: str | None = None, **fields: Any) -> Model:
        """`submit`, and wait for the model. An interrupt cancels the job."""
        return self.submit(data, target, **fields).wait(cancel_on_interrupt=True)

    def submit(
        self,
        data: Any,
        target: str | None = None,
        *,
        test: Any = None,
        read: Document | None = None,
        **fields: Any,
    ) -> Job:
        """Start training on a table or a dataset. `fields` are those of a job, such as `learner`.

        `test` is a table to test on, in place of a holdout. If the job is refused, what was
        uploaded for it is deleted again.
        """
        request = given({"target": target, **fields})
        with ExitStack() as undo:
            for field, table in given({"dataset_id": data, "test_dataset_id": test}).items():
                if not isinstance(table, Dataset):
                    table = self._upload_for(request, table, read or {})
                    undo.callback(discard, table)
                request[field] = table
            job = self._connection.submit("/jobs", request)
            undo.pop_all()
        library = getattr(request.get("dataset_id"), "_library", self._library)
        return Job(self._connection, job, library)

    def dataset(self, ref: str) -> Dataset:
        """By id, or the newest of that name."""
        return self._one(Dataset, ref)

    def job(self, ref: str) -> Job:
        return self._one(Job, ref)

    def model(self, ref: str) -> Model:
        """The version that a name, `NAME@3`, `NAME@ALIAS` or an id means now."""
        try:
            return self._one(Model, ref)
        except Refused as refusal:
            if refusal.status != 403:
                raise
            # The predict key may not read a model, but may predict with it.
            return Model(self._connection, {"id": ref}, self._library)

    def datasets(self, **query: Any) -> Listing[Dataset]:
        return self._page(Dataset, query)

    def jobs(self, **query: Any) -> Listing[Job]:
        return self._page(Job, query)

    def models(self, **query: Any) -> Listing[Model]:
        return self._page(Model, query)

    def _upload_for(self, request: Document, data: Any, read: Document) -> Dataset:
        with opened(data) as source:
            features = [
                name for name in source.numbered_categories if name != request.get("target")
            ]
            # Classes that are numbers stay numbers, so that predictions come back as such.
            if features != source.numbered_categories:
                request.setdefault("task", "classification")
            name = source.name or request.get("name")
            source = replace(source, name=name, numbered_categories=features)
            return upload(self._connection, source, self._library, read)

    def _one(self, kind: type[Kind], ref: str) -> Kind:
        described = self._connection.get(path(kind.collection, ref))
        return kind(self._connection, described, self._library)

    def _page(self, kind: type[Kind], query: Document) -> Listing[Kind]:
        page = self._connection.get(path(kind.collection), query)
        listing = Listing(kind(self._connection, item, self._library) for item in page["items"])
        listing.total = page["total"]
        return listing
