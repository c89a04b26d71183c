"""Label doubt: the share of a row's proximity, itself left out, that goes to other classes."""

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


def label_doubts(index: Proximities, mates: Ints, context: Context) -> tuple[Floats, Ints]:
    """By place, the doubt and the class that gets the most proximity: NaN and -1 without mates."""
    everyone, own_class = (mates - len(index.members)).T
    with np.errstate(invalid="ignore"):
        doubts = (everyone - own_class) / everyone
    suggested = np.where(everyone > 0, index.labels, -1)
    # Where a row's own class has half, no other can have more.
    doubted = np.flatnonzero(doubts > 0.5)
    context.map_blocks(
        lambda block: _suggest(index, doubted[slice(*block)], suggested),
        len(doubted),
        _ROWS_PER_CALL,
    )
    return doubts, suggested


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
    staged = np.zeros(len(index.class_bounds) - 1, np.int64)
    for place in places:
        best = index.labels[place]
        staged[best] = -len(index.members)
        for tree in range(len(index.members)):
            start, leaf_stop = leaf_span(index, index.leaves[place, tree])
            while start < leaf_stop:
                stop = cell_stop(index, tree, start, leaf_stop)
                staged[index.labels[index.members[tree, start]]] += stop - start
                start = stop
        most = staged[best]
        for label in range(len(staged)):
            if staged[label] > most:
                best, most = label, staged[label]
            staged[label] = 0
        suggested[place] = best
