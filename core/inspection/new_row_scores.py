"""Proximity outlier scores of new rows, each as one more member of a given class.

A new row's Σ (trees shared)² is the sum, over pairs of its cells, of the rows that both cells hold.
Pairs of large cells are counted in advance, so a query reads only the rows of its small cells.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Indices, Ints
from core.inspection.leaf_mates import count_mates
from core.inspection.outlier_scores import Norms, sum_squares
from core.inspection.proximity import Proximities, cell_span, count_shared
from core.runtime.context import Context
from core.runtime.jit import kernel, unsigned

MIN_LARGE_SIZE = 256
_MAX_LARGE_CELLS = 4096
_ROWS_PER_CALL = 64
_ROWS_PER_COUNT = 4096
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
            seen, sums = np.zeros(len(self.index.rows), np.uint8), np.empty(len(own), np.int64)
            _sum_squares(self.index, self.overlaps, (own, large_leaves, cells, classes), seen, sums)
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
    seen: Array,
    sums: Ints,
) -> None:
    leaves, large_leaves, cells, labels = queries
    for query in range(len(leaves)):
        total = 0
        for tree in range(leaves.shape[1]):
            cell = cells[query, tree]
            if cell >= 0:
                total += overlaps[cell, cell]
                for later_tree in range(tree + 1, leaves.shape[1]):
                    later = cells[query, later_tree]
                    total += 2 * overlaps[cell, later] if later >= 0 else 0
                continue
            start, stop = cell_span(index, tree, leaves[query, tree], labels[query])
            for member in range(start, stop):
                place = index.members[tree, member]
                if seen[place] != query + 1:
                    seen[place] = query + 1
                    # Pairs of large cells are counted above, so this row's part in them comes off.
                    total += count_shared(index, place, leaves, query) ** 2
                    total -= count_shared(index, place, large_leaves, query) ** 2
        sums[query] = total
