"""Proximity outlier scores of new rows, each as one more member of a given class.

A new row's Σ (trees shared)² is the sum, over pairs of its cells, of the rows that both cells hold.
Pairs of large cells are counted in advance, so a query reads only the rows of its small cells.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Indices, Ints
from core.inspection.leaf_mates import count_mates
from core.inspection.outlier_scores import Norms, sum_squares
from core.inspection.proximity import Proximities, cell_span, count_shared, tally
from core.runtime.context import Context
from core.runtime.jit import kernel, signed, unsigned

MIN_LARGE_SIZE = 256
_MAX_LARGE_CELLS = 4096
_ROWS_PER_CALL = 64
_ROWS_PER_COUNT = 4096
_VISITS_PER_COMPARISON = 50
"""Comparing two rows' leaves takes as long as so many steps through a cell."""
_NO_LEAF = (1 << 32) - 1


@dataclass(frozen=True)
class NewRowScorer:
    index: Proximities
    norms: Norms
    large: Ints
    """The large cells' keys, class << 32 | leaf, sorted. A last, larger key ends each search."""
    overlaps: Indices
    """(large cells, large cells): the number of rows in both. Only the upper half is filled."""

    @classmethod
    def of(cls, index: Proximities, context: Context) -> Self:
        norms = Norms.of(index, sum_squares(index, count_mates(index, context), context))
        large = np.append(_large_cells(index), np.iinfo(np.int64).max)
        overlaps = np.zeros((len(large), len(large)), np.uint32)
        for start in range(0, len(index.rows) if len(large) > 1 else 0, _ROWS_PER_COUNT):
            context.check()
            block = slice(start, start + _ROWS_PER_COUNT)
            _count_overlaps(_look_up(large, index.leaves[block], index.labels[block]), overlaps)
        return cls(index, norms, large, overlaps)

    @staticmethod
    def memory(index: Proximities) -> int:
        """The most bytes that `of` takes."""
        n_large = min(index.leaves.size // MIN_LARGE_SIZE, _MAX_LARGE_CELLS)
        return 4 * n_large**2 + 100 * len(index.rows)

    @property
    def nbytes(self) -> int:
        """Beside the index."""
        return self.overlaps.nbytes

    def scores(self, leaves: Indices, labels: Ints, context: Context) -> Floats:
        def sum_block(block: tuple[int, int]) -> Ints:
            own, classes = leaves[slice(*block)], labels[slice(*block)]
            cells = _look_up(self.large, own, classes)
            large_leaves = np.where(cells < 0, np.uint32(_NO_LEAF), own)
            sums = np.empty(len(own), np.int64)
            queries = own, large_leaves, cells, classes
            _sum_squares(self.index, self.overlaps, queries, _VISITS_PER_COMPARISON, sums)
            return sums

        others = np.concatenate(context.map_blocks(sum_block, len(leaves), _ROWS_PER_CALL))
        return self.norms.scores(others + leaves.shape[1] ** 2, labels)


def _large_cells(index: Proximities) -> Ints:
    bounds = index.leaf_bounds
    # Not a difference: that would wrap round where one tree's bounds end and the next begin at 0.
    leaves = np.flatnonzero(bounds[1:] >= bounds[:-1] + MIN_LARGE_SIZE)
    leaves = leaves[np.argsort(bounds[leaves + 1] - bounds[leaves])[-_MAX_LARGE_CELLS:]]
    trees = np.searchsorted(index.tree_bounds, leaves, "right") - 1
    class_bounds = index.class_bounds.astype(np.uint32)
    sizes = np.zeros((len(leaves), len(class_bounds) - 1), np.int64)
    for by_class, tree, leaf in zip(sizes, trees, leaves, strict=True):
        places = index.members[tree, bounds[leaf] : bounds[leaf + 1]]
        by_class[:] = np.diff(places.searchsorted(class_bounds))
    which, labels = np.nonzero(sizes >= MIN_LARGE_SIZE)
    largest = np.argsort(sizes[which, labels])[-_MAX_LARGE_CELLS:]
    return np.sort((labels << 32 | leaves[which])[largest])


def _look_up(large: Ints, leaves: Indices, labels: Ints) -> Ints:
    """(rows, trees): each cell's position among the large ones, or -1."""
    cells = labels[:, None] << 32 | leaves
    positions = large.searchsorted(cells)
    return np.where(large[positions] == cells, positions, -1)


@kernel
def _count_overlaps(cells: Ints, overlaps: Indices) -> None:
    own = np.empty(cells.shape[1], np.uint32)
    for row in range(len(cells)):
        n_large = 0
        for cell in cells[row]:
            own[n_large] = cell
            n_large += cell >= 0
        for first in range(n_large):
            cell = own[first]
            for second in range(first, n_large):
                overlaps[cell, own[unsigned(second)]] += 1


@kernel
def _sum_squares(
    index: Proximities,
    overlaps: Indices,
    queries: tuple[Indices, Indices, Ints, Ints],
    visits_per_comparison: int,
    sums: Ints,
) -> None:
    """A row in s of the small cells and in L of the large ones adds s² + 2sL + L²."""
    leaves, large_leaves, cells, labels = queries
    tallies, met = np.zeros(len(index.rows), np.uint32), np.empty(len(index.rows) + 1, np.uint32)
    for query in range(len(leaves)):
        total = n_met = n_in_large = 0
        for tree, cell in enumerate(cells[query]):
            if cell < 0:
                start, stop = cell_span(index, tree, leaves[query, tree], labels[query])
                n_met = tally(index.members[tree, start:stop], tallies, met, n_met)
                continue
            n_in_large += overlaps[cell, cell]
            for later in cells[query, tree + 1 :]:
                total += 2 * overlaps[cell, later] if later >= 0 else 0
        if n_in_large > visits_per_comparison * n_met:
            for place in met[:n_met]:
                total += (
                    2 * signed(tallies[place]) * count_shared(index, place, large_leaves, query)
                )
        else:
            for tree in range(leaves.shape[1]):
                if cells[query, tree] >= 0:
                    start, stop = cell_span(index, tree, leaves[query, tree], labels[query])
                    for member in range(start, stop):
                        total += 2 * signed(tallies[index.members[tree, unsigned(member)]])
        for place in met[:n_met]:
            total += signed(tallies[place]) ** 2
            tallies[place] = 0
        sums[query] = total + n_in_large
