"""Growing one boosted tree, always at the leaf that gains most (Ke and others, 2017)."""

import numpy as np

from core.arrays import Floats, Ints, Mask, Words
from core.data.randomness import below
from core.runtime.jit import inline, routine, signed
from core.trees import nodes
from core.trees.gbdt import quantiles
from core.trees.gbdt.cuts import can_split
from core.trees.gbdt.gradients import share_of
from core.trees.gbdt.monotone import bounded_value, divide_bounds, restore_order
from core.trees.gbdt.packing import count_of, field_sizes, gradient_of, hessian_of, rescale
from core.trees.gbdt.phases import (
    FILL,
    LIST,
    PACK,
    QUANTILE,
    SEARCH,
    SPLIT,
    UPDATE,
    Grower,
    add_up,
    run_phase,
)
from core.trees.gbdt.state import HESSIAN, NET, PACKED, SIZE, SQUARES, BoostingParams, Workspace

_MOST_PACKINGS = 16
_ROWS_PER_FEATURE_BY_PARTS = 100
"""With fewer, adding up the parts' histograms costs more than reading each other's rows."""


@routine
def grow(
    grower: Grower, random_state: Words, scales: Floats, words: Ints, values: Floats, gains: Floats
) -> int:
    """Grow the tree of the `step`'s output and seed, add it to the scores, and give its length.

    `values` and `gains` are for each position in `words`. `scales` are tried, and then renewed.
    """
    layout, _, params, space, _ = grower
    step, leaves = space.step[0], space.leaves
    step.random_cuts = below(random_state, 1 << 20) < params.random_cuts * (1 << 20)
    _make_root(grower, scales)
    n_words = 1
    while True:
        _search_newest(grower, random_state)
        best = 0
        for slot in range(1, step.n_leaves):
            best = slot if leaves[slot].gain > leaves[best].gain else best
        leaf = leaves[best]
        if leaf.gain <= 0 or step.n_leaves == len(leaves):
            break
        index, n_set = nodes.feature_of(leaf.split), 0
        split = leaf.split - index + layout.features[index].number
        if nodes.is_by_levels(split):
            bits = space.level_sets[best][: nodes.set_words(layout.features[index].n_bins)]
            split, n_set = nodes.store_set(split, bits, words[n_words + 2 :])
        words[leaf.position] = nodes.with_children(split, n_words - leaf.position)
        gains[leaf.position] = leaf.gain * step.per_hessian / step.per_gradient**2
        _split_leaf(space, params, best, n_words, layout.features[index].direction)
        n_words += 2 + n_set

    if params.leaf_quantile:
        _take_quantiles(grower)
    else:
        _take_newton_steps(space, params)
    run_phase(grower, signed(UPDATE))
    for slot in range(step.n_leaves):
        words[leaves[slot].position], values[leaves[slot].position] = nodes.LEAF, space.values[slot]
    return n_words


@inline
def _make_root(grower: Grower, scales: Floats) -> None:
    space, (gradient_size, hessian_size) = grower.space, field_sizes(grower.params.packing)
    step, root, sums = space.step[0], space.leaves[0], space.part_sums[0][: PACKED + 1]
    for _ in range(_MOST_PACKINGS):
        step.per_gradient, step.per_hessian = scales[0], scales[1]
        run_phase(grower, signed(PACK))
        for part in range(1, len(space.part_sums)):
            for index in range(len(sums)):
                sums[index] += space.part_sums[part, index]
        succeeded = add_up(grower, sums)
        # No set of rows has a larger sum than all that rise, or all that fall.
        largest = (sums[SIZE] + abs(sums[NET])) / 2
        scales[0], gradients_fit = rescale(scales[0], share_of(largest, gradient_size))
        scales[1], hessians_fit = rescale(scales[1], share_of(float(sums[HESSIAN]), hessian_size))
        if (gradients_fit and hessians_fit) or not succeeded:
            break
    root.position, root.depth, root.total = 0, 0, sums[PACKED]
    root.lower, root.upper = -np.inf, np.inf
    step.n_leaves, step.smaller, step.larger = 1, 0, -1


