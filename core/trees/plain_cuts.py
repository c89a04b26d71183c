"""Cuts for the usual case: a number with nothing missing, and two classes or regression.

Deep trees spend their time here, so one loop without a branch visits, scores and clears the bins.
Gini impurity on two classes is twice the squared error on 0 and 1, so it serves both tasks.
Each function gives the gain, the threshold, and whether the right side is the heavier.
"""

from core.intrinsics import bits_of_double, double_of_bits
from core.jit import inline, signed, unsigned
from core.trees.histogram import Histogram, Node, next_occupied
from core.trees.impurity import fall_in_squares

_POSITION_BITS = 0x7FFF


@inline
def best_threshold(
    h: Histogram, node: Node, n_occupied: int, highest: int
) -> tuple[float, int, bool]:
    mean, mark, word = h.totals[1] / node.weight, 0, h.marks[0]
    left_weight = left_sum = record = 0
    for position in range(n_occupied - 1):
        bin_, mark, word = next_occupied(h, mark, word)
        weight, total = _take_bin(h, node, bin_)
        left_weight, left_sum = left_weight + weight, left_sum + total
        h.order[position], h.sort_keys[position] = bin_, left_weight
        # The gain's lowest bits give way to the position, so that one maximum finds both.
        gain = bits_of_double(fall_in_squares(node, mean, left_sum, left_weight))
        record = max(record, (gain | _POSITION_BITS) - position)
    _take_bin(h, node, highest)
    h.order[unsigned(n_occupied - 1)] = highest
    best = unsigned(_POSITION_BITS - (record & _POSITION_BITS))
    midway = (signed(h.order[best]) + signed(h.order[best + unsigned(1)]) - 1) >> 1
    gain = double_of_bits(record & ~_POSITION_BITS)
    return gain * _scale(node), midway, 2 * h.sort_keys[best] < node.weight


@inline
def given_threshold(
    h: Histogram, node: Node, n_occupied: int, threshold: int
) -> tuple[float, int, bool]:
    mark, word, left_weight, left_sum = 0, h.marks[0], 0, 0
    for _ in range(n_occupied):
        bin_, mark, word = next_occupied(h, mark, word)
        weight, total = _take_bin(h, node, bin_)
        is_left = (bin_ - threshold - 1) >> 63
        left_weight, left_sum = left_weight + (weight & is_left), left_sum + (total & is_left)
    gain = fall_in_squares(node, h.totals[1] / node.weight, left_sum, left_weight)
    return gain * _scale(node), threshold, 2 * left_weight < node.weight


@inline
def _take_bin(h: Histogram, node: Node, bin_: int) -> tuple[int, int]:
    """Clear a bin, and give its weight and its weighted sum of targets."""
    first, second = h.cells[unsigned(2 * bin_)], h.cells[unsigned(2 * bin_ + 1)]
    h.cells[unsigned(2 * bin_)] = h.cells[unsigned(2 * bin_ + 1)] = 0
    return first if node.is_regression else first + second, second


@inline
def _scale(node: Node) -> float:
    return node.weight * (1.0 if node.is_regression else 2.0)
