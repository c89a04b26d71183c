"""Features as small integers, which is all that a tree ever looks at.

Bin 0 holds the missing values. A number's bin is 1 plus the count of edges below it. A level's bin
is 1 plus its code, and a last bin takes the levels that training did not have.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Array, Bins, Floats, Ints
from core.data.table import Sample, Table
from core.model.stored import Stored
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, unsigned
from core.trees.edges import choose_edges, hidden_steps

MISSING = 0
MAX_LEVELS = 65_000
"""Rarer levels than the first so many share a bin."""

_CELLS_PER_TASK = 1 << 17
_ROWS_WORTH_THREADS = 3000


@dataclass(frozen=True, eq=False)
class Binner(Stored, tag="binner"):
    edges: Floats
    """Every numeric feature's edges, end to end."""
    starts: Ints
    """Where each feature's edges begin, and where the last one's end."""
    n_levels: Ints
    """0 for a numeric feature."""

    @cached_property
    def n_bins(self) -> Ints:
        counts: Ints = np.diff(self.starts) + self.n_levels + 2
        return counts

    @cached_property
    def has_levels(self) -> bool:
        return bool(self.n_levels.any())

    @cached_property
    def _digest(self) -> bytes:
        parts = (self.edges, self.starts, self.n_levels)
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).digest()

    def identity(self) -> object:
        return self._digest

    def bins(self, table: Table, context: Context) -> Bins:
        """(features, rows), computed once for each table."""
        return table.derived(self._digest, lambda: self._assign(table.values, context))

    def _assign(self, values: Floats, context: Context) -> Bins:
        n_rows, n_features = values.shape
        bins = np.empty((n_features, n_rows), np.uint16)
        by_column = values.flags.f_contiguous
        cells = values.ravel("F" if by_column else "C")
        down, across = (1, n_rows) if by_column else (n_features, 1)

        def assign(rows: tuple[int, int]) -> None:
            _assign_rows(cells, down, across, self.edges, self.starts, self.n_levels, *rows, bins)

        context.map_blocks(assign, n_rows, max(64, _CELLS_PER_TASK // n_features))
        return bins


def binned(sample: Sample, max_bins: int, context: Context) -> tuple[Binner, Bins]:
    """The bins of a training table, chosen once however many trees ask."""
    return sample.table.derived((Binner, max_bins), lambda: _fit(sample, max_bins, context))


def _fit(sample: Sample, max_bins: int, context: Context) -> tuple[Binner, Bins]:
    table = sample.table
    n_levels = np.minimum(table.n_levels, MAX_LEVELS)
    bins = np.empty((table.n_features, len(table)), np.uint16)

    def fit_feature(feature: int) -> Floats:
        column, out = np.ascontiguousarray(table.values[:, feature]), bins[feature : feature + 1]

        def assign(edges: Floats) -> Floats:
            starts, levels = np.array([0, len(edges)]), n_levels[feature : feature + 1]
            _assign_rows(column, 1, 0, edges, starts, levels, 0, len(column), out)
            return edges

        if n_levels[feature]:
            return assign(np.empty(0))
        edges, exact = choose_edges(column, max_bins)
        assign(edges)
        if exact:
            return edges
        steps = hidden_steps(column, out[0], len(edges) + 2, sample.target)
        return assign(np.union1d(edges, steps)) if len(steps) else edges

    # On short columns, threads would only wait for each other to release the interpreter.
    context = context if len(table) >= _ROWS_WORTH_THREADS else context.inner(1)
    edges = context.map(fit_feature, range(table.n_features))
    binner = Binner(np.concatenate(edges), np.cumsum([0, *map(len, edges)]), n_levels)
    table.derived(binner.identity(), lambda: bins)
    return binner, bins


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
