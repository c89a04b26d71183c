"""What datasets, jobs and models share."""

import os
from pathlib import Path
from typing import Any, BinaryIO, ClassVar, TypeAlias

from .connection import Connection, Document, path

Destination: TypeAlias = str | os.PathLike[str] | BinaryIO


class Resource:
    """`json` is the service's description of it. Each of its fields is also an attribute."""

    collection: ClassVar[str]

    def __init__(self, connection: Connection, json: Document, library: str | None = None) -> None:
        self.json = json
        self._connection = connection
        self._library = library

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["json"][name]
        except KeyError:
            raise AttributeError(f"This {type(self).__name__} has no field {name!r}.") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.json]

    def _path(self, *parts: str) -> str:
        return path(self.collection, self.id, *parts)

    def _save(self, part: str, query: Document, to: Destination) -> None:
        if not isinstance(to, str | os.PathLike):
            self._connection.download(self._path(part), query, to)
            return
        # A download that fails must not replace a good file, or pass for a whole one.
        partial = Path(f"{os.fspath(to)}.part")
        try:
            with partial.open("wb") as file:
                self._connection.download(self._path(part), query, file)
            partial.replace(to)
        finally:
            partial.unlink(missing_ok=True)
