"""The best splits of two sibling leaves, one tile of features at a time.

With G and H the sums of gradients and Hessians, a leaf's value is G / (H + l2), and a split gains
G² / (H + l2) of both children less that of their parent.
"""

from typing import Any, NamedTuple

from core.arrays import Array, Ints
from core.data.randomness import scramble
from core.runtime.intrinsics import bits_of_float, float_of_bits
from core.runtime.jit import inline, narrow, routine, signed, single, unsigned
from core.trees import nodes
from core.trees.gbdt.histogram import BinnedFeatures, accumulate, fill
from core.trees.gbdt.monotone import bounded_value
from core.trees.gbdt.packing import Packing, count_of, gradient_of, hessian_of
from core.trees.gbdt.state import FITTED, BoostingParams, Scratch, Workspace
from core.trees.levels import chance_gain, sort_by_key

_MIN_HESSIAN = 1e-3
_LEVEL_PRIOR_ROWS = 10


class _Parent(NamedTuple):
    """The leaf to be split, in packed units."""

    packing: Packing
    total: int
    value: float
    l2: float
    min_hessian: int
    min_count: int
    random_draw: int
    """0, or random bits that choose the one cut to try."""
    monotone: bool
    bounds: tuple[float, float]
    direction: int
    """Of the feature that is being scanned."""


@routine
def search_tile(
    features: BinnedFeatures, params: BoostingParams, space: Workspace, tile: int, thread: int
) -> None:
    """Put the best splits of the two newest leaves, among one tile's features, in `space.found`."""
    step, first, end = space.step[0], features.tile_features[tile], features.tile_features[tile + 1]
    start, stop = features.tile_cells[tile], features.tile_cells[tile + 1]
    _complete_histograms(features, space, tile)
    for child in range(1 + (step.larger >= 0)):
        slot = step.larger if child else step.smaller
        leaf, found = space.leaves[slot], space.found[tile, child]
        cells = space.histograms[slot][start:stop]
        found.gain, offset = 0.0, 0
        if not can_split(leaf, params):
            continue
        for feature in range(first, end):
            own = cells[offset : offset + features.n_bins[feature]]
            offset += len(own)
            if not space.drawn[child, feature]:
                continue
            direction = features.directions[feature]
            bits = scramble(step.seed + (leaf.position << 20) + feature) >> unsigned(33)
            random_draw = signed(bits) * step.random_cuts
            parent = _describe(leaf, params, step.per_hessian, random_draw, direction)
            if features.n_levels[feature]:
                level_set = space.found_sets[tile, child]
                _try_levels(
                    own, cells[-1], parent, feature, found, level_set, space.scratch, thread
                )
            else:
                _try_thresholds(own, parent, feature, found, space.scratch.gains[thread])


@routine
def fill_tile(
    features: BinnedFeatures, params: BoostingParams, space: Workspace, tile: int
) -> None:
    """Sum the smaller leaf's rows by bin, before the tile is searched."""
    step, first, end = space.step[0], features.tile_features[tile], features.tile_features[tile + 1]
    start, stop = features.tile_cells[tile], features.tile_cells[tile + 1]
    cells = space.histograms[step.smaller][start:stop]
    for index in range(len(cells)):
        cells[index] = 0
    entries = features.tiles[first * len(space.packed) :]
    for block in range(len(space.spans)):
        span = space.spans[block, step.smaller, FITTED]
        rows = space.order[span.start : span.stop]
        fill(cells, entries, end - first, rows, space.packed, params.packing)


@inline
def _complete_histograms(features: BinnedFeatures, space: Workspace, tile: int) -> None:
    """The larger leaf's histogram holds their parent's, so a subtraction gives it."""
    step, first, end = space.step[0], features.tile_features[tile], features.tile_features[tile + 1]
    start, stop = features.tile_cells[tile], features.tile_cells[tile + 1]
    cells, offset = space.histograms[step.smaller][start:stop], 0
    for feature in range(first, end):
        if not features.n_levels[feature]:
            accumulate(cells[offset : offset + features.n_bins[feature]])
        offset += features.n_bins[feature]
    if step.larger >= 0:
        remainder = space.histograms[step.larger][start:stop]
        for index in range(len(cells)):
            remainder[index] -= cells[index]


