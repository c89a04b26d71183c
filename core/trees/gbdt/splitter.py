"""The best splits of two sibling leaves, one strip of features at a time."""

from typing import Any

from core.arrays import Array, Ints
from core.data.randomness import scramble
from core.runtime.jit import inline, routine, signed, unsigned
from core.trees import nodes
from core.trees.gbdt.cuts import NO_CUT, Parent, best_cut, can_split, describe
from core.trees.gbdt.histogram import subtract
from core.trees.gbdt.layout import Layout
from core.trees.gbdt.packing import count_of, gradient_of, hessian_of
from core.trees.gbdt.sorting import sort_key, sort_levels
from core.trees.gbdt.state import PADDING, BoostingParams, Workspace
from core.trees.levels import chance_gain

_LEVEL_PRIOR_ROWS = 10


@inline
def search_strip(
    layout: Layout, params: BoostingParams, space: Workspace, strip: int, thread: int
) -> None:
    """Put the best splits of the two newest leaves, among one strip's features, in `space.found`.

    The smaller one's histogram is filled. The larger one's is still their parent's.
    """
    step, scratch, features = space.step[0], space.scratch, layout.features
    first, end = layout.strips[strip].first_feature, layout.strips[strip].end_feature
    inherited, smaller = (
        space.has_cuts[step.larger][strip * PADDING :],
        space.histograms[step.smaller],
    )
    for child in range(1 + (step.larger >= 0)):
        slot = step.larger if child else step.smaller
        leaf, found, cells = space.leaves[slot], space.found[strip, child], space.histograms[slot]
        found.gain = 0.0
        if not can_split(leaf, params, step.per_hessian):
            continue
        parent, has_cuts = (
            describe(leaf, params, step.per_hessian),
            space.has_cuts[slot][strip * PADDING :],
        )
        for index in range(first, end):
            has_cuts[index] = inherited[index]
            if not has_cuts[index]:
                continue
            feature = features[index]
            if child:
                subtract(cells, smaller, feature.first_cell, feature.end_cell)
            if not space.drawn[child, index]:
                continue
            own, draw, gains = cells[feature.first_cell :], 0, scratch.gains[thread]
            if step.random_cuts:
                bits = scramble(step.seed + (leaf.position << 20) + feature.number)
                draw = signed(bits >> unsigned(33))
            if feature.n_levels:
                buffers = (
                    scratch.levels[thread],
                    scratch.level_keys[thread],
                    scratch.level_sums[thread],
                )
                level_set = space.found_sets[strip, child]
                own = own[: feature.n_bins]
                _try_levels(
                    own, leaf.squares, parent, draw, index, found, level_set, gains, buffers
                )
            else:
                has_cuts[index] = _try_thresholds(own, feature, parent, draw, index, found, gains)


@inline
def _try_thresholds(
    sums: Ints, feature: Any, parent: Parent, draw: int, index: int, found: Any, gains: Array
) -> bool:
    """Missing values are in the first bin, and are tried on the left and then on the right.

    Says whether any cut leaves enough on both sides.
    """
    missing, n_bins, has_cuts = sums[0], feature.n_bins, False
    for missing_right in range(1 + (missing != 0)):
        taken_off = missing * missing_right
        gain, first = best_cut(
            sums, n_bins, taken_off, parent, feature.direction, draw, found.gain, gains
        )
        has_cuts |= first != NO_CUT
        if first < 0:
            continue
        last = first
        while last + 1 < n_bins and sums[last + 1] == sums[first]:
            last += 1
        found.gain, found.left_total = gain, sums[first] - taken_off
        # A cut between the missing values and the rest must hold for every number.
        threshold = 0 if first == 0 else last if last + 1 == n_bins else (first + last) // 2
        go_right = missing_right == 1 if missing else _right_is_heavier(parent, found.left_total)
        found.split = nodes.threshold_split(index, threshold, go_right)
    return has_cuts


@routine
def _try_levels(
    cells: Ints,
    squares: int,
    parent: Parent,
    draw: int,
    index: int,
    found: Any,
    level_set: Ints,
    gains: Array,
    buffers: tuple[Ints, Array, Ints],
) -> None:
    """Sort the levels by their mean gradient, shrunk towards the parent's, and cut that order."""
    packing, (levels, keys, sums) = parent.packing, buffers
    hessian = max(hessian_of(packing, parent.total), 1)
    prior = _LEVEL_PRIOR_ROWS * hessian / count_of(packing, parent.total)
    present, n_levels, bound = levels[0], 0, 0.0
    for bin_ in range(len(cells)):
        present[unsigned(n_levels)] = bin_
        n_levels += cells[bin_] != 0
    for position in range(n_levels):
        cell = cells[unsigned(present[position])]
        weight = hessian_of(packing, cell)
        excess = gradient_of(packing, cell) - parent.value * weight
        keys[position] = sort_key(excess / (weight + prior))
        bound += excess * excess / max(weight, 1e-3)
    noise = squares - gradient_of(packing, parent.total) ** 2 / count_of(packing, parent.total)
    chance = chance_gain(n_levels, len(cells), max(noise, 0.0) / hessian)
    # No split in two can gain more than one into every level.
    if n_levels < 2 or bound * 1.001 - chance <= found.gain:
        return
    order, total = levels[1][:n_levels], 0
    sort_levels(present[:n_levels], keys, order, sums)
    for position in range(n_levels):
        total += cells[unsigned(order[position])]
        sums[position] = total
    gain, last = best_cut(sums, n_levels, signed(0), parent, signed(0), draw, chance, gains)
    if last >= 0 and gain - chance > found.gain:
        found.gain, found.left_total = gain - chance, sums[last]
        found.split = nodes.level_split(index)
        nodes.write_set(level_set, order, last + 1, _right_is_heavier(parent, sums[last]))


@inline
def _right_is_heavier(parent: Parent, left: int) -> bool:
    return 2 * count_of(parent.packing, left) < count_of(parent.packing, parent.total)
