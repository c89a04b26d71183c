"""Features as small integers, which is all that a tree ever looks at.

Bin 0 holds the missing values. A number's bin is 1 plus the count of edges below it. A level's bin
is 1 plus its code, and a last bin takes the levels that training did not have.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import Self

import numpy as np

from core.arrays import Array, Bins, Floats, Ints
from core.data.table import Table
from core.model.stored import Stored
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, unsigned
from core.trees.bin_columns import BinColumns, empty_columns, extent, is_wide

MISSING = 0
MAX_LEVELS = 65_000
"""Rarer levels than the first so many share a bin."""

_BINNINGS_KEPT = 3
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

    def columns(self, table: Table, context: Context) -> BinColumns:
        """Like `fill`, but the table keeps them for the next call."""
        if (bins := self.kept(table)) is None:
            # Threads that ask at once must not each fill a copy.
            with table.derived((Binner, Lock), Lock):
                if (bins := self.kept(table)) is None:
                    self.keep(table, bins := self.fill(table, context))
        return bins

    def fill(self, table: Table, context: Context) -> BinColumns:
        """A table's bins. Of a stored table, each thread holds one stretch of floats at a time."""
        bins = empty_columns(self.n_bins, len(table))
        context.map(lambda rows: self._assign(table, rows, bins, rows[0]), table.stretches())
        return bins

    def block(self, table: Table, rows: tuple[int, int]) -> Bins:
        """(features, rows) at two bytes a cell: from the kept bins, or else binned now."""
        if (bins := self.kept(table)) is not None:
            return bins.block(*rows)
        n_rows = rows[1] - rows[0]
        block = np.empty((len(self.n_levels), n_rows), np.uint16)
        wide = BinColumns(block.reshape(-1).view(np.uint8), self._wide_offsets, n_rows, n_rows)
        self._assign(table, rows, wide, 0)
        return block

    def kept(self, table: Table) -> BinColumns | None:
        return _kept_bins(table).get(self._digest)

    def keep(self, table: Table, bins: BinColumns) -> None:
        kept = _kept_bins(table)
        kept[self._digest] = bins
        # The first are those that the members share.
        for oldest in list(kept)[1:-_BINNINGS_KEPT]:
            kept.pop(oldest, None)

    @cached_property
    def _wide_offsets(self) -> Ints:
        return 2 * np.arange(len(self.n_levels) + 1)

    def _assign(self, table: Table, rows: tuple[int, int], bins: BinColumns, to: int) -> None:
        """Bin a stretch of the table's rows into those of `bins` from `to` on."""
        if (width := table.n_features) != len(self.n_levels):
            raise ValueError(f"the trees read {len(self.n_levels)} features, not {width}")
        if table.stored is None and table.values.flags.forc:
            values = table.values
        else:
            values = np.asfortranarray(table.take(slice(*rows)).values)
            rows = 0, len(values)
        by_column = values.flags.f_contiguous
        cells = values.ravel("F" if by_column else "C")
        strides = (1, len(values)) if by_column else (width, 1)
        arrays = self.edges, self.starts, self.n_levels
        _assign_rows(cells, strides, rows, arrays, bins, to - rows[0])


def _kept_bins(table: Table) -> dict[bytes, BinColumns]:
    return table.derived(Binner, dict)


@kernel
def _assign_rows(
    cells: Floats,
    strides: tuple[int, int],
    rows: tuple[int, int],
    binner: tuple[Floats, Ints, Ints],
    bins: BinColumns,
    shift: int,
) -> None:
    """Bin some rows of flat cells. A row's place in `bins` is its own plus `shift`."""
    (row_stride, feature_stride), (start, stop), (edges, starts, n_levels) = strides, rows, binner
    values, places = np.empty(64), np.empty(64, np.uint32)
    # Cells that lie by column are read a column at a time, and others 64 rows at a time.
    span = max(stop - start, 1) if row_stride == 1 else 64
    for top in range(start, stop, span):
        for feature in range(len(n_levels)):
            column = bins.cells[extent(bins, feature)]
            for first in range(top, min(top + span, stop), 64):
                n, origin = min(64, stop - first), first * row_stride + feature * feature_stride
                for i in range(n):
                    values[i] = cells[unsigned(origin + i * row_stride)]
                if n_levels[feature]:
                    for i in range(n):
                        known = 0 <= values[i] < n_levels[feature]
                        places[i] = values[i] if known else n_levels[feature]
                else:
                    _count_below(edges[starts[feature] : starts[feature + 1]], values, n, places)
                if is_wide(bins, feature):
                    wide = column.view(np.uint16)[first + shift :]
                    for i in range(n):
                        wide[i] = (places[i] + 1) * (values[i] == values[i])
                else:
                    narrow = column[first + shift :]
                    for i in range(n):
                        narrow[i] = (places[i] + 1) * (values[i] == values[i])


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
