"""The cells of a JSON request's rows. Those that should be numbers are packed as they come, so that
no object is kept for a number."""

import math
import struct
import sys
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import countOf
from typing import Any

import msgspec
import numpy as np

from app.budget import claim
from app.ingest.formats.json_rows import JsonRows

OBJECT_BYTES, _NUMBER_BYTES = 80, 32
_MOST_SHARED = 100_000
_NUMBERS = list[float]


class RequestCells:
    def __init__(
        self, batches: Iterable[JsonRows], numeric: Sequence[str], others: Sequence[str]
    ) -> None:
        self._width, self._n_others, self._n_rows = len(numeric), len(others), 0
        self._others: list[Any] = []
        self._odd: dict[int, dict[int, Any]] = {}
        self.has_gaps = False
        packed = bytearray()
        strings: dict[str, str] = {}
        for batch in batches:
            numbers = self._numbers(batch.cells(numeric))
            packed += struct.pack(f"{len(numbers)}d", *numbers)
            more = batch.cells(others)
            self._others += _shared(more, strings) if self._n_rows else more
            self._n_rows += len(batch)
        self.block = np.ndarray((self._n_rows, self._width), np.float64, packed)
        """The `numeric` columns, with NaN for what is not a number."""

    def other(self, index: int) -> list[Any]:
        """One of the `others`, as it was sent."""
        return self._others[index :: self._n_others]

    def odd(self, index: int) -> list[Any] | None:
        """One of the `numeric` as it was sent, if it holds anything but numbers and nulls."""
        if (odd := self._odd.get(index)) is None:
            return None
        return [odd.get(row, number) for row, number in enumerate(self.block[:, index].tolist())]

    def _numbers(self, cells: Sequence[Any]) -> list[float]:
        try:
            return msgspec.convert(cells, _NUMBERS)
        except msgspec.ValidationError:
            self.has_gaps = True
        try:
            return msgspec.convert([math.nan if c is None else c for c in cells], _NUMBERS)
        except msgspec.ValidationError:
            claim(2 * OBJECT_BYTES * len(cells))
        for position, cell in enumerate(cells):
            if type(cell) is not float:
                row, column = divmod(position, self._width)
                self._odd.setdefault(column, {})[self._n_rows + row] = cell
        return [cell if type(cell) is float else math.nan for cell in cells]


def _shared(cells: Sequence[Any], strings: dict[str, str]) -> list[Any]:
    """Equal strings as one object, so that a cell of a long column of categories is a pointer."""
    if len(strings) > _MOST_SHARED:
        strings.clear()
    n_known = len(strings)
    shared = [strings.setdefault(cell, cell) if type(cell) is str else cell for cell in cells]
    n_strings = countOf(map(type, cells), str)
    new = islice(reversed(strings), len(strings) - n_known)
    claim(sum(map(sys.getsizeof, new)) + _NUMBER_BYTES * (len(cells) - n_strings))
    return shared
