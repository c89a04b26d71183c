"""The indexed rows that are nearest to a given row.

Only the row's own leaves are read, smallest first. After r of its T leaves, a row that has not been
met can share at most T − r of them, so rows are skipped once that cannot beat the k best so far.
"""

import heapq

import numpy as np

from core.arrays import Array, Floats, Indices, Ints
from core.inspection.proximity import Proximities, cell_stop, count_shared, leaf_span
from core.runtime.context import Context
from core.runtime.jit import inline, kernel

_LAST_ROW = (1 << 32) - 1
_ROWS_PER_CALL = 64


def nearest(index: Proximities, leaves: Indices, k: int, context: Context) -> tuple[Ints, Floats]:
    """(queries, k) rows and proximities, nearest and then first row first.

    Where a query has fewer than k leaf-mates, the rest have a proximity of 0.
    """
    ranks = np.zeros((len(leaves), max(1, min(k, len(index.rows)))), np.int64)

    def search(block: tuple[int, int]) -> None:
        own = leaves[slice(*block)]
        sizes = index.leaf_bounds[own + 1] - index.leaf_bounds[own]
        seen = np.zeros(len(index.rows), np.uint8)
        _search(index, own, np.argsort(sizes, axis=1), seen, ranks[slice(*block)])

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
def _search(index: Proximities, leaves: Indices, orders: Ints, seen: Array, ranks: Ints) -> None:
    n_trees = leaves.shape[1]
    for query in range(len(leaves)):
        best = [0] * ranks.shape[1]
        for n_read, tree in enumerate(orders[query]):
            start, leaf_stop = leaf_span(index, leaves[query, tree])
            while start < leaf_stop:
                stop = cell_stop(index, tree, start, leaf_stop)
                for member in range(start, stop):
                    place = index.members[tree, member]
                    if seen[place] == query + 1:
                        continue
                    if _rank(n_trees - n_read, index.rows[place]) < best[0]:
                        break
                    seen[place] = query + 1
                    rank = _rank(count_shared(index, place, leaves, query), index.rows[place])
                    if rank > best[0]:
                        heapq.heapreplace(best, rank)
                start = stop
        for position in range(len(best)):
            ranks[query, position] = best[position]
