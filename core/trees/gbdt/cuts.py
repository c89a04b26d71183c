"""The best cut of one feature's cumulative sums.

With G and H the sums of gradients and Hessians, a leaf's value is G / (H + l2), and a split gains
G² / (H + l2) of both children less that of their parent.
"""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Ints
from core.runtime.intrinsics import bits_of_float, count_bits, float_of_bits, lowest_bit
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
_RUN = 16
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
def can_split(leaf: Any, params: BoostingParams, per_hessian: float) -> bool:
    packing = params.packing
    fewest = max(2 * counted(packing, params.min_rows), counted(packing, params.min_rows_to_split))
    allowed: bool = (
        leaf.depth < params.max_depth
        and count_of(packing, leaf.total) >= fewest
        and hessian_of(packing, leaf.total) >= 2 * _min_hessian(per_hessian)
    )
    return allowed


@inline
def _min_hessian(per_hessian: float) -> int:
    return int(min(_MIN_HESSIAN * per_hessian, 2.0**30)) + 1


@inline
def describe(leaf: Any, params: BoostingParams, per_hessian: float) -> Parent:
    packing, total, l2 = params.packing, leaf.total, params.l2 * per_hessian
    return Parent(
        packing=packing,
        total=total,
        value=gradient_of(packing, total) / max(hessian_of(packing, total) + l2, 1.0),
        l2=l2,
        min_hessian=_min_hessian(per_hessian),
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
    """The best cut's gain and last left bin; or `NONE_BETTER`, or `NO_CUT` if none is allowed.

    `taken_off` is moved from the left of every cut to its right. Random bits, unless they are 0,
    choose the one cut to try. Gains are float32, eight at a time, so gradients are measured from
    the parent's own value, which keeps the small differences that matter.
    """
    packing, total = parent.packing, parent.total
    fewest = count_of(packing, taken_off) + parent.min_count
    most = count_of(packing, total) + count_of(packing, taken_off) - parent.min_count
    start, stop = _between(sums, n_bins, packing, fewest, most)
    lightest = hessian_of(packing, taken_off) + parent.min_hessian
    heaviest = hessian_of(packing, total) + hessian_of(packing, taken_off) - parent.min_hessian
    while start < stop and hessian_of(packing, sums[unsigned(start)]) < lightest:
        start += 1
    while start < stop and hessian_of(packing, sums[unsigned(stop - 1)]) > heaviest:
        stop -= 1
    if start >= stop:
        return 0.0, NO_CUT
    if random_draw:
        start += (random_draw * (stop - start)) >> 31
        stop = start + 1
    value, l2, hessian = single(parent.value), single(parent.l2), hessian_of(packing, total)
    both = repeat(single(gradient_of(packing, total) - parent.value * (hessian + 2 * parent.l2)), 8)
    highest = bits = repeat(narrow(0), 8)
    for cut in range(start, stop, 8):
        highest = where(bits > highest, bits, highest)
        left_gradient, left_hessian = unpack_lanes(packing, load(sums, cut, 8) - taken_off)
        weight_a = convert(left_hessian, single) + l2
        weight_b = convert(repeat(narrow(hessian), 8) - left_hessian, single) + l2
        a = convert(left_gradient, single) - weight_a * value
        b = both - a
        bits = view((a * a * weight_b + b * b * weight_a) / (weight_a * weight_b), narrow)
        store(gains, cut, bits)
    bits = where(load(_LANES, 0, 8) <= (stop - start - 1) & 7, bits, 0)
    best = highest_lane(where(bits > highest, bits, highest))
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
        allowed = in_order and gain > 0
        gains[index] = bits_of_float(single(gain if allowed else 0.0))
        best = max(best, gains[index])
    highest: int = best
    return highest


@inline
def _between(sums: Ints, n_bins: int, packing: Packing, fewest: int, most: int) -> tuple[int, int]:
    """The stretch whose cumulative counts are from `fewest` to `most`."""
    start = stop = 0
    for last in range(_RUN - 1, n_bins - 1, _RUN):
        count = count_of(packing, sums[unsigned(last)])
        start, stop = start + (count < fewest), stop + (count <= most)
    start, stop = start * _RUN, stop * _RUN
    start += _n_below(sums, start, n_bins, packing, fewest)
    return start, stop + _n_below(sums, stop, n_bins, packing, most + 1)


@inline
def _n_below(sums: Ints, start: int, n_bins: int, packing: Packing, count: int) -> int:
    """In one run. Counting is quicker than bisection, whose branches cannot be foreseen."""
    below = to_bits(load(sums, start, _RUN) & count_of(packing, -1) < count)
    n_below: int = count_bits(below & ((1 << min(n_bins - start, _RUN)) - 1))
    return n_below
