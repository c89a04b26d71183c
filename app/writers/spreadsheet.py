"""Columns as CSV, a slice of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.writers.cells import csv_cell, csv_line
from app.writers.json import ROWS_PER_SLICE, dumps

Column = Sequence[Any] | NDArray[np.float64]


def csv_header(names: Iterable[str]) -> bytes:
    return csv_line(names)


def csv_lines(columns: Mapping[str, Column]) -> Iterator[bytes]:
    for start in range(0, max(map(len, columns.values()), default=0), ROWS_PER_SLICE):
        cells = (_cells(column[start : start + ROWS_PER_SLICE]) for column in columns.values())
        yield b"\r\n".join(map(b",".join, zip(*cells, strict=True))) + b"\r\n"


def as_cells(values: Iterable[Any]) -> list[str]:
    """Lists or objects as JSON, one to a cell."""
    return [dumps(value).decode() for value in values]


def _cells(column: Column) -> list[bytes]:
    if not isinstance(column, np.ndarray):
        return list(map(cache(csv_cell), column))
    numbers = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
    return numbers[1:-1].replace(b"null", b"").split(b",")
