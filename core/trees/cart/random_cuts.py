"""One random cut of a number with nothing missing. It needs no histogram, only one side's sums."""

from core.arrays import Bins, Ints
from core.runtime.jit import inline, routine, signed, unsigned
from core.trees.cart.criterion import fall_in_squares
from core.trees.cart.node import ClassSums, Node, add_to_class, gain_scale, take_class, weight_of
from core.trees.cart.state import Column, bin_at


@routine
def gather(keys: Ints, column: Column, gathered: Bins) -> tuple[int, int]:
    """Copy out a node's bins of one feature, and give the lowest and the highest."""
    # Four at a time: the loop's own branch costs as much as one copy.
    for quartet in range(len(keys) >> 2):
        for offset in range(4):
            i = unsigned(4 * quartet + offset)
            gathered[i] = bin_at(column, keys[i])
    for offset in range(len(keys) & 3):
        i = unsigned(len(keys) - 1 - offset)
        gathered[i] = bin_at(column, keys[i])
    lowest = highest = gathered[0]
    for index in range(len(keys)):
        lowest, highest = min(lowest, gathered[index]), max(highest, gathered[index])
    return signed(lowest), signed(highest)


@inline
def score_threshold(
    sums: ClassSums, node: Node, gathered: Bins, threshold: int
) -> tuple[float, bool]:
    """The gain, and whether the right side is the heavier."""
    keys, payloads, left_weight, left_sum = node.keys, node.payloads, 0, 0
    if node.width == 2:
        for i in range(len(keys)):
            is_left = (gathered[i] - threshold - 1) >> 63
            weight = weight_of(keys[i]) & is_left
            left_weight += weight
            left_sum += payloads[i] & is_left if node.is_regression else weight & -payloads[i]
        gain = fall_in_squares(node, node.totals[1] / node.weight, left_sum, left_weight)
    else:
        for i in range(len(keys)):
            weight = weight_of(keys[i]) & ((gathered[i] - threshold - 1) >> 63)
            add_to_class(sums, i, payloads[i], weight)
            left_weight += weight
        share, squares = left_weight / node.weight, 0.0
        for slot in range(node.width):
            squares += (take_class(sums, slot) - share * node.totals[slot]) ** 2
        gain = squares / (left_weight * float(node.weight - left_weight))
    return gain * gain_scale(node), 2 * left_weight < node.weight
