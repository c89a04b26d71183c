"""The best cut of one feature's cumulative sums.

With G and H the sums of gradients and Hessians, a leaf's value is G / (H + l2), and a split gains
G² / (H + l2) of both children less that of their parent.
"""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Ints
from core.runtime.intrinsics import bits_of_float, float_of_bits, lowest_bit
from core.runtime.jit import inline, narrow, routine, single, unsigned
from core.runtime.vectors import convert, highest_lane, load, repeat, store, to_bits, view, where
from core.trees.gbdt.monotone import bounded_value
from core.trees.gbdt.packing import (
    Packing,
    count_of,
    counted,
    gradient_of,
    hessian_of,
    unpack_lanes,
)
from core.trees.gbdt.state import BoostingParams

NO_CUT, NONE_BETTER = -2, -1
_MIN_HESSIAN = 1e-3
_LANES = np.arange(8, dtype=np.int32)


class Parent(NamedTuple):
    """The leaf to be split, in packed units."""

    packing: Packing
    total: int
    value: float
    l2: float
    min_hessian: int
    min_count: int
    monotone: bool
    bounds: tuple[float, float]


@inline
def describe(leaf: Any, params: BoostingParams, per_hessian: float) -> Parent:
    packing, total, l2 = params.packing, leaf.total, params.l2 * per_hessian
    return Parent(
        packing=packing,
        total=total,
        value=gradient_of(packing, total) / max(hessian_of(packing, total) + l2, 1.0),
        l2=l2,
        min_hessian=int(min(_MIN_HESSIAN * per_hessian, 2.0**30)) + 1,
        min_count=counted(packing, params.min_rows),
        monotone=params.monotone,
        bounds=(leaf.lower, leaf.upper),
    )


@routine
def best_cut(
    sums: Ints,
    n_bins: int,
    taken_off: int,
    parent: Parent,
    direction: int,
    random_draw: int,
    to_beat: float,
    gains: Array,
) -> tuple[float, int]:
    """The best cut's gain and last left bin; or `NONE_BETTER`, or `NO_CUT` if none has enough rows.

    `taken_off` is moved from the left of every cut to its right. Random bits, unless they are 0,
    choose the one cut to try. Gains are float32, eight at a time, so gradients are measured from
    the parent's own value, which keeps the small differences that matter.
    """
    packing, total = parent.packing, parent.total
    fewest = count_of(packing, taken_off) + parent.min_count
    most = count_of(packing, total + taken_off) - parent.min_count
    start, stop = _between(sums, n_bins, packing, fewest, most)
    if start >= stop:
        return 0.0, NO_CUT
    if random_draw:
        start += (random_draw * (stop - start)) >> 31
        stop = start + 1
    value, l2, floor = single(parent.value), single(parent.l2), parent.min_hessian
    gradient, hessian = unpack_lanes(packing, repeat(total, 8))
    highest, cuts = repeat(narrow(0), 8), load(_LANES, 0, 8) + start
    for cut in range(start, stop, 8):
        left_gradient, left_hessian = unpack_lanes(packing, load(sums, cut, 8) - taken_off)
        right_hessian = hessian - left_hessian
        least_hessian = where(left_hessian < right_hessian, left_hessian, right_hessian)
        weight_a, weight_b = convert(left_hessian, single) + l2, convert(right_hessian, single) + l2
        a = convert(left_gradient, single) - weight_a * value
        b = convert(gradient - left_gradient, single) - weight_b * value
        gain = (a * a * weight_b + b * b * weight_a) / (weight_a * weight_b)
        bits = where((least_hessian > floor - 1) & (cuts < stop), view(gain, narrow), 0)
        store(gains, cut, bits)
        highest, cuts = where(bits > highest, bits, highest), cuts + 8
    best = highest_lane(highest)
    if parent.monotone:
        best = _constrain(sums[start:stop], taken_off, parent, direction, gains[start:stop])
    best_gain = float_of_bits(best) - parent.l2 * parent.value**2
    if not best_gain > to_beat:
        return 0.0, NONE_BETTER
    while not to_bits(load(gains, start, 8) == best):
        start += 8
    return best_gain, start + lowest_bit(to_bits(load(gains, start, 8) == best))


@inline
def _constrain(cuts: Ints, taken_off: int, parent: Parent, direction: int, gains: Array) -> int:
    """Take off each gain what the bounds cost, or all if it breaks the order. Gives the best."""
    packing, l2, bounds, best = parent.packing, parent.l2, parent.bounds, narrow(0)
    _, lost_already = bounded_value(packing, parent.total, l2, bounds)
    for index in range(len(cuts)):
        left_total = cuts[index] - taken_off
        left, lost_left = bounded_value(packing, left_total, l2, bounds)
        right, lost_right = bounded_value(packing, parent.total - left_total, l2, bounds)
        gain = float_of_bits(gains[index]) + lost_already - lost_left - lost_right
        in_order = left != right and direction * (right - left) >= 0
        allowed = gains[index] != 0 and in_order and gain > 0
        gains[index] = bits_of_float(single(gain if allowed else 0.0))
        best = max(best, gains[index])
    highest: int = best
    return highest


@inline
def _between(sums: Ints, n_bins: int, packing: Packing, fewest: int, most: int) -> tuple[int, int]:
    """The stretch whose cumulative counts are from `fewest` to `most`, by two bisections."""
    start, stop, span = 0, 0, n_bins
    while span:
        half = (span + 1) >> 1
        start += half * (count_of(packing, sums[unsigned(start + half - 1)]) < fewest)
        stop += half * (count_of(packing, sums[unsigned(stop + half - 1)]) <= most)
        span -= half
    return start, stop