@inline
def can_split(leaf: Any, params: BoostingParams) -> bool:
    n_rows = count_of(params.packing, leaf.total)
    fewest = max(
        2 * _counted(params.min_rows, params.packing),
        _counted(params.min_rows_to_split, params.packing),
    )
    allowed: bool = leaf.depth < params.max_depth and n_rows >= fewest
    return allowed


@inline
def _counted(n_rows: int, packing: Packing) -> int:
    return ((n_rows - 1) >> packing.count_shift) + 1


@inline
def _describe(
    leaf: Any, params: BoostingParams, per_hessian: float, random_draw: int, direction: int
) -> _Parent:
    packing, total, l2 = params.packing, leaf.total, params.l2 * per_hessian
    value = gradient_of(packing, total) / max(hessian_of(packing, total) + l2, 1.0)
    min_hessian = int(min(_MIN_HESSIAN * per_hessian, 2.0**30)) + 1
    return _Parent(
        packing=packing,
        total=total,
        value=value,
        l2=l2,
        min_hessian=min_hessian,
        min_count=_counted(params.min_rows, packing),
        random_draw=random_draw,
        monotone=params.monotone,
        bounds=(leaf.lower, leaf.upper),
        direction=direction,
    )


@inline
def _try_thresholds(sums: Ints, parent: _Parent, feature: int, found: Any, gains: Array) -> None:
    """Missing values are in the first bin, and are tried on the left and then on the right."""
    missing = sums[0]
    for missing_right in range(1 + (missing != 0)):
        taken_off = missing * missing_right
        gain, first = _best_cut(sums, taken_off, parent, found.gain, gains)
        if first < 0:
            continue
        last = first
        while last + 1 < len(sums) and sums[last + 1] == sums[first]:
            last += 1
        found.gain, found.left_total = gain, sums[first] - taken_off
        # A cut between the missing values and the rest must hold for every number.
        threshold = 0 if first == 0 else last if last + 1 == len(sums) else (first + last) // 2
        go_right = missing_right == 1 if missing else _right_is_heavier(parent, found.left_total)
        found.split = nodes.threshold_split(feature, threshold, go_right)


@inline
def _try_levels(
    cells: Ints,
    squares: int,
    parent: _Parent,
    feature: int,
    found: Any,
    level_set: Ints,
    scratch: Scratch,
    thread: int,
) -> None:
    """Sort the levels by their mean gradient, shrunk towards the parent's, and cut that order."""
    packing, order = parent.packing, scratch.levels[thread]
    keys, sums = scratch.level_keys[thread], scratch.level_sums[thread]
    hessian = max(hessian_of(packing, parent.total), 1)
    prior = _LEVEL_PRIOR_ROWS * hessian / count_of(packing, parent.total)
    n_levels, bound = 0, 0.0
    for bin_ in range(len(cells)):
        order[unsigned(n_levels)] = bin_
        n_levels += cells[bin_] != 0
    for position in range(n_levels):
        cell = cells[unsigned(order[position])]
        weight = hessian_of(packing, cell)
        excess = gradient_of(packing, cell) - parent.value * weight
        keys[position] = excess / (weight + prior)
        bound += excess * excess / max(weight, 1e-3)
    noise = squares - gradient_of(packing, parent.total) ** 2 / count_of(packing, parent.total)
    chance = chance_gain(n_levels, len(cells), max(noise, 0.0) / hessian)
    # No split in two can gain more than one into every level.
    if n_levels < 2 or bound * 1.001 - chance <= found.gain:
        return
    order, sums = order[:n_levels], sums[:n_levels]
    sort_by_key(order, keys)
    for position in range(n_levels):
        sums[position] = cells[order[position]]
    accumulate(sums)
    gain, last = _best_cut(sums, 0, parent, chance, scratch.gains[thread])
    if last >= 0 and gain - chance > found.gain:
        found.gain, found.left_total = gain - chance, sums[last]
        found.split = nodes.level_split(feature)
        nodes.write_set(level_set, order, last + 1, _right_is_heavier(parent, sums[last]))


