"""A node's exact totals in the bins of one feature. Only the bins that hold rows are visited."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints
from core.runtime.intrinsics import add_pair, lowest_bit, take_flags
from core.runtime.jit import inline, kernel, unsigned
from core.trees.cart.node import Node, weight_of
from core.trees.cart.state import Column, bin_at

FEW_LEVELS = 256
"""Up to so many levels are sorted by counting the lower ones."""


class Histogram(NamedTuple):
    """The first three arrays are all zeros between uses."""

    cells: Ints
    """(bins, the node's width), flat."""
    counts: Ints
    """The number of rows in each bin. Empty unless leaves have a least number of them."""
    flags: Array
    """1 where a bin holds rows."""
    order: Array
    """The bins that hold rows. A cut sends the first few of them left."""
    bin_weights: Floats
    """For each of `order`, its own weight."""
    level_keys: Floats
    """For each of `order`, the mean target by which a category's levels are sorted."""
    ranked: Ints
    """Room to sort a few levels."""
    left_totals: Ints
    """The cells of the left side of the cut that is being scored."""


@kernel
def new_histogram(most_bins: int, width: int, counts_rows: bool) -> Histogram:
    return Histogram(
        cells=np.zeros(most_bins * width, np.int64),
        counts=np.zeros(most_bins * counts_rows, np.int64),
        flags=np.zeros(most_bins + 64, np.uint8),  # They are read 64 at a time.
        order=np.empty(most_bins + 1, np.uint32),
        bin_weights=np.empty(most_bins),
        level_keys=np.empty(most_bins),
        ranked=np.empty(FEW_LEVELS + 8, np.int64),
        left_totals=np.zeros(width, np.int64),
    )


@inline
def fill(h: Histogram, node: Node, column: Column, n_bins: int, is_number: bool) -> int:
    """Add up the node's rows, list their bins in `h.order`, and give the number of those.

    For a few rows among thousands of levels, it is quicker to visit only those rows' flags. The
    bins then come in no order, which a category does not need.
    """
    keys, payloads = node.keys, node.payloads
    for i in range(len(keys)):
        bin_ = bin_at(column, keys[i])
        if node.is_regression:
            add_pair(h.cells, 2 * bin_, weight_of(keys[i]), payloads[i])
        else:
            h.cells[unsigned(bin_ * node.width + payloads[i])] += weight_of(keys[i])
        h.flags[unsigned(bin_)] = 1
    for i in range(len(keys) if len(h.counts) else 0):
        h.counts[unsigned(bin_at(column, keys[i]))] += 1
    by_rows, n_occupied = not is_number and 64 * len(keys) < n_bins, 0
    for i in range(len(keys) if by_rows else (n_bins + 63) >> 6):
        first = bin_at(column, keys[i]) & ~63 if by_rows else 64 * i
        word = take_flags(h.flags, first)
        while word:
            h.order[unsigned(n_occupied)] = first + lowest_bit(word)
            n_occupied, word = n_occupied + 1, word & (word - 1)
    return n_occupied


@inline
def cell(h: Histogram, node: Node, bin_: int, slot: int) -> int:
    total: int = h.cells[unsigned(bin_ * node.width + slot)]
    return total


@inline
def bin_weight(h: Histogram, node: Node, bin_: int) -> int:
    if node.width == 2:
        return cell(h, node, bin_, 0) + (0 if node.is_regression else cell(h, node, bin_, 1))
    weight = 0
    for slot in range(node.width):
        weight += cell(h, node, bin_, slot)
    return weight


@inline
def clear(h: Histogram, node: Node, n_occupied: int) -> None:
    for position in range(n_occupied if len(h.counts) else 0):
        h.counts[h.order[position]] = 0
    # Slot by slot: the other way round, each bin would cost a call to memset.
    for slot in range(node.width):
        for position in range(n_occupied):
            h.cells[unsigned(h.order[position] * node.width + slot)] = 0
