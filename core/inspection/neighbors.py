"""The indexed rows that are nearest to a given row.

Only the row's own leaves are read, smallest first. The rows of the smaller ones are tallied. With
u leaves unread, a row can share at most its tally + u, and is skipped if that cannot beat the k
best so far. That spares most of the reading of huge leaves.
"""

import heapq

import numpy as np

from core.arrays import Floats, Indices, Ints
from core.inspection.proximity import Proximities, cell_stop, count_shared, leaf_span, tally
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, signed

_LAST_ROW = (1 << 32) - 1
_ROWS_PER_CALL = 64
_MOST_TALLIED = 100_000
"""Visits to rows, for one query."""


def nearest(index: Proximities, leaves: Indices, k: int, context: Context) -> tuple[Ints, Floats]:
    """(queries, k) rows and proximities, nearest and then first row first.

    Where a query has fewer than k leaf-mates, the rest have a proximity of 0.
    """
    ranks = np.zeros((len(leaves), max(1, min(k, len(index.rows)))), np.int64)

    def search(block: tuple[int, int]) -> None:
        own = leaves[slice(*block)]
        sizes = index.leaf_bounds[own + 1] - index.leaf_bounds[own]
        n_small = (np.sort(sizes, axis=1).cumsum(axis=1) <= _MOST_TALLIED).sum(axis=1)
        _search(index, own, np.argsort(sizes, axis=1), n_small, ranks[slice(*block)])

    context.map_blocks(search, len(leaves), _ROWS_PER_CALL)
    ranks = np.sort(ranks, axis=1)[:, ::-1][:, :k]
    return _LAST_ROW - (ranks & _LAST_ROW), (ranks >> 32) / len(index.members)


def neighbors_of(
    index: Proximities, row: int, k: int, context: Context
) -> tuple[Ints, Floats, int]:
    """For an indexed row: up to k others, their proximities, and how many share any leaf."""
    leaves = index.leaves[index.rows == row]
    (rows,), (proximities,) = nearest(index, leaves, k + 1, context)
    others = np.flatnonzero((rows != row) & (proximities > 0))[:k]
    is_mate = np.zeros(len(index.rows), np.bool_)
    for members, leaf in zip(index.members, leaves[0], strict=True):
        is_mate[members[index.leaf_bounds[leaf] : index.leaf_bounds[leaf + 1]]] = True
    return rows[others], proximities[others], int(is_mate.sum()) - 1


@inline
def _rank(n_shared: int, row: int) -> int:
    """One number that orders rows by trees shared, and then puts the earlier row higher."""
    return (n_shared << 32) | (_LAST_ROW - row)


@kernel
def _search(index: Proximities, leaves: Indices, orders: Ints, n_small: Ints, ranks: Ints) -> None:
    n_trees = leaves.shape[1]
    tallies, met = np.zeros(len(index.rows), np.uint32), np.empty(len(index.rows) + 1, np.uint32)
    for query in range(len(leaves)):
        best = [0] * ranks.shape[1]
        n_met, n_unread = 0, n_trees - n_small[query]
        for tree in orders[query, : n_small[query]]:
            start, stop = leaf_span(index, leaves[query, tree])
            n_met = tally(index.members[tree, start:stop], tallies, met, n_met)
        for place in met[:n_met]:
            most = signed(tallies[place]) + n_unread
            if most >= best[0] >> 32:
                n_shared = count_shared(index, place, leaves, query) if n_unread else most
                heapq.heappushpop(best, _rank(n_shared, index.rows[place]))
        for tree in orders[query, n_small[query] :]:
            start, leaf_stop = leaf_span(index, leaves[query, tree])
            while start < leaf_stop:
                stop = cell_stop(index, tree, start, leaf_stop)
                for place in index.members[tree, start:stop]:
                    if tallies[place]:
                        continue
                    if _rank(n_unread, index.rows[place]) < best[0]:
                        break
                    tallies[place], met[n_met], n_met = 1, place, n_met + 1
                    n_shared = count_shared(index, place, leaves, query)
                    heapq.heappushpop(best, _rank(n_shared, index.rows[place]))
                start = stop
            n_unread -= 1
        for place in met[:n_met]:
            tallies[place] = 0
        for position in range(len(best)):
            ranks[query, position] = best[position]
