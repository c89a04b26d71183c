"""Outlier scores: how little proximity a row has to its own class, in robust deviations.

The sum of a row's squared proximities is exact by either of two routes, and each class takes the
cheaper. Visiting a row's leaf-mates suits small leaves, and is quadratic in huge ones. Counting the
rows that share both of its leaves, for each pair of trees, is linear in rows whatever the leaves.
"""

from dataclasses import dataclass
from itertools import count, pairwise
from threading import Lock
from typing import Self

import numpy as np

from core.arrays import Floats, Indices, Ints, Mask
from core.inspection.proximity import Proximities, cell_span, cell_stop, leaf_span
from core.runtime.context import Context
from core.runtime.intrinsics import prefetch
from core.runtime.jit import inline, kernel, signed

_VISITS_PER_CALL = 1 << 24
_MIN_CLASS_SIZE = 3
_AHEAD = 8
_LEAVES_PER_CACHE_LINE = 16


@dataclass(frozen=True)
class Norms:
    """Each class's median and spread of 1 / Σ (trees shared)²; NaN for a class that is too small.

    The definition's factors, the number of rows and of trees squared, cancel out of the score.
    """

    medians: Floats
    spreads: Floats

    @classmethod
    def of(cls, index: Proximities, squares: Ints) -> Self:
        medians, spreads = np.full((2, len(index.class_bounds) - 1), np.nan)
        for label, (start, stop) in enumerate(pairwise(index.class_bounds)):
            if stop - start >= _MIN_CLASS_SIZE:
                raw = 1 / squares[start:stop]
                medians[label] = np.median(raw)
                deviations = np.abs(raw - medians[label])
                spread = 1.4826 * np.median(deviations) or 1.2533 * deviations.mean()
                spreads[label] = spread or np.inf
        return cls(medians, spreads)

    def scores(self, squares: Ints, labels: Ints) -> Floats:
        return (1 / squares - self.medians[labels]) / self.spreads[labels] + 0.0


def outlier_scores(index: Proximities, mates: Ints, context: Context) -> Floats:
    """By row, given `count_mates`. NaN in a class of fewer than three rows."""
    squares = sum_squares(index, mates, context)
    return index.by_row(Norms.of(index, squares).scores(squares, index.labels))


def sum_squares(index: Proximities, mates: Ints, context: Context) -> Ints:
    """By place: over the rows of its class, the sum of the squared number of trees shared."""
    n_trees = len(index.members)
    visits = np.bincount(index.labels, mates[:, 1], len(index.class_bounds) - 1)
    pair_steps = np.diff(index.class_bounds) * float(n_trees) ** 2
    # A class in large leaves is cheaper by pairs of trees, and any other by visits.
    crowded = visits > pair_steps
    # In the first tree's order, one row's mates are mostly the next one's, and still in the cache.
    visited = index.members[0][~crowded[index.labels[index.members[0]]]]
    squares = np.zeros(len(mates), np.int64)
    share = visits[~crowded].sum() / np.minimum(visits, pair_steps).sum()
    if len(visited):
        _by_visits(index, visited, mates[visited, 1], squares, context.part(0, share))
    if crowded.any():
        _by_pairs(index, crowded, squares, context.part(share, 1))
    return squares


def _by_visits(
    index: Proximities, places: Indices, visits: Ints, squares: Ints, context: Context
) -> None:
    calls = np.cumsum(visits + 32 * len(index.members)) // _VISITS_PER_CALL
    blocks = np.split(places, np.flatnonzero(np.diff(calls)) + 1)
    finished = count(1)

    def visit(block: Indices) -> None:
        _visit(index, block, np.zeros(len(squares), np.uint32), squares)
        context.advance(next(finished) / len(blocks))

    context.map(visit, blocks)


def _by_pairs(index: Proximities, crowded: Mask, squares: Ints, context: Context) -> None:
    n_trees, lock = len(index.members), Lock()

    def pair_up(tree: int) -> None:
        sums = np.zeros_like(squares)
        _pair_up(index, tree, crowded, np.zeros(len(index.leaf_bounds), np.uint32), sums)
        with lock:
            np.add(squares, sums, out=squares)
        context.advance(1 - (1 - tree / n_trees) ** 2)

    context.map(pair_up, range(n_trees))


# Both kernels reuse their `counts` without clearing them. Each use has a `floor` that no earlier
# count has passed, so a count is its entry less the floor, and a lower entry stands for 0.


@kernel
def _visit(index: Proximities, places: Indices, counts: Indices, squares: Ints) -> None:
    for number, place in enumerate(places):
        squares[place] = _visit_mates(index, place, counts, number * len(index.members))


@inline
def _visit_mates(index: Proximities, place: int, counts: Indices, floor: int) -> int:
    """Σ (trees shared)² over the row's mates, in one pass: (m + 1)² = m² + 2m + 1."""
    total, leaves = 0, index.leaves[place]
    for leaf in leaves:
        prefetch(index.leaf_bounds, leaf)
    for tree, leaf in enumerate(leaves):
        start, stop = leaf_span(index, leaf)
        prefetch(index.members[tree], start)
        prefetch(index.members[tree], stop - 1)
    for tree, leaf in enumerate(leaves):
        start, stop = cell_span(index, tree, leaf, index.labels[place])
        for mate in index.members[tree][start:stop]:
            before = max(signed(counts[mate]), floor)
            counts[mate] = before + 1
            total += 2 * (before - floor) + 1
    return total


@kernel
def _pair_up(index: Proximities, tree: int, crowded: Mask, counts: Indices, sums: Ints) -> None:
    for leaf in range(index.tree_bounds[tree], index.tree_bounds[tree + 1] - 1):
        start, leaf_stop = leaf_span(index, leaf)
        while start < leaf_stop:
            stop = cell_stop(index, tree, start, leaf_stop)
            if crowded[index.labels[index.members[tree, start]]]:
                _pair_up_cell(index, tree, (start, stop), counts, sums)
            start = stop


@inline
def _pair_up_cell(
    index: Proximities, tree: int, span: tuple[int, int], counts: Indices, sums: Ints
) -> None:
    """For each row of the cell: the rows that share this leaf and its leaf in another tree.

    The tree paired with itself gives the cell's size. A pair with a later tree counts twice.
    """
    floor, size = span[0], span[1] - span[0]
    for member in range(span[0], span[1]):
        place = index.members[tree, member]
        _prefetch_leaves(index, tree, member + _AHEAD)
        for other in index.leaves[place][tree + 1 :]:
            counts[other] = max(signed(counts[other]), floor) + 1
    for member in range(span[0], span[1]):
        place, total = index.members[tree, member], 0
        _prefetch_leaves(index, tree, member + _AHEAD)
        for other in index.leaves[place][tree + 1 :]:
            total += counts[other] - floor
        sums[place] = size + 2 * total


@inline
def _prefetch_leaves(index: Proximities, tree: int, member: int) -> None:
    leaves = index.leaves[index.members[tree, min(member, len(index.rows) - 1)]]
    for later in range(tree, len(leaves), _LEAVES_PER_CACHE_LINE):
        prefetch(leaves, later)
    prefetch(leaves, len(leaves) - 1)
