"""The rows of one node, and their totals in the bins of one feature.

Weights are integers, so sums are exact: the right side is the total less the left, whatever the
weights' spread. A row is two words that move together when a node is split. Its key is its number
and, above that, its weight. Its payload is its weighted target, or its class's slot among the
classes that are still in the node: deep nodes hold few classes, and so have narrow histograms.
"""

from typing import NamedTuple

from core.arrays import Array, Bins, Floats, Ints
from core.intrinsics import add_pair, lowest_bit, take_flags
from core.jit import inline, signed, unsigned

MAX_WEIGHT = 1 << 30


class Node(NamedTuple):
    keys: Ints
    payloads: Ints
    width: int
    """Cells for each bin: one for each class; for regression, the weight and the weighted sum."""
    is_regression: bool
    weight: int


class Histogram(NamedTuple):
    """All zeros between uses."""

    cells: Ints
    counts: Array
    flags: Array
    order: Array
    """The bins that hold rows."""
    sort_keys: Floats
    totals: Ints
    """The node's own cells."""
    left: Ints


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
    for slot in range(width):
        h.totals[slot] = 0
    for i in range(len(keys)):
        h.totals[unsigned(payloads[i])] += weight_of(keys[i])
    n_present, new_slots = 0, h.left
    for slot in range(width):
        total = h.totals[slot]
        new_slots[slot], h.totals[unsigned(n_present)] = n_present, total
        n_present += total > 0
        weight += total
    if 1 < n_present < width:
        for i in range(len(keys)):
            payloads[i] = new_slots[unsigned(payloads[i])]
    return Node(keys, payloads, n_present, False, weight)


@inline
def fill(h: Histogram, node: Node, column: Bins, n_bins: int, counting: bool) -> int:
    """Add a node's rows to their bins. Lists those bins in `h.order`, and gives their number."""
    n_occupied = 0
    if counting:
        _add_rows(h, node, column, True, True)
    elif len(node.keys) < 2 * n_bins * node.width:
        _add_rows(h, node, column, True, False)
    else:
        _add_rows(h, node, column, False, False)
        for bin_ in range(n_bins):
            h.order[unsigned(n_occupied)] = bin_
            n_occupied += bin_weight(h, node, bin_) > 0
        return n_occupied
    # Most nodes are small: they visit only the bins that they flagged.
    for first in range(0, n_bins, 64):
        flags = take_flags(h.flags, first)
        while flags:
            h.order[unsigned(n_occupied)] = first + signed(lowest_bit(flags))
            n_occupied += 1
            flags &= flags - unsigned(1)
    return n_occupied


@inline
def _add_rows(h: Histogram, node: Node, column: Bins, flagging: bool, counting: bool) -> None:
    """The flags are constants wherever this is inlined, so each use compiles to its own loop."""
    keys, payloads, cells = node.keys, node.payloads, h.cells
    if node.is_regression:
        for i in range(len(keys)):
            key = keys[i]
            bin_ = column[row_of(key)]
            add_pair(cells, 2 * bin_, weight_of(key), payloads[i])
            _note(h, bin_, flagging, counting)
    else:
        for i in range(len(keys)):
            key = keys[i]
            bin_ = column[row_of(key)]
            cells[unsigned(bin_ * node.width + payloads[i])] += weight_of(key)
            _note(h, bin_, flagging, counting)


@inline
def _note(h: Histogram, bin_: int, flagging: bool, counting: bool) -> None:
    if flagging:
        h.flags[bin_] = 1
    if counting:
        h.counts[bin_] += 1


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
def clear(h: Histogram, node: Node, n_occupied: int, counting: bool) -> None:
    for position in range(n_occupied):
        bin_ = h.order[position]
        if counting:
            h.counts[bin_] = 0
        # Two cells at a time: for so few, a loop beats the call to memset that one would become.
        for slot in range(0, node.width, 2):
            first = bin_ * node.width + slot
            h.cells[unsigned(first)] = h.cells[unsigned(first + 1)] = 0
