"""Filling a dense histogram by rank: each lane has only the bins that hold rows, in order.

With many classes, a scan of every bin would be most of a small node's cost.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Bins, Ints
from core.runtime.intrinsics import lowest_bit, take_flags
from core.runtime.jit import inline, kernel, routine, unsigned
from core.trees.binning import MISSING
from core.trees.cart.dense_filling import LANES
from core.trees.cart.node import Node, weight_of
from core.trees.cart.state import Splitter, bin_at, column_of

_CELLS_PER_ROW = 10
"""Ranking a row takes about as long as scanning so many cells."""


class Ranks(NamedTuple):
    bins: Bins
    """(lanes, ranks). Missing values have rank 0, whether there are any or not."""
    of_bins: Bins
    flags: Array
    """All zeros between uses."""


@kernel
def new_ranks(most_bins: int) -> Ranks:
    bins, of_bins = np.empty((LANES, most_bins), np.uint16), np.empty(most_bins, np.uint16)
    return Ranks(bins, of_bins, np.zeros(most_bins + 64, np.uint8))


@inline
def suits_ranks(node: Node, n_bins: int) -> bool:
    n_rows = len(node.keys)
    return node.width > 2 and (n_bins - n_rows) * node.width > _CELLS_PER_ROW * n_rows


@routine
def fill_by_rank(
    cells: Array, n_slots: int, ranks: Ranks, splitter: Splitter, features: Ints, node: Node
) -> int:
    """As `fill_lanes`. Gives the most ranks that a lane has. A category's stay its bins."""
    keys, most = node.keys, 0
    for lane in range(len(features)):
        feature = features[lane]
        column, n_bins = column_of(splitter, feature, len(keys)), splitter.n_bins[feature]
        for bin_ in range(n_bins if splitter.n_levels[feature] else MISSING + 1):
            ranks.flags[bin_] = 1
        for i in range(len(keys)):
            ranks.flags[unsigned(bin_at(column, keys[i]))] = 1
        n_ranks, bins = 0, ranks.bins[lane]
        for first in range(0, n_bins, 64):
            word = take_flags(ranks.flags, first)
            while word:
                bin_ = first + lowest_bit(word)
                bins[unsigned(n_ranks)], ranks.of_bins[unsigned(bin_)] = bin_, n_ranks
                n_ranks, word = n_ranks + 1, word & (word - 1)
        most = max(most, n_ranks)
        for i in range(len(keys)):
            at = ranks.of_bins[unsigned(bin_at(column, keys[i]))] * n_slots * LANES + lane
            cells[unsigned(at + node.payloads[i] * LANES)] += weight_of(keys[i])
            if n_slots > node.width:
                cells[unsigned(at + node.width * LANES)] += 1
    return most
