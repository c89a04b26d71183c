"""Features as small integers, which is all that a tree ever looks at.

Bin 0 holds the missing values. A number's bin is 1 plus the count of edges below it. A level's bin
is 1 plus its code, and a last bin takes the levels that training did not have.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Bins, Floats, Ints
from core.data.table import Table
from core.model.stored import Stored
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, unsigned

MISSING = 0
MAX_LEVELS = 65_000
"""Rarer levels than the first so many share a bin."""

_CELLS_PER_TASK = 1 << 17
_BINNINGS_KEPT = 4
"""Members with edges of their own must not each leave a copy of a table's bins."""


@dataclass(frozen=True, eq=False)
class Binner(Stored, tag="binner"):
    edges: Floats
    """Every numeric feature's edges, end to end."""
    starts: Ints
    """Where each feature's edges begin, and where the last one's end."""
    n_levels: Ints
    """0 for a numeric feature."""

    @classmethod
    def of(cls, edges: Sequence[Floats], n_levels: Ints) -> Self:
        return cls(np.concatenate(edges), np.cumsum([0, *map(len, edges)]), n_levels)

    @classmethod
    def union(cls, binners: Sequence[Self]) -> Self:
        by_feature = zip(*(binner.edges_by_feature() for binner in binners), strict=True)
        return cls.of([np.unique(np.concatenate(e)) for e in by_feature], binners[0].n_levels)

    def edges_by_feature(self) -> list[Floats]:
        return np.split(self.edges, self.starts[1:-1])

    @cached_property
    def n_bins(self) -> Ints:
        counts: Ints = np.diff(self.starts) + self.n_levels + 2
        return counts

    @cached_property
    def most_levels(self) -> int:
        return int(self.n_levels.max(initial=0))

    @cached_property
    def _digest(self) -> bytes:
        parts = (self.edges, self.starts, self.n_levels)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()

    def identity(self) -> object:
        return self._digest

    def bins(self, table: Table, context: Context) -> Bins:
        """(features, rows). The table keeps them for the next call."""
        if (bins := _kept_bins(table).get(self._digest)) is None:
            self.keep(table, bins := self._assign(table.values, context))
        return bins

    def keep(self, table: Table, bins: Bins) -> None:
        kept = _kept_bins(table)
        kept[self._digest] = bins
        for oldest in list(kept)[:-_BINNINGS_KEPT]:
            kept.pop(oldest, None)

    def _assign(self, values: Floats, context: Context) -> Bins:
        n_rows, n_features = values.shape
        if n_features != len(self.n_levels):
            raise ValueError(f"the trees read {len(self.n_levels)} features, not {n_features}")
        bins = np.empty((n_features, n_rows), np.uint16)
        by_column = values.flags.f_contiguous
        cells = values.ravel("F" if by_column else "C")
        down, across = (1, n_rows) if by_column else (n_features, 1)

        def assign(rows: tuple[int, int]) -> None:
            _assign_rows(cells, down, across, self.edges, self.starts, self.n_levels, *rows, bins)

        context.map_blocks(assign, n_rows, max(64, _CELLS_PER_TASK // n_features))
        return bins


def _kept_bins(table: Table) -> dict[bytes, Bins]:
    return table.derived(Binner, dict)


def bin_column(column: Floats, edges: Floats, n_levels: int, bins: Bins) -> None:
    """Fill in one feature's bins."""
    starts, levels = np.array([0, len(edges)]), np.array([n_levels])
    _assign_rows(column, 1, 0, edges, starts, levels, 0, len(column), bins[None])


@kernel
def _assign_rows(
    cells: Floats,
    row_stride: int,
    feature_stride: int,
    edges: Floats,
    starts: Ints,
    n_levels: Ints,
    start: int,
    stop: int,
    bins: Bins,
) -> None:
    values, places = np.empty(64), np.empty(64, np.uint32)
    for first in range(start, stop, 64):
        n = min(64, stop - first)
        for feature in range(len(n_levels)):
            origin = first * row_stride + feature * feature_stride
            for i in range(n):
                values[i] = cells[unsigned(origin + i * row_stride)]
            if n_levels[feature]:
                for i in range(n):
                    known = 0 <= values[i] < n_levels[feature]
                    places[i] = values[i] if known else n_levels[feature]
            else:
                _count_below(edges[starts[feature] : starts[feature + 1]], values, n, places)
            for i in range(n):
                bins[feature, unsigned(first + i)] = (places[i] + 1) * (values[i] == values[i])


@inline
def _count_below(edges: Floats, values: Floats, n: int, places: Array) -> None:
    """Binary searches without branches, in step, so that their loads overlap."""
    for i in range(n):
        places[i] = 0
    span = len(edges)
    while span > 0:
        half = (span + 1) // 2
        for i in range(n):
            places[i] += half * (edges[unsigned(places[i] + half - 1)] < values[i])
        span -= half
