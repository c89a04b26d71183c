"""The cuts of one feature in a twig: a subtree of at most 32 rows, each in a lane of a vector.

A set of rows is an integer with a bit for each. Every lane tries its own bin as the cut, and the
node's rows are added to all lanes that they lie to the right of. That takes no histogram and no
sort. A lane outside the node only repeats a cut, so none has to be masked.
"""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints, Words
from core.data.randomness import below
from core.runtime.intrinsics import float_of_bits, lowest_bit
from core.runtime.jit import inline, kernel, narrow, signed, single, unsigned
from core.runtime.vectors import (
    add_lanes,
    convert,
    highest_lane,
    load,
    repeat,
    store,
    to_bits,
    view,
    where,
)

TWIG_ROWS = 32
COUNT_BITS = 63
"""The low bits of a row's weight are 1, so those of a sum count its rows."""
_LANE_NUMBERS = np.arange(TWIG_ROWS, dtype=np.int32)
_LANE_BITS = np.int32(1) << _LANE_NUMBERS


class Twig(NamedTuple):
    bins: Array
    """(features, 2, rows), flat: the bins, and room for another order of them."""
    loaded: Ints
    """For each feature, the position of the twig whose bins are there."""
    missing: Ints
    """For each feature, the rows that lack it."""
    targets: Floats
    weights: Array
    amounts: Array
    """Each row's weight times its target's excess over the node's mean."""
    alike: Ints
    """For each row, those that have its target."""
    listed: Ints
    """Spare, for the keys or bins of some rows."""
    pending: Ints
    """(nodes, 4): a stack of each one's position, rows, depth and number of constant features."""


class TwigNode(NamedTuple):
    rows: int
    weight: int
    by_class: bool
    """Whether it has more than two classes. If not, its targets are in `Twig.amounts`."""
    perfect_gain: float
    """With two classes: the gain of parting them, less a rounding. No other feature can beat it."""


@kernel
def new_twig(n_features: int) -> Twig:
    return Twig(
        bins=np.zeros(2 * n_features * TWIG_ROWS, np.int32),
        loaded=np.full(n_features, -1),
        missing=np.zeros(n_features, np.int64),
        targets=np.zeros(TWIG_ROWS),
        weights=np.ones(TWIG_ROWS, np.int32),
        amounts=np.zeros(TWIG_ROWS, np.float32),
        alike=np.zeros(TWIG_ROWS, np.int64),
        listed=np.zeros(TWIG_ROWS, np.int64),
        pending=np.zeros((TWIG_ROWS + 1, 4), np.int64),
    )


@inline
def only(rows: int, lanes: Any, otherwise: int) -> Any:
    """The lanes of some rows, and a number in the others."""
    return where(load(_LANE_BITS, 0, TWIG_ROWS) & rows == 0, otherwise, lanes)


@inline
def highest_of(rows: int, lanes: Any) -> int:
    """Of lanes that are not negative. -1 if there are no rows."""
    highest: int = signed(highest_lane(only(rows, lanes, -1)))
    return highest


@inline
def lowest_of(rows: int, lanes: Any) -> int:
    lowest: int = ~signed(highest_lane(only(rows, lanes ^ -1, -(1 << 31))))
    return lowest


@inline
def best_cut(twig: Twig, node: TwigNode, at: int, min_rows: int) -> tuple[float, int]:
    """The highest gain of a cut of the order at `at`, or -1 if none is allowed, and that cut."""
    cuts = load(twig.bins, at, TWIG_ROWS)
    if node.by_class:
        right, _, _ = _add_rows(twig, node.rows, at, cuts, False)
        rest, squares = node.rows, repeat(single(0), TWIG_ROWS)
        while rest:
            part = rest & twig.alike[unsigned(lowest_bit(rest))]
            of_class, _, total = _add_rows(twig, part, at, cuts, False)
            share = single(total) / single(node.weight)
            excess = convert(of_class, np.float32) - convert(right, np.float32) * share
            rest, squares = rest ^ part, squares + excess * excess
    else:
        right, excess, _ = _add_rows(twig, node.rows, at, cuts, False)
        squares = excess * excess
    left = repeat(narrow(node.weight), TWIG_ROWS) - right
    sides = convert(left, np.float32) * convert(right, np.float32)
    # A gain's bits sort as the gain does. The lowest are given up for the lane's number.
    records = (view(squares / sides, np.int32) & -TWIG_ROWS) + load(_LANE_NUMBERS, 0, TWIG_ROWS)
    records = where(sides == 0, -1, records)
    if min_rows > 1:
        records = where(left & COUNT_BITS < min_rows, -1, records)
        records = where(right & COUNT_BITS < min_rows, -1, records)
    best = highest_lane(records)
    gain = np.float64(float_of_bits(narrow(best & -TWIG_ROWS))) * node.weight if best >= 0 else -1.0
    return gain, signed(twig.bins[unsigned(at + (best & (TWIG_ROWS - 1)))])


