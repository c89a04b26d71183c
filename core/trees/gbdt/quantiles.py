"""Each leaf's weighted quantile of its residuals, for a loss without curvature.

It is found one byte at a time, from the highest. A pass sums the weight of the leaf's remaining
rows by that byte of their residual, and keeps those whose byte holds the quantile. The sums are
integers, so shards can add theirs up.
"""

from typing import Any

import numpy as np

from core.arrays import Indices, Ints
from core.runtime.intrinsics import bits_of_double, double_of_bits
from core.runtime.jit import inline, routine, signed, unsigned
from core.trees.gbdt.state import FITTED, ScoredRows, Workspace

FIRST_SHIFT = 56
_UNITS_PER_WEIGHT = 2.0**24
_MAGNITUDE = (1 << 63) - 1
_SIGN = -(1 << 63)


@routine
def weigh_bytes(rows: ScoredRows, space: Workspace, slot: int) -> None:
    """One pass over one leaf. Its remaining rows are kept in `moving_right`, which is free."""
    leaf, shift, sums = space.leaves[slot], space.step[0].shift, space.byte_weights[slot]
    kept = space.moving_right[leaf.first_row :]
    for byte in range(len(sums)):
        sums[byte] = 0
    if shift < FIRST_SHIFT:
        leaf.n_kept = _weigh(rows, kept[: leaf.n_kept], kept, leaf.prefix, shift, sums)
        return
    leaf.prefix = leaf.n_kept = 0
    for block in range(len(space.spans)):
        span = space.spans[block, slot, FITTED]
        members = space.order[span.start : span.stop]
        leaf.n_kept += _weigh(rows, members, kept[leaf.n_kept :], 0, shift, sums)


@routine
def _weigh(
    rows: ScoredRows, members: Indices, kept: Indices, prefix: int, shift: int, sums: Ints
) -> int:
    """Keep the members whose higher bytes are those of `prefix`, and give their number."""
    scores, higher, n_kept = rows.scores[0], -256 << shift, 0
    for index in range(len(members)):
        row = members[index]
        key = _flip_negative(bits_of_double(rows.target[row] - scores[row])) ^ _SIGN
        matches = signed(key & higher == prefix)
        weight = signed(np.ceil(rows.weights[row] * _UNITS_PER_WEIGHT))
        sums[unsigned((key >> shift) & 255)] += weight * matches
        kept[unsigned(n_kept)] = row
        n_kept += matches
    return n_kept


@inline
def choose_byte(leaf: Any, sums: Ints, shift: int, quantile: float) -> None:
    """Of the least residual with that share of the weight at or below it."""
    if shift == FIRST_SHIFT:
        total = 0
        for byte in range(len(sums)):
            total += sums[byte]
        leaf.wanted = min(max(signed(quantile * total + 0.5), 1), total)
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
