"""CSV that is safe to open in a spreadsheet: no cell starts a formula, and numbers stay numbers."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.writers.json import ROWS_PER_SLICE, dumps

Column = Sequence[Any] | NDArray[np.float64]

# Spreadsheets skip leading blanks, and some read the full-width signs as the plain ones.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Semicolons and tabs too, since a spreadsheet may be set to split on them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^$')


def to_csv(columns: Mapping[str, Column]) -> bytes:
    """A header, then a line for each row."""
    return b"".join([csv_header(columns), *csv_lines(columns)])


def csv_header(names: Iterable[str]) -> bytes:
    return b",".join(map(_cell, names)) + b"\r\n"


def csv_lines(columns: Mapping[str, Column]) -> Iterator[bytes]:
    for start in range(0, max(map(len, columns.values()), default=0), ROWS_PER_SLICE):
        cells = (_cells(column[start : start + ROWS_PER_SLICE]) for column in columns.values())
        yield b"\r\n".join(map(b",".join, zip(*cells, strict=True))) + b"\r\n"


def as_cells(values: Iterable[Any]) -> list[str]:
    """Lists or objects as JSON, one to a cell."""
    return [dumps(value).decode() for value in values]


def _cells(column: Column) -> list[bytes]:
    if not isinstance(column, np.ndarray):
        return list(map(cache(_cell), column))
    numbers = orjson.dumps(np.ascontiguousarray(column), option=orjson.OPT_SERIALIZE_NUMPY)
    return numbers[1:-1].replace(b"null", b"").split(b",")


def _cell(value: object) -> bytes:
    if value is None:
        return b""
    text = str(value)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()
