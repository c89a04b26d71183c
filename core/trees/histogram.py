"""The rows of one node, and their totals in the bins of one feature.

Weights are integers, so sums are exact: the right side is the total less the left, whatever the
weights' spread. A row is two words that move together when a node is split. Its key is its number
and, above that, its weight. Its payload is its weighted target, or its class's slot among the
classes that are still in the node: deep nodes hold few classes, and so have narrow histograms.
"""

from typing import NamedTuple

from core.arrays import Array, Bins, Floats, Ints
from core.runtime.intrinsics import count_bits, highest_bit, lowest_bit, take_flags
from core.runtime.jit import inline, unsigned

MAX_WEIGHT = 1 << 30
MAX_LANES = 4


class Node(NamedTuple):
    keys: Ints
    payloads: Ints
    width: int
    """Cells for each bin: one for each class; for regression, the weight and the weighted sum."""
    is_regression: bool
    weight: int


class Histogram(NamedTuple):
    """Several features are filled in one pass over the rows, each in a lane of its own.

    `cells`, `counts` and `flags` are all zeros between uses.
    """

    cells: Ints
    counts: Ints
    """Empty unless leaves have a least number of rows."""
    flags: Array
    lane_bins: int
    sources: Ints
    """Where each lane's feature begins among the binned values."""
    marks: Ints
    """The flags of the lane in hand, as bits: each word that is not 0, then its first bin."""
    order: Array
    """The bins of the lane in hand that hold rows."""
    sort_keys: Floats
    totals: Ints
    """The node's own cells."""
    left: Ints
    shares: Floats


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
    """Four sums for each class, so that a run of one does not wait on its own last addition."""
    h.cells[unsigned(4 * slot + (row & 3))] += weight


@inline
def take_class(h: Histogram, slot: int) -> int:
    total = 0
    for index in range(4):
        total += h.cells[unsigned(4 * slot + index)]
        h.cells[unsigned(4 * slot + index)] = 0
    return total


@inline
def open_node(keys: Ints, payloads: Ints, width: int, is_regression: bool, h: Histogram) -> Node:
    """Total a node's rows into `h.totals`, and close up the slots of classes that it lacks."""
    weight, payload_sum = 0, 0
    if is_regression:
        for i in range(len(keys)):
            weight += weight_of(keys[i])
            payload_sum += payloads[i]
        h.totals[0], h.totals[1] = weight, payload_sum
        return Node(keys, payloads, 2, True, weight)
    if width == 2:
        for i in range(len(keys)):
            weight += weight_of(keys[i])
            payload_sum += weight_of(keys[i]) & -payloads[i]
        h.totals[0], h.totals[1] = weight - payload_sum, payload_sum
        return Node(keys, payloads, 2 if 0 < payload_sum < weight else 1, False, weight)
    for i in range(len(keys)):
        add_to_class(h, i, payloads[i], weight_of(keys[i]))
    n_present, new_slots = 0, h.left
    for slot in range(width):
        total = take_class(h, slot)
        new_slots[slot], h.totals[unsigned(n_present)] = n_present, total
        n_present += total > 0
        weight += total
    if 1 < n_present < width:
        for i in range(len(keys)):
            payloads[i] = new_slots[unsigned(payloads[i])]
    return Node(keys, payloads, n_present, False, weight)


@inline
def lane_of(h: Histogram, node: Node, lane: int) -> Histogram:
    first = unsigned(lane * h.lane_bins)
    return Histogram(
        h.cells[first * unsigned(node.width) :],
        h.counts[first:],
        h.flags[first:],
        h.lane_bins,
        h.sources,
        h.marks,
        h.order,
        h.sort_keys,
        h.totals,
        h.left,
        h.shares,
    )


@inline
def mark_occupied(
    h: Histogram, node: Node, n_bins: int, is_number: bool, column: Bins, row_stride: int
) -> tuple[int, int, int]:
    """Turn a lane's flags into `h.marks`. Gives the count, first and last of its occupied bins.

    A few rows among thousands of levels lead straight to their flags. Those then come in no order.
    """
    by_rows = not is_number and 64 * len(node.keys) < n_bins
    end = n_occupied = 0
    for i in range(len(node.keys) if by_rows else (n_bins + 63) >> 6):
        first = column[row_of(node.keys[i]) * unsigned(row_stride)] & ~63 if by_rows else 64 * i
        word = take_flags(h.flags, first)
        h.marks[unsigned(end)], h.marks[unsigned(end + 1)] = word, first
        end += 2 * (word != 0)
        n_occupied += count_bits(word)
    highest = h.marks[unsigned(end - 1)] + highest_bit(h.marks[unsigned(end - 2)])
    return n_occupied, h.marks[1] + lowest_bit(h.marks[0]), highest


@inline
def next_occupied(h: Histogram, mark: int, word: int) -> tuple[int, int, int]:
    """The next occupied bin, and the place after it. Start from `0, h.marks[0]`."""
    bin_, following = h.marks[unsigned(mark + 1)] + lowest_bit(word), h.marks[unsigned(mark + 2)]
    word &= word - 1
    return bin_, mark + 2 * (word == 0), word or following


@inline
def list_occupied(h: Histogram, n_occupied: int) -> None:
    mark, word = 0, h.marks[0]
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
