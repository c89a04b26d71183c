"""The rows of one node, and their totals.

Weights are integers that add up to about 2³⁰, so sums are exact and fit 32 bits: the right side of
a cut is the total less the left.

A row is two 64-bit words, which move together when a node is split:

- its key holds its number in the low 32 bits and its weight in the high ones;
- its payload is its weighted target or, for classes, its slot: the number of its class among those
  that are still in the node. Deep nodes hold few classes, and so have narrow histograms.
"""

from typing import NamedTuple

from core.arrays import Ints
from core.runtime.jit import inline, routine, unsigned

TOTAL_WEIGHT = 1 << 30


class Node(NamedTuple):
    keys: Ints
    payloads: Ints
    width: int
    """Cells for each bin: one for each class; for regression, the weight and the weighted sum."""
    totals: Ints
    """The cells of the whole node."""
    is_regression: bool
    weight: int
    bounds: tuple[float, float]
    """Monotone constraints keep the value of every leaf below it between these. See `mean_of`."""


class ClassSums(NamedTuple):
    totals: Ints
    """For `Node.totals`."""
    partial: Ints
    """(classes, 4), flat, and all zeros between uses: see `add_to_class`."""
    new_slots: Ints
    """For each of the parent's classes, its slot in this node."""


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
def add_to_class(sums: ClassSums, row: int, slot: int, weight: int) -> None:
    """Each class has four sums, used in turn, so that an addition need not wait for the last."""
    sums.partial[unsigned(4 * slot + (row & 3))] += weight


@inline
def take_class(sums: ClassSums, slot: int) -> int:
    """Give what `add_to_class` added, and clear it."""
    total = 0
    for index in range(4):
        total += sums.partial[unsigned(4 * slot + index)]
        sums.partial[unsigned(4 * slot + index)] = 0
    return total


@inline
def open_node(
    keys: Ints,
    payloads: Ints,
    width: int,
    is_regression: bool,
    bounds: tuple[float, float],
    sums: ClassSums,
) -> Node:
    """Total a node's rows, and renumber its classes without those it lacks."""
    weight, payload_sum, totals = 0, 0, sums.totals
    if is_regression:
        for i in range(len(keys)):
            weight += weight_of(keys[i])
            payload_sum += payloads[i]
        totals[0], totals[1], n_present = weight, payload_sum, 2
    elif width == 2:
        for i in range(len(keys)):
            weight += weight_of(keys[i])
            payload_sum += weight_of(keys[i]) & -payloads[i]
        totals[0], totals[1] = weight - payload_sum, payload_sum
        n_present = 2 if 0 < payload_sum < weight else 1
    else:
        for i in range(len(keys)):
            add_to_class(sums, i, payloads[i], weight_of(keys[i]))
        n_present = 0
        for slot in range(width):
            total = take_class(sums, slot)
            sums.new_slots[slot], totals[unsigned(n_present)] = n_present, total
            n_present += total > 0
            weight += total
        if 1 < n_present < width:
            for i in range(len(keys)):
                payloads[i] = sums.new_slots[unsigned(payloads[i])]
    return Node(keys, payloads, n_present, totals, is_regression, weight, bounds)


@inline
def gain_scale(node: Node) -> float:
    """With two classes, only the second's squared error is computed. The first's is the same."""
    return node.weight * (2.0 if node.width == 2 and not node.is_regression else 1.0)


@routine
def mean_of(keys: Ints, payloads: Ints, is_regression: bool) -> float:
    """The mean target in the payloads' units or, of two classes, the second's share."""
    weight = total = 0
    for i in range(len(keys)):
        weight += weight_of(keys[i])
        total += payloads[i] if is_regression else weight_of(keys[i]) * payloads[i]
    return total / weight
