"""CSV that is safe to open in a spreadsheet: no cell starts a formula, and numbers stay numbers."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

Column = Sequence[Any] | NDArray[np.float64]

# Writing holds the interpreter's lock, so long lists go in slices, between which others can run.
ROWS_PER_SLICE = 2048

# Spreadsheets skip leading blanks, and some read the full-width signs as the plain ones.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Semicolons and tabs too, since a spreadsheet may be set to split on them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^$')


def to_csv(columns: Mapping[str, Column]) -> bytes:
    """A header, then a line for each row."""
    starts = range(0, max(map(len, columns.values()), default=0), ROWS_PER_SLICE)
    slices = (
        [part[start : start + ROWS_PER_SLICE] for part in columns.values()] for start in starts
    )
    return b"\r\n".join([b",".join(map(_cell, columns)), *map(_lines, slices), b""])


def _lines(columns: list[Column]) -> bytes:
    return b"\r\n".join(map(b",".join, zip(*map(_cells, columns), strict=True)))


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
