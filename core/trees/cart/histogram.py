"""The rows of one node, and their totals in the bins of one feature.

Weights are integers, so sums are exact: the right side of a cut is the total less the left.

A row is two 64-bit words, which move together when a node is split:

- its key holds its number in the low 32 bits and its weight in the high ones;
- its payload is its weighted target or, for classes, its slot: the number of its class among those
  that are still in the node. Deep nodes hold few classes, and so have narrow histograms.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Bins, Floats, Ints
from core.runtime.intrinsics import count_bits, highest_bit, lowest_bit, take_flags
from core.runtime.jit import inline, kernel, routine, unsigned

MAX_WEIGHT = 1 << 30
MAX_LANES = 4


class Node(NamedTuple):
    keys: Ints
    payloads: Ints
    width: int
    """Cells for each bin: one for each class; for regression, the weight and the weighted sum."""
    is_regression: bool
    weight: int
    bounds: tuple[float, float]
    """Monotone constraints keep the value of every leaf below it between these. See `mean_of`."""


class Histogram(NamedTuple):
    """A few features are filled in one pass over a node's rows, each in a lane of its own.

    The first three arrays have a part for each lane; `lane_of` picks one. They and `class_sums`
    are all zeros between uses: whoever reads a bin last clears it. The arrays from `occupied` on
    describe the one lane that is being scanned.
    """

    cells: Ints
    """(lanes, bins, the node's width), flat."""
    counts: Ints
    """(lanes, bins): the number of rows. Empty unless leaves have a least number of them."""
    flags: Array
    """(lanes, bins): 1 where a bin holds rows."""
    lane_bins: int
    sources: Ints
    """Where each lane's feature begins among the binned values."""
    totals: Ints
    """The cells of the whole node."""
    class_sums: Ints
    """(classes, 4): see `add_to_class`."""
    new_slots: Ints
    """For each of the parent's classes, its slot in this node."""
    occupied: Ints
    """The flags as bits, in pairs: a word that is not 0, and the bin of its lowest bit."""
    order: Array
    """The bins that hold rows. A cut sends the first few of them left."""
    bin_weights: Floats
    """For each of `order`, its own weight."""
    left_weights: Floats
    """For each of `order`, the weight up to and including it."""
    level_keys: Floats
    """For each of `order`, the mean target by which a category's levels are sorted."""
    left_totals: Ints
    """The cells of the left side of the cut that is being scored."""
    shares: Floats
    """Each class's share of the node's weight."""


@kernel
def new_histogram(n_lanes: int, lane_bins: int, width: int, counts_rows: bool) -> Histogram:
    return Histogram(
        cells=np.zeros(n_lanes * lane_bins * width, np.int64),
        counts=np.zeros(n_lanes * lane_bins * counts_rows, np.int64),
        flags=np.zeros(n_lanes * lane_bins, np.uint8),
        lane_bins=lane_bins,
        sources=np.zeros(MAX_LANES, np.int64),
        totals=np.zeros(width, np.int64),
        class_sums=np.zeros(4 * width, np.int64),
        new_slots=np.zeros(width, np.int64),
        occupied=np.zeros(2 * (lane_bins // 64 + 2), np.int64),
        order=np.empty(lane_bins, np.uint32),
        bin_weights=np.empty(lane_bins),
        left_weights=np.empty(lane_bins),
        level_keys=np.empty(lane_bins),
        left_totals=np.zeros(width, np.int64),
        shares=np.zeros(width),
    )


@inline
def make_key(row: int, weight: int) -> int:
    return row | (weight << 32)


@inline
def row_of(key: int) -> int:
    row: int = unsigned(key & 0xFFFFFFFF)
    return row


@inline
def weight_of(key: int) -> int:
    return key >> 32


@inline
def add_to_class(h: Histogram, row: int, slot: int, weight: int) -> None:
    """Each class has four sums, used in turn, so that an addition need not wait for the last."""
    h.class_sums[unsigned(4 * slot + (row & 3))] += weight


@inline
def take_class(h: Histogram, slot: int) -> int:
    """Give what `add_to_class` added, and clear it."""
    total = 0
    for index in range(4):
        total += h.class_sums[unsigned(4 * slot + index)]
        h.class_sums[unsigned(4 * slot + index)] = 0
    return total


@inline
def open_node(
    keys: Ints,
    payloads: Ints,
    width: int,
    is_regression: bool,
    bounds: tuple[float, float],
    h: Histogram,
) -> Node:
    """Total a node's rows into `h.totals`, and renumber its classes without those it lacks."""
    weight, payload_sum = 0, 0
    if is_regression:
        for i in range(len(keys)):
            weight += weight_of(keys[i])
            payload_sum += payloads[i]
        h.totals[0], h.totals[1] = weight, payload_sum
        return Node(keys, payloads, 2, True, weight, bounds)
    if width == 2:
        for i in range(len(keys)):
            weight += weight_of(keys[i])
            payload_sum += weight_of(keys[i]) & -payloads[i]
        h.totals[0], h.totals[1] = weight - payload_sum, payload_sum
        return Node(keys, payloads, 2 if 0 < payload_sum < weight else 1, False, weight, bounds)
    for i in range(len(keys)):
        add_to_class(h, i, payloads[i], weight_of(keys[i]))
    n_present = 0
    for slot in range(width):
        total = take_class(h, slot)
        h.new_slots[slot], h.totals[unsigned(n_present)] = n_present, total
        n_present += total > 0
        weight += total
    if 1 < n_present < width:
        for i in range(len(keys)):
            payloads[i] = h.new_slots[unsigned(payloads[i])]
    return Node(keys, payloads, n_present, False, weight, bounds)


@routine
def mean_of(keys: Ints, payloads: Ints, is_regression: bool) -> float:
    """The mean target in the payloads' units or, of two classes, the second's share."""
    weight = total = 0
    for i in range(len(keys)):
        weight += weight_of(keys[i])
        total += payloads[i] if is_regression else weight_of(keys[i]) * payloads[i]
    return total / weight


@inline
def lane_of(h: Histogram, node: Node, lane: int) -> Histogram:
    first = unsigned(lane * h.lane_bins)
    cells = h.cells[first * unsigned(node.width) :]
    return Histogram(cells, h.counts[first:], h.flags[first:], *h[3:])


@inline
def mark_occupied(
    h: Histogram, node: Node, n_bins: int, is_number: bool, column: Bins, row_stride: int
) -> tuple[int, int, int]:
    """Move a lane's flags to `h.occupied`. Gives the count, first and last of the bins with rows.

    For a few rows among thousands of levels, it is quicker to visit only those rows' flags. The
    bins then come in no order, which a category does not need.
    """
    by_rows = not is_number and 64 * len(node.keys) < n_bins
    end = n_occupied = 0
    for i in range(len(node.keys) if by_rows else (n_bins + 63) >> 6):
        first = column[row_of(node.keys[i]) * unsigned(row_stride)] & ~63 if by_rows else 64 * i
        word = take_flags(h.flags, first)
        h.occupied[unsigned(end)], h.occupied[unsigned(end + 1)] = word, first
        end += 2 * (word != 0)
        n_occupied += count_bits(word)
    highest = h.occupied[unsigned(end - 1)] + highest_bit(h.occupied[unsigned(end - 2)])
    return n_occupied, h.occupied[1] + lowest_bit(h.occupied[0]), highest


@inline
def next_occupied(h: Histogram, mark: int, word: int) -> tuple[int, int, int]:
    """The next bin with rows, and the next `mark` and `word`. Begin with 0 and `occupied[0]`."""
    bin_, following = (
        h.occupied[unsigned(mark + 1)] + lowest_bit(word),
        h.occupied[unsigned(mark + 2)],
    )
    word &= word - 1
    return bin_, mark + 2 * (word == 0), word or following


@inline
def list_occupied(h: Histogram, n_occupied: int) -> None:
    mark, word = 0, h.occupied[0]
    for position in range(n_occupied):
        h.order[position], mark, word = next_occupied(h, mark, word)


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
