"""Isolation trees: random cuts of small random samples, on values and not on bins."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Indices, Ints, Mask, Singles, Words
from core.data.randomness import below
from core.model.stored import Stored
from core.runtime.jit import inline, kernel, single, unsigned

_RESOLUTION = 1 << 24


@dataclass(frozen=True, eq=False)
class IsolationTrees(Stored, tag="isolation_trees"):
    """All trees' nodes, end to end.

    A row goes to a node's right child, which follows the left one, if its coordinate lies in the
    node's interval. That one test serves numbers, categories and missing values.
    """

    links: Indices
    """(nodes, 2): the coordinate that is tested, and the left child, which is 0 in a leaf."""
    intervals: Singles
    """(nodes, 2)"""
    lengths: Singles
    """The path length of a row that stops at a node: its depth, and the expected rest."""
    roots: Indices
    """Each tree's first node, and then the end of the last."""

    @classmethod
    def grow(
        cls, points: Singles, is_category: Mask, candidates: Ints, n_rows: int, seed: int
    ) -> Self:
        """A tree for each row of `candidates`, which lists the coordinates that it may cut.

        `points` is (coordinates, rows), and each tree draws `n_rows` of them.
        """
        n_nodes, depth = len(candidates) * 2 * n_rows, math.ceil(math.log2(max(n_rows, 2)))
        links, intervals = np.zeros((n_nodes, 2), np.uint32), np.zeros((n_nodes, 2), np.float32)
        spans, roots = np.zeros((n_nodes, 3), np.int64), np.zeros(len(candidates) + 1, np.uint32)
        nodes, state = (links, intervals, spans), np.full(1, seed, np.uint64)
        _grow(points, is_category, candidates, n_rows, depth, state, nodes, roots)
        n_nodes = int(roots[-1])
        starts, stops, depths = spans[:n_nodes].T
        lengths = (depths + _expected_lengths(n_rows)[stops - starts]).clip(1).astype(np.float32)
        return cls(links[:n_nodes].copy(), intervals[:n_nodes].copy(), lengths, roots)

    @property
    def usual_length(self) -> float:
        """The path length that is expected of a row before anything is known of it."""
        return float(self.lengths[0])

    def __len__(self) -> int:
        return len(self.roots) - 1

    def path_lengths(self, points: Singles) -> Singles:
        """Each row's mean over the trees."""
        return self._mean_lengths(points, np.empty((0, 0), np.float32))

    def savings(self, points: Singles) -> Singles:
        """(coordinates, rows): by how much the cuts of each coordinate shorten the mean path."""
        savings = np.zeros_like(points)
        self._mean_lengths(points, savings)
        return savings / np.float32(len(self))

    def _mean_lengths(self, points: Singles, savings: Singles) -> Singles:
        sums = np.zeros(points.shape[1], np.float32)
        _descend(self.links, self.intervals, self.lengths, self.roots, points, sums, savings)
        return sums / np.float32(len(self))


def _expected_lengths(n_rows: int) -> Singles:
    """For 0 to `n_rows` rows, the mean depth in a full random tree: 2 (1/2 + 1/3 + … + 1/n)."""
    return np.append([0, 0], np.cumsum(2 / np.arange(2, n_rows + 1))).astype(np.float32)


@kernel
def _grow(
    points: Singles,
    is_category: Mask,
    candidates: Ints,
    n_rows: int,
    max_depth: int,
    state: Words,
    nodes: tuple[Indices, Singles, Ints],
    roots: Indices,
) -> None:
    """Breadth first. A node's span is the start and stop of its part of `rows`, and its depth."""
    links, intervals, spans = nodes
    rows, n_nodes = np.arange(points.shape[1]), 0
    for tree in range(len(candidates)):
        for position in range(n_rows):
            _draw(rows, position, state)
        roots[tree] = node = n_nodes
        spans[node, 1] = n_rows
        n_nodes += 1
        while node < n_nodes:
            start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
            may_split = depth < max_depth and stop - start > 1
            for position in range(candidates.shape[1] if may_split else 0):
                coordinate = _draw(candidates[tree], position, state)
                values, own = points[coordinate], rows[start:stop]
                low, high = _random_interval(values, own, is_category[coordinate], state)
                middle = start + _partition(values, own, low, high)
                if start < middle < stop:
                    links[node, 0], links[node, 1] = coordinate, n_nodes
                    intervals[node, 0], intervals[node, 1] = low, high
                    spans[n_nodes, 0], spans[n_nodes, 1] = start, middle
                    spans[n_nodes + 1, 0], spans[n_nodes + 1, 1] = middle, stop
                    spans[n_nodes, 2] = spans[n_nodes + 1, 2] = depth + 1
                    n_nodes += 2
                    break
            node += 1
    roots[-1] = n_nodes


@inline
def _draw(items: Ints, position: int, state: Words) -> int:
    """One step of a shuffle: a random one of the items from `position` on moves there."""
    other = position + below(state, len(items) - position)
    items[position], items[other] = items[other], items[position]
    drawn: int = items[position]
    return drawn


@inline
def _random_interval(
    values: Singles, rows: Ints, is_category: bool, state: Words
) -> tuple[float, float]:
    """One row's level, or the side of a uniform cut that has fewer rows.

    A missing number lies in no interval, so it stays with the majority.
    """
    if is_category:
        level = values[rows[below(state, len(rows))]]
        return level, level
    least, most = single(np.inf), single(-np.inf)
    for row in rows:
        value = values[unsigned(row)]
        least, most = value if value < least else least, value if value > most else most
    cut = single(least + (most - least) * (below(state, _RESOLUTION) / _RESOLUTION))
    balance = 0
    for row in rows:
        balance += int(values[unsigned(row)] > cut) - int(values[unsigned(row)] < cut)
    return (single(-np.inf), cut) if balance > 0 else (cut, single(np.inf))


@inline
def _partition(values: Singles, rows: Ints, low: float, high: float) -> int:
    """Move the rows that lie outside the interval to the front, and count them."""
    n_outside = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[position], rows[unsigned(n_outside)] = rows[unsigned(n_outside)], row
        n_outside += 1 - ((low <= values[unsigned(row)]) & (values[unsigned(row)] <= high))
    return n_outside


@kernel
def _descend(
    links: Indices,
    intervals: Singles,
    lengths: Singles,
    roots: Indices,
    points: Singles,
    sums: Singles,
    savings: Singles,
) -> None:
    """Add up each row's path lengths, and each coordinate's `savings` unless those are empty.

    The trees are small, so each cut is applied to all rows, many at a time in vector registers.
    """
    nodes = np.empty(len(sums), np.uint32)
    for tree in range(len(roots) - 1):
        nodes[:] = roots[tree]
        for position in range(roots[tree], roots[tree + 1]):
            node, coordinate, left = np.uint32(position), links[position, 0], links[position, 1]
            if not left:
                continue
            values, low, high = points[coordinate], intervals[node, 0], intervals[node, 1]
            right, to_left = np.uint32(left + 1), np.uint32(left - node)
            for row in range(len(nodes)):
                # As arithmetic, since a conditional store is four times slower.
                step = np.uint32(to_left + np.uint32((low <= values[row]) & (values[row] <= high)))
                nodes[row] += np.uint32(np.uint32(nodes[row] == node) * step)
            if len(savings):
                saved = savings[coordinate]
                by_left, by_right = lengths[node] - lengths[left], lengths[node] - lengths[right]
                for row in range(len(nodes)):
                    saved[row] += by_left * (nodes[row] == left) + by_right * (nodes[row] == right)
        for row in range(len(nodes)):
            sums[row] += lengths[nodes[row]]
