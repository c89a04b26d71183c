"""The first pass of a tree over the rows: find each one's gradient and Hessian, and pack them."""

from typing import Any

import numpy as np

from core.arrays import Ints, Singles
from core.objectives.loss import Batch
from core.runtime.callbacks import call
from core.runtime.jit import inline, narrow, routine, signed, single
from core.runtime.vectors import (
    add_lanes,
    convert,
    floor,
    load,
    repeat,
    store,
    to_bits,
    view,
    where,
)
from core.trees.gbdt.packing import Packing
from core.trees.gbdt.state import (
    BLOCK_ROWS,
    HESSIAN,
    NET,
    PACKED,
    SIZE,
    WORD_ROWS,
    BoostingParams,
    Rows,
    Workspace,
    part_bounds,
)

_SUM_UNITS = 256
"""Each block's float sums become integers of so many units, which threads and shards can add."""
_LARGEST_SUM = 2.0**40
_GOLDEN = 0x9E3779B1
_LANES = np.arange(8, dtype=np.uint32)
_LANE_BITS = 1 << _LANES


@inline
def pack_part(rows: Rows, params: BoostingParams, space: Workspace, part: int, thread: int) -> None:
    """Also puts the part's rows in the root, and draws those that the tree fits."""
    step, sums = space.step[0], space.part_sums[part]
    gradients, hessians = space.scratch.singles[thread, 0], space.scratch.singles[thread, 1]
    sums[SIZE] = sums[NET] = sums[HESSIAN] = sums[PACKED] = 0
    start, stop = part_bounds(len(space.packed), part, len(space.part_sums))
    for first in range(start, stop, BLOCK_ROWS):
        block = slice(first, first + BLOCK_ROWS)
        words = slice(first // WORD_ROWS, (first + BLOCK_ROWS) // WORD_ROWS)
        batch = Batch(
            parameter=params.loss_parameter,
            output=step.output,
            scores=rows.scores[step.output][block],
            probabilities=rows.probabilities[step.output][block],
            target=rows.target[block],
            gradients=gradients,
            hessians=hessians,
        )
        call(params.gradient_address, batch)
        weights = rows.weights[block]
        for row in range(len(weights)):
            gradients[row] *= weights[row]
            hessians[row] *= weights[row]
        fittable, fitted, number = rows.fittable[words], space.fitted[words], rows.first + first
        _draw(fittable, fitted, number, step.seed, params.subsample)
        _pack(gradients, hessians, fitted, number, step, params.packing, space.packed[block], sums)
        if params.packing.count_shift and not params.leaf_quantile:
            _drop_zeros(space.packed[block], fitted)
    for byte in range(len(space.slots)):
        slots = space.slots[byte][start:stop]
        for row in range(len(slots)):
            slots[row] = 0


@inline
def _spread(first: int) -> Any:
    """For eight rows from that number on: 32-bit fractions that fill their range evenly."""
    return (load(_LANES, 0, 8) + first) * _GOLDEN


@routine
def _draw(fittable: Ints, fitted: Ints, number: int, seed: int, subsample: float) -> None:
    """By a hash of each row's number in the table, with MurmurHash3's last steps."""
    chance = signed(subsample * 2.0**32)
    for word in range(len(fitted)):
        drawn = 0 if subsample < 1 else -1
        for row in range(0, WORD_ROWS if subsample < 1 else 0, 8):
            bits = _spread(number + word * WORD_ROWS + row) ^ (seed >> 24)
            bits = (bits ^ (bits >> 16)) * 0x85EBCA6B
            drawn |= to_bits((bits ^ (bits >> 13)) * 0xC2B2AE35 < chance) << row
        fitted[word] = fittable[word] & drawn


@routine
def _pack(
    gradients: Singles,
    hessians: Singles,
    fitted: Ints,
    number: int,
    step: Any,
    packing: Packing,
    packed: Ints,
    sums: Ints,
) -> None:
    per_gradient, per_hessian, seed = single(step.per_gradient), single(step.per_hessian), step.seed
    size = net = weight = repeat(single(0), 8)
    total, spread = repeat(signed(0), 8), _spread(number)
    for row in range(0, len(packed), 8):
        bits = fitted[row >> 6] >> (row & 63)
        kept = load(_LANE_BITS, 0, 8) & bits == load(_LANE_BITS, 0, 8)
        gradient = where(kept, load(gradients, row, 8) * per_gradient, 0)
        hessian = where(kept, load(hessians, row, 8) * per_hessian, 0)
        size = size + view(view(gradient, narrow) & 0x7FFFFFFF, single)
        net, weight = net + gradient, weight + hessian
        # Rounding down after adding a number from 0 to 1 has no bias.
        dither = convert((spread + seed) >> 16, single) * 2**-16 + 2**-17
        counts = where(
            kept & (spread <= 0xFFFFFFFF >> packing.count_shift), repeat(narrow(1), 8), 0
        )
        amounts = (
            (convert(convert(floor(gradient + dither), narrow), signed) << packing.gradient_shift)
            + (convert(convert(hessian + dither, narrow), signed) << packing.hessian_shift)
            + convert(counts, signed)
        )
        store(packed, row, amounts)
        total, spread = total + amounts, spread + 8 * _GOLDEN
    sums[SIZE] += _as_integer(add_lanes(size))
    sums[NET] += _as_integer(add_lanes(net))
    sums[HESSIAN] += _as_integer(add_lanes(weight))
    sums[PACKED] += add_lanes(total)


@routine
def _drop_zeros(packed: Ints, fitted: Ints) -> None:
    """Among tens of millions of rows, most are rounded to 0 and need not be summed."""
    for word in range(len(fitted)):
        fitted[word] &= ~to_bits(load(packed, word * WORD_ROWS, WORD_ROWS) == 0)


@inline
def share_of(total: float, field_size: int) -> float:
    """How much of a field a sum of blocks fills. Of one that was cut off, only that it is huge."""
    return total / (_SUM_UNITS * field_size) if 2 * total < _LARGEST_SUM else 1e6


@inline
def _as_integer(amount: float) -> int:
    units = amount * _SUM_UNITS
    whole: int = signed(units if abs(units) < _LARGEST_SUM else _LARGEST_SUM)
    return whole