@inline
def _right_is_heavier(parent: _Parent, left: int) -> bool:
    return 2 * count_of(parent.packing, left) < count_of(parent.packing, parent.total)


@inline
def _best_cut(
    sums: Ints, taken_off: int, parent: _Parent, to_beat: float, gains: Array
) -> tuple[float, int]:
    """The gain and last left position of the best cut of cumulative sums; -1 if none beats it.

    `taken_off` is moved from the left of every cut to its right. The loop has no branch and works
    in float32, so it takes eight cuts at a time. Gradients are measured from the parent's own
    value, which keeps the small differences that matter.
    """
    packing, total = parent.packing, parent.total
    start = _first_with(sums, packing, count_of(packing, taken_off) + parent.min_count)
    most = count_of(packing, total + taken_off) - parent.min_count
    cuts = sums[start : _first_with(sums, packing, most + 1)]
    if parent.random_draw and len(cuts):
        start += parent.random_draw % len(cuts)
        cuts = sums[start : start + 1]
    value, l2, floor = single(parent.value), single(parent.l2), single(parent.min_hessian)
    gradient, hessian = narrow(gradient_of(packing, total)), narrow(hessian_of(packing, total))
    best = narrow(0)
    for index in range(len(cuts)):
        left = cuts[index] - taken_off
        left_gradient, left_hessian = gradient_of(packing, left), hessian_of(packing, left)
        weight_a, weight_b = single(narrow(left_hessian)), single(narrow(hessian - left_hessian))
        allowed = (weight_a >= floor) & (weight_b >= floor)
        weight_a, weight_b = weight_a + l2, weight_b + l2
        a = single(narrow(left_gradient)) - value * weight_a
        b = single(narrow(gradient - left_gradient)) - value * weight_b
        gain = (a * a * weight_b + b * b * weight_a) / (weight_a * weight_b)
        bits = gains[index] = bits_of_float(gain if allowed else single(0))
        best = max(best, bits)
    if parent.monotone:
        best = _constrain(cuts, taken_off, parent, gains)
    highest = float_of_bits(best) - parent.l2 * parent.value**2
    if not highest > to_beat:
        return 0.0, -1
    position = 0
    while gains[position] != best:
        position += 1
    return highest, start + position


@routine
def _constrain(cuts: Ints, taken_off: int, parent: _Parent, gains: Array) -> int:
    """Take off each gain what the bounds cost, or all if it breaks the order. Gives the best."""
    packing, l2, bounds, best = parent.packing, parent.l2, parent.bounds, narrow(0)
    _, lost_already = bounded_value(packing, parent.total, l2, bounds)
    for index in range(len(cuts)):
        left_total = cuts[index] - taken_off
        left, lost_left = bounded_value(packing, left_total, l2, bounds)
        right, lost_right = bounded_value(packing, parent.total - left_total, l2, bounds)
        gain = float_of_bits(gains[index]) + lost_already - lost_left - lost_right
        in_order = left != right and parent.direction * (right - left) >= 0
        allowed = gains[index] != 0 and in_order and gain > 0
        gains[index] = bits_of_float(single(gain if allowed else 0.0))
        best = max(best, gains[index])
    highest: int = best
    return highest


@inline
def _first_with(sums: Ints, packing: Packing, count: int) -> int:
    """The first position whose cumulative count reaches `count`, by bisection."""
    low, span = 0, len(sums)
    while span:
        half = (span + 1) >> 1
        low += half * (count_of(packing, sums[unsigned(low + half - 1)]) < count)
        span -= half
    return low