@inline
def _search_newest(grower: Grower, random_state: Words) -> None:
    """Give the two children of the last split their rows, and find their best splits.

    At first there is only the root.
    """
    layout, _, params, space, _ = grower
    step, packing = space.step[0], params.packing
    smaller, larger = space.leaves[step.smaller], space.leaves[max(step.larger, 0)]
    n_children, n_rows = (
        1 + (step.larger >= 0),
        count_of(packing, smaller.total) << packing.count_shift,
    )
    worthwhile = step.n_leaves < len(space.leaves) and (
        can_split(larger, params, step.per_hessian) or can_split(smaller, params, step.per_hessian)
    )
    is_long = n_rows > _ROWS_PER_FEATURE_BY_PARTS * len(layout.features)
    step.by_parts = is_long and len(space.part_histograms) > 0
    run_phase(grower, SPLIT * (n_children - 1) + LIST * worthwhile)
    if worthwhile:
        # The squares travel with the histogram, in the padding at its end.
        cells, squares = space.histograms[step.smaller], 0
        for part in range(len(space.part_sums)):
            squares += space.part_sums[part, SQUARES]
        if params.exchange_address:
            run_phase(grower, signed(FILL))
            cells[-1] = squares
            worthwhile, squares = add_up(grower, cells), cells[-1]
        larger.squares -= squares
        smaller.squares = squares
    if worthwhile:
        for child in range(n_children * (params.max_features < len(layout.features))):
            _draw(space.drawn[child], params.max_features, random_state)
        # With no exchange to wait for, a strip is searched while it is still in the cache.
        run_phase(grower, SEARCH + FILL * (params.exchange_address == 0))
    for child in range(n_children):
        slot = step.larger if child else step.smaller
        leaf = space.leaves[slot]
        leaf.gain = 0.0
        for strip in range(len(space.found) if worthwhile else 0):
            found = space.found[strip, child]
            if found.gain > leaf.gain:
                leaf.gain, leaf.split, leaf.left_total = found.gain, found.split, found.left_total
                for index in range(space.level_sets.shape[1] * nodes.is_by_levels(found.split)):
                    space.level_sets[slot, index] = space.found_sets[strip, child, index]


@inline
def _draw(drawn: Mask, n_wanted: int, random_state: Words) -> None:
    for feature in range(len(drawn)):
        drawn[feature] = below(random_state, len(drawn) - feature) < n_wanted
        n_wanted -= drawn[feature]


@inline
def _split_leaf(
    space: Workspace, params: BoostingParams, slot: int, left_position: int, direction: int
) -> None:
    """The larger child takes over its parent's slot, and with it the parent's histogram."""
    packing, step = params.packing, space.step[0]
    larger, smaller = space.leaves[slot], space.leaves[step.n_leaves]
    n_rows, left_total = count_of(packing, larger.total), larger.left_total
    step.larger, step.smaller = slot, step.n_leaves
    step.smaller_is_right = 2 * count_of(packing, left_total) > n_rows
    step.n_leaves += 1
    smaller.total = larger.total - left_total if step.smaller_is_right else left_total
    larger.total -= smaller.total
    smaller.position = left_position + step.smaller_is_right
    larger.position = left_position + 1 - step.smaller_is_right
    smaller.depth = larger.depth = larger.depth + 1

    smaller.sibling, smaller.side = slot, direction if step.smaller_is_right else -direction
    l2, bounds = params.l2 * step.per_hessian, (larger.lower, larger.upper)
    both = bounded_value(packing, smaller.total, l2, bounds)[0]
    both += bounded_value(packing, larger.total, l2, bounds)[0]
    divide_bounds(smaller, larger, both / 2)


@inline
def _take_newton_steps(space: Workspace, params: BoostingParams) -> None:
    step = space.step[0]
    scale = step.per_hessian / step.per_gradient
    for slot in range(step.n_leaves):
        leaf = space.leaves[slot]
        hessian = max(hessian_of(params.packing, leaf.total), 1) / step.per_hessian
        newton = gradient_of(params.packing, leaf.total) / step.per_gradient / (hessian + params.l2)
        newton = min(max(newton, leaf.lower * scale), leaf.upper * scale)
        newton = min(max(newton, -params.max_step), params.max_step)
        space.values[slot] = params.learning_rate * newton


@inline
def _take_quantiles(grower: Grower) -> None:
    params, space, step = grower.params, grower.space, grower.space.step[0]
    leaves, weights = space.leaves[: step.n_leaves], space.byte_weights[0][: step.n_leaves]
    for shift in range(quantiles.FIRST_SHIFT, -1, -8):
        step.shift = shift
        run_phase(grower, QUANTILE + LIST * (shift == quantiles.FIRST_SHIFT))
        quantiles.add_parts(space.byte_weights, len(leaves))
        add_up(grower, weights)
        for slot in range(len(leaves)):
            quantiles.choose_byte(leaves[slot], weights[slot], shift, params.leaf_quantile)
    for slot in range(len(leaves)):
        space.values[slot] = params.learning_rate * quantiles.chosen_residual(leaves[slot])
    if params.monotone:
        restore_order(leaves, space.values, params.packing)
