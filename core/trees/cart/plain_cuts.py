"""Cuts for the usual case: a number with nothing missing, by Gini or squared error.

Deep trees spend their time here, so one loop without a branch visits, scores and clears the bins.
It finds the cut that `criterion.best_cut` would.
"""

from typing import TypeAlias

from core.arrays import Bins
from core.runtime.intrinsics import bits_of_double, double_of_bits
from core.runtime.jit import inline, signed, unsigned
from core.trees.cart.criterion import fall_in_squares, gain_scale
from core.trees.cart.histogram import (
    Histogram,
    Node,
    add_to_class,
    next_occupied,
    row_of,
    take_class,
    weight_of,
)

Cut: TypeAlias = tuple[float, int, bool]
"""The gain, the threshold, and whether the right side is the heavier."""

_POSITION_BITS = 0x7FFF


@inline
def best_threshold(h: Histogram, node: Node, n_occupied: int, highest: int) -> Cut:
    mean, mark, word = h.totals[1] / node.weight, 0, h.occupied[0]
    left_weight = left_sum = record = 0
    if node.width == 2:
        for position in range(n_occupied - 1):
            bin_, mark, word = next_occupied(h, mark, word)
            weight, total = _take_pair(h, node, bin_)
            left_weight, left_sum = left_weight + weight, left_sum + total
            gain = fall_in_squares(node, mean, left_sum, left_weight)
            record = _note(h, record, position, bin_, gain, left_weight)
        _take_pair(h, node, highest)
    else:
        _begin_classes(h, node)
        for position in range(n_occupied - 1):
            bin_, mark, word = next_occupied(h, mark, word)
            left_weight, gain = _take_classes(h, node, bin_, left_weight)
            record = _note(h, record, position, bin_, gain, left_weight)
        _take_classes(h, node, highest, left_weight)
    h.order[unsigned(n_occupied - 1)] = highest
    best = unsigned(_POSITION_BITS - (record & _POSITION_BITS))
    midway = (signed(h.order[best]) + signed(h.order[best + unsigned(1)]) - 1) >> 1
    gain = double_of_bits(record & ~_POSITION_BITS) * gain_scale(node)
    return gain, midway, 2 * h.left_weights[best] < node.weight


@inline
def _note(h: Histogram, record: int, position: int, bin_: int, gain: float, weight: int) -> int:
    """Keep the better of `record` and this cut, without a branch.

    A record is a gain's bits, which sort as the gain does, with the lowest 15 replaced by the
    position, counted downwards so that the first of equal gains wins.
    """
    h.order[position], h.left_weights[position] = bin_, weight
    higher: int = max(record, (bits_of_double(gain) | _POSITION_BITS) - position)
    return higher


@inline
def gather(node: Node, column: Bins, row_stride: int, gathered: Bins) -> tuple[int, int]:
    """Copy out a node's bins of one feature, and give the lowest and the highest."""
    keys, stride = node.keys, unsigned(row_stride)
    # Four at a time: the loop's own branch costs as much as one copy.
    for quartet in range(len(keys) >> 2):
        for offset in range(4):
            i = unsigned(4 * quartet + offset)
            gathered[i] = column[row_of(keys[i]) * stride]
    for offset in range(len(keys) & 3):
        i = unsigned(len(keys) - 1 - offset)
        gathered[i] = column[row_of(keys[i]) * stride]
    lowest = highest = gathered[0]
    for index in range(len(keys)):
        lowest, highest = min(lowest, gathered[index]), max(highest, gathered[index])
    return signed(lowest), signed(highest)


@inline
def given_threshold(h: Histogram, node: Node, gathered: Bins, threshold: int) -> Cut:
    """One cut needs no histogram, only the sums on its left."""
    keys, payloads, left_weight, left_sum = node.keys, node.payloads, 0, 0
    if node.width == 2:
        for i in range(len(keys)):
            is_left = (gathered[i] - threshold - 1) >> 63
            weight = weight_of(keys[i]) & is_left
            left_weight += weight
            left_sum += payloads[i] & is_left if node.is_regression else weight & -payloads[i]
        gain = fall_in_squares(node, h.totals[1] / node.weight, left_sum, left_weight)
    else:
        for i in range(len(keys)):
            is_left = (gathered[i] - threshold - 1) >> 63
            add_to_class(h, i, payloads[i], weight_of(keys[i]) & is_left)
        for slot in range(node.width):
            h.cells[slot] = take_class(h, slot)  # The whole left side, as bin 0.
        _begin_classes(h, node)
        left_weight, gain = _take_classes(h, node, 0, 0)
    return gain * gain_scale(node), threshold, 2 * left_weight < node.weight


@inline
def _take_pair(h: Histogram, node: Node, bin_: int) -> tuple[int, int]:
    """Clear a bin, and give its weight and its weighted sum of targets."""
    first, second = h.cells[unsigned(2 * bin_)], h.cells[unsigned(2 * bin_ + 1)]
    h.cells[unsigned(2 * bin_)] = h.cells[unsigned(2 * bin_ + 1)] = 0
    return first if node.is_regression else first + second, second


@inline
def _begin_classes(h: Histogram, node: Node) -> None:
    for slot in range(node.width):
        h.left_totals[slot], h.shares[slot] = 0, h.totals[slot] / node.weight


@inline
def _take_classes(h: Histogram, node: Node, bin_: int, left_weight: int) -> tuple[int, float]:
    """Move a bin to the left side. Gives its weight, and `fall_in_squares` over all classes."""
    cells = h.cells[unsigned(bin_ * node.width) :]
    for slot in range(node.width):
        left_weight += cells[slot]
    left, squares = float(left_weight), 0.0
    for slot in range(node.width):
        so_far = h.left_totals[slot] = h.left_totals[slot] + cells[slot]
        cells[slot] = 0
        squares += (so_far - left * h.shares[slot]) ** 2
    return left_weight, squares / (left * float(node.weight - left_weight))