@inline
def random_cut(
    twig: Twig, node: TwigNode, at: int, is_category: bool, random_state: Words
) -> tuple[float, int]:
    """Like `best_cut`. A category is cut above a random one of its levels."""
    order, rows = load(twig.bins, at, TWIG_ROWS), node.rows
    highest = highest_of(rows, order)
    if is_category:
        lower, n_cuts = rows & to_bits(order < highest), 0
        while lower:
            twig.listed[n_cuts] = level = twig.bins[unsigned(at + lowest_bit(lower))]
            lower, n_cuts = lower & ~to_bits(order == level), n_cuts + 1
        cut = twig.listed[below(random_state, n_cuts)]
    else:
        lowest = lowest_of(rows, order)
        cut = lowest + below(random_state, highest - lowest)
    on_right = where(order > cut, only(rows, load(twig.weights, 0, TWIG_ROWS), 0), 0)
    right, rest, squares = signed(add_lanes(on_right)), rows * node.by_class, 0.0
    while rest:
        part = rest & twig.alike[unsigned(lowest_bit(rest))]
        share = add_lanes(only(part, load(twig.weights, 0, TWIG_ROWS), 0)) / node.weight
        rest, squares = (
            rest ^ part,
            squares + (add_lanes(only(part, on_right, 0)) - right * share) ** 2,
        )
    if not node.by_class:
        squares = (
            np.float64(add_lanes(where(order > cut, load(twig.amounts, 0, TWIG_ROWS), 0))) ** 2
        )
    return squares * node.weight / (right * (node.weight - right)), cut


@inline
def _add_rows(twig: Twig, rows: int, at: int, cuts: Any, equal: bool) -> tuple[Any, Any, int]:
    """The weights and amounts of the rows above each cut, or `equal` to it; and their weight."""
    weights, amounts, total = repeat(narrow(0), TWIG_ROWS), repeat(single(0), TWIG_ROWS), 0
    while rows:
        row, rows = lowest_bit(rows), rows & (rows - 1)
        bin_ = twig.bins[unsigned(at + row)]
        weight, amount = twig.weights[unsigned(row)], twig.amounts[unsigned(row)]
        if equal:
            weights = weights + where(cuts == bin_, repeat(weight, TWIG_ROWS), 0)
            amounts = amounts + where(cuts == bin_, repeat(amount, TWIG_ROWS), 0)
        else:
            weights = weights + where(cuts < bin_, repeat(weight, TWIG_ROWS), 0)
            amounts = amounts + where(cuts < bin_, repeat(amount, TWIG_ROWS), 0)
        total += weight
    return weights, amounts, total


@inline
def rank_levels(twig: Twig, node: TwigNode, at: int) -> tuple[int, float]:
    """Put the order of a category's levels, by mean target, after its bins.

    With many classes, the mean is the share of the class that differs most between levels. Gives
    the number of levels, and the node's impurity.
    """
    rows, bins = node.rows, load(twig.bins, at, TWIG_ROWS)
    own = convert(load(twig.weights, 0, TWIG_ROWS), np.float32)
    weights, sums, _ = _add_rows(twig, rows, at, bins, True)
    weights = only(rows, weights, 1)
    means, amounts = sums / convert(weights, np.float32), load(twig.amounts, 0, TWIG_ROWS)
    rest, widest, impurity = rows * node.by_class, -1.0, np.float64(node.weight)
    if not node.by_class:
        impurity = np.float64(add_lanes(amounts * amounts / own))
    while rest:
        part = rest & twig.alike[unsigned(lowest_bit(rest))]
        of_class, _, total = _add_rows(twig, part, at, bins, True)
        excess = convert(of_class, np.float32) / convert(weights, np.float32) - total / node.weight
        spread = add_lanes(only(rows, own * excess * excess, 0))
        if spread > widest:
            widest, means = spread, excess
        rest, impurity = rest ^ part, impurity - total * total / node.weight
    # A negative float's bits are turned over, so that all sort as integers that are not negative.
    # The lowest come from the bin, so that levels with equal means can still be parted.
    bits = view(means, np.int32)
    order = ((bits ^ (bits >> 31 & 0x7FFFFFFF)) >> 9 << 8) + (1 << 30) + (bins & 0xFF)
    store(twig.bins, at + TWIG_ROWS, order)
    if is_constant(twig, rows, at + TWIG_ROWS):
        store(twig.bins, at + TWIG_ROWS, bins)
    shares = repeat(single(1), TWIG_ROWS) / convert(weights & COUNT_BITS, np.float32)
    return int(add_lanes(only(rows, shares, 0)) + 0.5), impurity


@inline
def is_constant(twig: Twig, rows: int, at: int) -> bool:
    first = twig.bins[unsigned(at + lowest_bit(rows))]
    return not rows & ~to_bits(load(twig.bins, at, TWIG_ROWS) == first)
