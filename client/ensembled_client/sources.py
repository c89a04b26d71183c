"""Whatever a caller gives as a table, as a file to send."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO


@dataclass(frozen=True)
class Source:
    file: BinaryIO
    name: str | None = None
    library: str | None = None
    """`pandas` or `polars`, if it was a frame. Answers come in the same."""
    numbered_categories: list[str] = field(default_factory=list)


@contextmanager
def opened(data: Any) -> Iterator[Source]:
    if isinstance(data, str | os.PathLike):
        with Path(data).open("rb") as file:
            yield Source(file, Path(data).name.encode(errors="replace").decode())
    elif isinstance(data, io.TextIOBase):
        raise TypeError("Open the file in binary mode, so that the service sees its encoding.")
    elif hasattr(type(data), "read"):
        yield Source(data)
    else:
        from . import frames  # Arrow is slow to load, and files do not need it.

        table = frames.to_arrow(data)
        library, categories = frames.library_of(data), frames.numbered_categories(table)
        yield Source(frames.to_parquet(table), None, library, categories)
