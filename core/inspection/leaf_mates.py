"""The rows that share a row's leaves, and what their classes say of its label."""

from threading import Lock

import numpy as np

from core.arrays import Floats, Ints
from core.inspection.proximity import Proximities, cell_stop, leaf_span
from core.runtime.context import Context
from core.runtime.jit import kernel

_ROWS_PER_CALL = 1024


def count_mates(index: Proximities, context: Context) -> Ints:
    """(places, 2): a row's leaf-mates over all trees, then those of its class; itself included."""
    n_rows, n_trees = index.leaves.shape
    mates, lock = np.zeros((n_rows, 2), np.int64), Lock()

    def count(trees: tuple[int, int]) -> None:
        counts = np.zeros_like(mates)
        _count_mates(index, *trees, counts)
        with lock:
            np.add(mates, counts, out=mates)

    context.map_blocks(count, n_trees, 10)
    return mates


def doubts_by_mates(index: Proximities, mates: Ints, context: Context) -> tuple[Floats, Floats]:
    """By row: the share of its proximity that goes to other classes, and the class with the most.

    The row itself is left out, so both are NaN if it shares no leaf.
    """
    everyone, own_class = (mates - len(index.members)).T
    with np.errstate(invalid="ignore"):
        doubts = (everyone - own_class) / everyone
    suggested = index.labels.copy()
    # Where a row's own class has half, no other can have more.
    doubted = np.flatnonzero(doubts > 0.5)
    context.map_blocks(
        lambda block: _suggest(index, doubted[slice(*block)], suggested),
        len(doubted),
        _ROWS_PER_CALL,
    )
    return index.by_row(doubts), index.by_row(np.where(everyone > 0, suggested, np.nan))


@kernel
def _count_mates(index: Proximities, first_tree: int, stop_tree: int, mates: Ints) -> None:
    for tree in range(first_tree, stop_tree):
        for leaf in range(index.tree_bounds[tree], index.tree_bounds[tree + 1] - 1):
            start, leaf_stop = leaf_span(index, leaf)
            leaf_size = leaf_stop - start
            while start < leaf_stop:
                stop = cell_stop(index, tree, start, leaf_stop)
                for member in range(start, stop):
                    mates[index.members[tree, member], 0] += leaf_size
                    mates[index.members[tree, member], 1] += stop - start
                start = stop


@kernel
def _suggest(index: Proximities, places: Ints, suggested: Ints) -> None:
    votes = np.zeros(len(index.class_bounds) - 1, np.int64)
    for place in places:
        best = index.labels[place]
        votes[best] = -len(index.members)  # Takes off the row itself, which is in every leaf.
        for tree in range(len(index.members)):
            start, leaf_stop = leaf_span(index, index.leaves[place, tree])
            while start < leaf_stop:
                stop = cell_stop(index, tree, start, leaf_stop)
                votes[index.labels[index.members[tree, start]]] += stop - start
                start = stop
        most = votes[best]
        for label in range(len(votes)):
            if votes[label] > most:
                best, most = label, votes[label]
            votes[label] = 0
        suggested[place] = best
