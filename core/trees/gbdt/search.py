"""Histograms of two sibling leaves, and their best splits, one tile of features at a time."""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Bins, Indices, Ints
from core.data.randomness import scramble
from core.runtime.intrinsics import bits_of_float, float_of_bits, prefetch
from core.runtime.jit import inline, narrow, routine, signed, single, unsigned
from core.trees import nodes
from core.trees.gbdt.packing import Packing, count_of, gradient_of, hessian_of
from core.trees.gbdt.state import Features, Settings, Workspace
from core.trees.levels import chance_gain, sort_by_key

_ROWS_AHEAD = 12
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
    dice: int
    """0, or random bits that choose the one cut to try."""


@routine
def search_tile(
    features: Features, settings: Settings, space: Workspace, tile: int, thread: int
) -> None:
    """Fill the smaller leaf's histogram, get the larger's by subtraction, and scan both."""
    step, first, end = space.step[0], features.tile_features[tile], features.tile_features[tile + 1]
    start, stop = features.tile_cells[tile], features.tile_cells[tile + 1]
    cells = space.histograms[step.smaller][start:stop]
    for index in range(len(cells)):
        cells[index] = 0
    entries = features.tiles[first * len(space.packed) :]
    for shard in range(len(space.spans)):
        span = space.spans[shard, step.smaller]
        rows = space.order[0][span[0] : span[1]]
        _fill(cells, entries, end - first, rows, space.packed, settings.packing)
    offset = 0
    for feature in range(first, end):
        if not features.n_levels[feature]:
            _accumulate(cells[offset : offset + features.n_bins[feature]])
        offset += features.n_bins[feature]
    if step.larger >= 0:
        remainder = space.histograms[step.larger][start:stop]
        for index in range(len(cells)):
            remainder[index] -= cells[index]

    for child in range(1 + (step.larger >= 0)):
        slot = step.larger if child else step.smaller
        leaf, found = space.leaves[slot], space.found[tile, child]
        cells, scratch = space.histograms[slot][start:stop], space.scratch[thread]
        found.gain, offset = 0.0, 0
        if not can_split(leaf, settings):
            continue
        for feature in range(first, end):
            own = cells[offset : offset + features.n_bins[feature]]
            offset += len(own)
            if not space.drawn[child, feature]:
                continue
            bits = scramble(step.seed + (leaf.position << 20) + feature) >> unsigned(33)
            dice = signed(bits) * step.random_cuts
            parent = _describe(leaf.total, settings, step.per_hessian, dice)
            if features.n_levels[feature]:
                level_set = space.found_sets[tile, child]
                _try_levels(own, cells[-1], parent, feature, found, level_set, scratch)
            else:
                _try_thresholds(own, parent, feature, found, scratch)


@inline
def can_split(leaf: Any, settings: Settings) -> bool:
    n_rows = count_of(settings.packing, leaf.total)
    allowed: bool = leaf.depth < settings.max_depth and n_rows >= 2 * _min_count(settings)
    return allowed


@inline
def _min_count(settings: Settings) -> int:
    return ((settings.min_rows - 1) >> settings.packing.count_shift) + 1


@inline
def _describe(total: int, settings: Settings, per_hessian: float, dice: int) -> _Parent:
    packing, l2 = settings.packing, settings.l2 * per_hessian
    value = gradient_of(packing, total) / max(hessian_of(packing, total) + l2, 1.0)
    min_hessian = int(min(_MIN_HESSIAN * per_hessian, 2.0**30)) + 1
    return _Parent(packing, total, value, l2, min_hessian, _min_count(settings), dice)


@inline
def _fill(
    cells: Ints, entries: Bins, width: int, rows: Indices, packed: Ints, packing: Packing
) -> None:
    squares, last = 0, len(rows) - 1
    for index in range(len(rows)):
        ahead = rows[unsigned(min(index + _ROWS_AHEAD, last))]
        prefetch(entries, ahead * width + width - 1)
        prefetch(packed, ahead)
        amount, row = packed[rows[index]], entries[unsigned(rows[index] * width) :]
        # Four at a time: the loop's own branch costs as much as one addition.
        for quartet in range(width >> 2):
            for feature in range(4):
                cells[row[unsigned(4 * quartet + feature)]] += amount
        for feature in range(width & 3):
            cells[row[unsigned(width - 1 - feature)]] += amount
        squares += gradient_of(packing, amount) ** 2
    cells[-1] += squares


@inline
def _accumulate(cells: Ints) -> None:
    total = 0
    for index in range(len(cells)):
        total += cells[index]
        cells[index] = total


@inline
def _try_thresholds(sums: Ints, parent: _Parent, feature: int, found: Any, scratch: Ints) -> None:
    missing = sums[0]
    for missing_right in range(1 + (missing != 0)):
        taken_off = missing * missing_right
        gain, first = _best_cut(sums, taken_off, parent, found.gain, scratch[0].view(np.int32))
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
    scratch: Ints,
) -> None:
    packing, order, sums, keys = parent.packing, scratch[1], scratch[2], scratch[3].view(np.float64)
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
    if n_levels < 2 or bound * 1.001 - chance <= found.gain:
        return
    order, sums = order[:n_levels], sums[:n_levels]
    sort_by_key(order, keys)
    for position in range(n_levels):
        sums[position] = cells[order[position]]
    _accumulate(sums)
    gain, last = _best_cut(sums, 0, parent, chance, scratch[0].view(np.int32))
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

    The loop has no branch and works in float32, so it takes eight cuts at a time. Gradients are
    measured from the parent's own value, which keeps the small differences that matter.
    """
    packing, total = parent.packing, parent.total
    start = _first_with(sums, packing, count_of(packing, taken_off) + parent.min_count)
    most = count_of(packing, total + taken_off) - parent.min_count
    cuts = sums[start : _first_with(sums, packing, most + 1)]
    if parent.dice and len(cuts):
        start += parent.dice % len(cuts)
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
    highest = float_of_bits(best) - parent.l2 * parent.value**2
    if not highest > to_beat:
        return 0.0, -1
    position = 0
    while gains[position] != best:
        position += 1
    return highest, start + position


@inline
def _first_with(sums: Ints, packing: Packing, count: int) -> int:
    """The first position whose cumulative count reaches `count`, by bisection."""
    low, span = 0, len(sums)
    while span:
        half = (span + 1) >> 1
        low += half * (count_of(packing, sums[unsigned(low + half - 1)]) < count)
        span -= half
    return low
