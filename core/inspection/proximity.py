"""Proximity: the share of trees in which two rows reach the same leaf (Breiman, 2001).

The rows × rows matrix is never built. An index holds each row's leaves and each leaf's rows, and
everything else is read from those.
"""

from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Indices, Ints
from core.data.sample import Sample
from core.data.table import Table
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, signed, unsigned
from core.trees.forest import Forest

_ROWS_PER_COPY = 2048


class Proximities(NamedTuple):
    """Rows are kept in order of class, and a row's number in that order is its *place*.

    A leaf lists its places in order, so each class's rows in it, a *cell*, are next to each other.
    Regression has one class.
    """

    rows: Ints
    """The row at each place."""
    labels: Ints
    """The class at each place."""
    class_bounds: Ints
    leaves: Indices
    """(places, trees). Leaves are numbered through all the trees."""
    members: Indices
    """(trees, places): the places, by leaf."""
    leaf_bounds: Indices
    """Leaf l has the stretch of its tree's `members` from `leaf_bounds[l]` to the next bound."""
    tree_bounds: Ints
    """Each tree's first leaf number. A tree has one number extra, for its last leaf's end."""

    @classmethod
    def of(cls, forest: Forest, sample: Sample, context: Context) -> Self:
        """Index every row of the sample's table, whatever its weight."""
        n_rows, n_trees = len(sample), len(forest)
        labels = sample.labels if sample.n_classes else np.zeros(n_rows, np.int64)
        rows = np.argsort(labels.astype(np.uint16), kind="stable")
        class_bounds = np.append(0, np.cumsum(np.bincount(labels, minlength=sample.n_outputs)))
        tree_bounds = forest.roots + np.arange(n_trees + 1)
        leaf_bounds = np.zeros(tree_bounds[-1], np.uint32)
        by_tree = forest.leaves(sample.table, context)
        context.advance(0.5)
        leaves = np.empty((n_rows, n_trees), np.uint32)

        def put_in_order(tree: int) -> None:
            by_tree[tree] = by_tree[tree].take(rows) + np.uint32(tree)

        def transpose(block: tuple[int, int]) -> None:
            leaves[slice(*block)] = by_tree[:, slice(*block)].T

        def invert(tree: int) -> None:
            first, stop = tree_bounds[tree : tree + 2]
            _invert(by_tree[tree] - np.uint32(first), leaf_bounds[first:stop], by_tree[tree])

        context.map(put_in_order, range(n_trees))
        context.map_blocks(transpose, n_rows, _ROWS_PER_COPY)
        context.map(invert, range(n_trees))
        return cls(rows, labels[rows], class_bounds, leaves, by_tree, leaf_bounds, tree_bounds)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def by_row(self, by_place: Array) -> Array:
        values = np.empty_like(by_place)
        values[self.rows] = by_place
        return values


def memory(n_rows: int, n_trees: int) -> int:
    """Bytes for an index and the work on it, beside the forest."""
    return n_rows * (10 * n_trees + 200)


def leaves_of(forest: Forest, table: Table, context: Context) -> Indices:
    """(rows, trees): the leaves of new rows, numbered as in an index."""
    return np.ascontiguousarray(forest.leaves(table, context).T) + np.arange(
        len(forest), dtype="u4"
    )


@kernel
def _invert(leaves: Indices, bounds: Indices, members: Indices) -> None:
    """A counting sort of one tree's places by leaf."""
    for leaf in leaves:
        bounds[leaf] += 1
    for leaf in range(1, len(bounds)):
        bounds[leaf] += bounds[leaf - 1]
    for place in range(len(leaves) - 1, -1, -1):
        bounds[leaves[place]] -= 1
        members[bounds[leaves[place]]] = place


@inline
def leaf_span(index: Proximities, leaf: int) -> tuple[int, int]:
    """Where a leaf starts and stops in its tree's `members`."""
    return signed(index.leaf_bounds[leaf]), signed(index.leaf_bounds[signed(leaf) + 1])


@inline
def cell_stop(index: Proximities, tree: int, start: int, leaf_stop: int) -> int:
    """Where the cell that starts here stops."""
    label = index.labels[index.members[tree, start]]
    return _first_from(index.members[tree], start, leaf_stop, index.class_bounds[label + 1])


@inline
def cell_span(index: Proximities, tree: int, leaf: int, label: int) -> tuple[int, int]:
    start, stop = leaf_span(index, leaf)
    start = _first_from(index.members[tree], start, stop, index.class_bounds[label])
    return start, _first_from(index.members[tree], start, stop, index.class_bounds[label + 1])


@inline
def _first_from(members: Indices, low: int, high: int, place: int) -> int:
    """A binary search that is quick on a pure leaf."""
    if low == high or members[low] >= place:
        return low
    if members[high - 1] < place:
        return high
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if members[middle] < place else (low, middle)
    return low


@inline
def tally(places: Indices, tallies: Indices, met: Indices, n_met: int) -> int:
    """Count each place once more, and add the new ones to `met`, which needs an entry to spare."""
    for at in range(len(places)):
        met[unsigned(n_met)] = place = places[at]
        n_met += tallies[place] == 0
        tallies[place] += 1
    return n_met


@inline
def count_shared(index: Proximities, place: int, leaves: Indices, query: int) -> int:
    """The number of trees in which an indexed row meets another."""
    first, second, total = index.leaves[place], leaves[query], np.int32(0)
    for tree in range(len(first)):
        total = np.int32(total + (first[tree] == second[tree]))
    return int(total)
