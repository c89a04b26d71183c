"""Each leaf's weighted quantile of its residuals, for a loss without curvature.

It is found one byte at a time, from the highest. A pass sums the weight of the leaf's remaining
rows by that byte of their residual, and keeps those whose byte holds the quantile. The sums are
integers, so shards can add theirs up.
"""

from typing import Any

import numpy as np

from core.arrays import Ints
from core.runtime.intrinsics import bits_of_double, double_of_bits
from core.runtime.jit import inline, signed, unsigned
from core.trees.gbdt.partition import slot_of
from core.trees.gbdt.state import N_LISTED, Rows, Workspace

FIRST_SHIFT = 56
_UNITS_PER_WEIGHT = 2.0**24
_MAGNITUDE = (1 << 63) - 1
_SIGN = -(1 << 63)


@inline
def weigh_bytes(rows: Rows, space: Workspace, part: int) -> None:
    """One pass over a part's listed rows. It drops those without their leaf's higher bytes."""
    step, sums, listed = space.step[0], space.byte_weights[part], space.listed[part]
    for slot in range(step.n_leaves):
        for byte in range(256):
            sums[slot, byte] = 0
    scores, shift, n_kept = rows.scores[0], step.shift, 0
    for index in range(space.part_sums[part, N_LISTED]):
        row = listed[index]
        slot = slot_of(space.slots, row)
        key = _flip_negative(bits_of_double(rows.target[row] - scores[row])) ^ _SIGN
        matches = signed((key ^ space.leaves[slot].prefix) & (-256 << shift) == 0)
        weight = np.ceil((rows.weights[row] if len(rows.weights) else 1.0) * _UNITS_PER_WEIGHT)
        sums[slot, unsigned((key >> shift) & 255)] += signed(weight) * matches
        listed[unsigned(n_kept)] = row
        n_kept += matches
    space.part_sums[part, N_LISTED] = n_kept


@inline
def add_parts(byte_weights: Ints, n_leaves: int) -> None:
    """To the first part's."""
    for part in range(1, len(byte_weights)):
        for slot in range(n_leaves):
            for byte in range(256):
                byte_weights[0, slot, byte] += byte_weights[part, slot, byte]


@inline
def choose_byte(leaf: Any, sums: Ints, shift: int, quantile: float) -> None:
    """Of the least residual with that share of the weight at or below it."""
    if shift == FIRST_SHIFT:
        total = 0
        for byte in range(len(sums)):
            total += sums[byte]
        leaf.prefix, leaf.wanted = 0, min(max(signed(quantile * total + 0.5), 1), total)
    byte = 0
    while byte < 255 and sums[byte] < leaf.wanted:
        leaf.wanted -= sums[byte]
        byte += 1
    leaf.prefix |= byte << shift


@inline
def chosen_residual(leaf: Any) -> float:
    """After the last pass. It is 0 for a leaf without weight."""
    residual: float = double_of_bits(_flip_negative(leaf.prefix ^ _SIGN))
    return residual if leaf.wanted else 0.0


@inline
def _flip_negative(bits: int) -> int:
    """Takes a float's bits to an integer of the same order, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE)
