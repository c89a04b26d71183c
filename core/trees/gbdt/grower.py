"""Growing one boosted tree, always at the leaf that gains most (Ke and others, 2017)."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints, Mask, Words
from core.data.randomness import below
from core.runtime.intrinsics import call_on_cells
from core.runtime.jit import inline, kernel, routine
from core.trees import nodes
from core.trees.gbdt import quantiles, row_tasks, team
from core.trees.gbdt.histogram import BinnedFeatures
from core.trees.gbdt.monotone import bounded_value, divide_bounds, restore_order
from core.trees.gbdt.packing import count_of, gradient_of, hessian_of, scales
from core.trees.gbdt.splitter import can_split, fill_tile, search_tile
from core.trees.gbdt.state import FITTED, BoostingParams, ScoredRows, Workspace

_GRADIENTS, _PACK, _FILL, _SEARCH, _PARTITION, _QUANTILE, _UPDATE = range(7)
_ROWS_WORTH_SHARING = 1500


class Grower(NamedTuple):
    """All that growing a tree reads and writes. A team shares one."""

    features: BinnedFeatures
    rows: ScoredRows
    params: BoostingParams
    space: Workspace


@kernel
def work(grower: Grower, thread: int, output: int, seed: int) -> tuple[Ints, Floats, Floats]:
    """Thread 0 grows a tree and adds it to the scores. Others help until they are dismissed.

    Gives the tree's nodes, each position's value, and each feature's gain.
    """
    max_leaves, n_set_words = grower.space.level_sets.shape
    room = 0 if thread else max_leaves * (2 + n_set_words)
    words, values = np.empty(room, np.int64), np.zeros(room)
    gains, n_words = np.zeros(grower.features.n_all), 0
    if thread:
        phase = team.await_next(grower.space.queue, 0)
        while phase != team.DISMISSED:
            _claim_tasks(grower, phase, thread)
            phase = team.await_next(grower.space.queue, phase)
    else:
        grower.space.step[0].output, grower.space.step[0].seed = output, seed
        random_state = np.full(1, seed, np.uint64)
        n_words = _grow(grower, words, values, gains, random_state)
    return words[:n_words].copy(), values[:n_words].copy(), gains


@routine
def _grow(grower: Grower, words: Ints, values: Floats, gains: Floats, random_state: Words) -> int:
    features, _, params, space = grower
    step, leaves = space.step[0], space.leaves
    step.random_cuts = below(random_state, 1 << 20) < params.random_cuts * (1 << 20)
    _make_root(grower)
    n_words = 1
    while step.n_leaves < len(leaves):
        _search_newest(grower, random_state)
        best = 0
        for slot in range(1, step.n_leaves):
            best = slot if leaves[slot].gain > leaves[best].gain else best
        leaf = leaves[best]
        if leaf.gain <= 0:
            break
        feature = nodes.feature_of(leaf.split)
        gains[features.numbers[feature]] += leaf.gain * step.per_hessian / step.per_gradient**2
        split, n_set = leaf.split - feature + features.numbers[feature], 0
        if nodes.is_by_levels(split):
            bits = space.level_sets[best][: nodes.set_words(features.n_bins[feature])]
            split, n_set = nodes.store_set(split, bits, words[n_words + 2 :])
        words[leaf.position] = nodes.with_children(split, n_words - leaf.position)
        _split_leaf(grower, best, n_words)
        n_words += 2 + n_set

    _set_values(grower)
    _run_phase(grower, _UPDATE, len(space.spans), True)
    for slot in range(step.n_leaves):
        words[leaves[slot].position], values[leaves[slot].position] = nodes.LEAF, leaves[slot].value
    return n_words


@inline
def _set_values(grower: Grower) -> None:
    params, space, step, n_rows = grower.params, grower.space, grower.space.step[0], 0
    for slot in range(step.n_leaves):
        leaf = space.leaves[slot]
        hessian = max(hessian_of(params.packing, leaf.total), 1) / step.per_hessian
        newton = gradient_of(params.packing, leaf.total) / step.per_gradient
        newton /= hessian + params.l2
        scale = step.per_hessian / step.per_gradient
        newton = min(max(newton, leaf.lower * scale), leaf.upper * scale)
        newton = min(max(newton, -params.max_step), params.max_step)
        leaf.value, leaf.first_row = params.learning_rate * newton, n_rows
        for block in range(len(space.spans)):
            span = space.spans[block, slot, FITTED]
            n_rows += span.stop - span.start
    if params.leaf_quantile:
        _take_quantiles(grower)
        if params.monotone:
            restore_order(space.leaves[: step.n_leaves], params.packing)


@inline
def _take_quantiles(grower: Grower) -> None:
    params, space, step = grower.params, grower.space, grower.space.step[0]
    for shift in range(quantiles.FIRST_SHIFT, -1, -8):
        step.shift = shift
        _run_phase(grower, _QUANTILE, step.n_leaves, shift >= quantiles.FIRST_SHIFT - 16)
        _add_up(grower, space.byte_weights[: step.n_leaves])
        for slot in range(step.n_leaves):
            sums = space.byte_weights[slot]
            quantiles.choose_byte(space.leaves[slot], sums, shift, params.leaf_quantile)
    for slot in range(step.n_leaves):
        leaf = space.leaves[slot]
        leaf.value = params.learning_rate * quantiles.chosen_residual(leaf)


@inline
def _make_root(grower: Grower) -> None:
    """Pack this tree's gradients, and make its root."""
    space, n_blocks = grower.space, len(grower.space.spans)
    step, root = space.step[0], space.leaves[0]
    # Other shards' blocks are 0 here, so adding the floats' bits as integers only shares them.
    for block in range(len(space.block_sums)):
        sums = space.block_sums[block]
        sums.rising = sums.falling = sums.hessian = sums.packed = 0
    _run_phase(grower, _GRADIENTS, n_blocks, True)
    _add_up(grower, space.block_sums)
    rising = falling = hessian = 0.0
    for block in range(len(space.block_sums)):
        sums = space.block_sums[block]
        rising, falling = rising + sums.rising, falling + sums.falling
        hessian += sums.hessian
    step.per_gradient, step.per_hessian = scales(
        grower.params.packing, max(rising, falling), hessian
    )
    _run_phase(grower, _PACK, n_blocks, True)
    space.root_total[0] = 0
    for block in range(len(space.block_sums)):
        space.root_total[0] += space.block_sums[block].packed
    _add_up(grower, space.root_total)
    root.position, root.depth, root.total = 0, 0, space.root_total[0]
    root.lower, root.upper = -np.inf, np.inf
    step.n_leaves, step.smaller, step.larger = 1, 0, -1


@inline
def _search_newest(grower: Grower, random_state: Words) -> None:
    """Find the best splits of the root, or of the two children of the last split."""
    space, params, step = grower.space, grower.params, grower.space.step[0]
    n_children = 1 + (step.larger >= 0)
    worthwhile = can_split(space.leaves[max(step.larger, 0)], params)
    if worthwhile and params.exchange_address:
        _run_phase(grower, _FILL, len(space.found), True)
        worthwhile = _add_up(grower, space.histograms[step.smaller])
    if worthwhile:
        if params.max_features < space.drawn.shape[1]:
            for child in range(n_children):
                _draw(space.drawn[child], params.max_features, random_state)
        _run_phase(grower, _SEARCH, len(space.found), True)
    for child in range(n_children):
        slot = step.larger if child else step.smaller
        leaf = space.leaves[slot]
        leaf.gain = 0.0
        for tile in range(len(space.found) if worthwhile else 0):
            found = space.found[tile, child]
            if found.gain > leaf.gain:
                leaf.gain, leaf.split, leaf.left_total = found.gain, found.split, found.left_total
                for index in range(space.level_sets.shape[1] * nodes.is_by_levels(found.split)):
                    space.level_sets[slot, index] = space.found_sets[tile, child, index]


@inline
def _draw(drawn: Mask, n_wanted: int, random_state: Words) -> None:
    for feature in range(len(drawn)):
        drawn[feature] = below(random_state, len(drawn) - feature) < n_wanted
        n_wanted -= drawn[feature]


@inline
def _split_leaf(grower: Grower, slot: int, left_position: int) -> None:
    """The larger child takes over its parent's slot, and with it the parent's histogram."""
    space, packing, step = grower.space, grower.params.packing, grower.space.step[0]
    larger, smaller = space.leaves[slot], space.leaves[step.n_leaves]
    n_rows, left_total = count_of(packing, larger.total), larger.left_total
    step.larger, step.smaller = slot, step.n_leaves
    step.smaller_is_right = 2 * count_of(packing, left_total) > n_rows
    step.n_leaves += 1
    _run_phase(grower, _PARTITION, len(space.spans), n_rows > _ROWS_WORTH_SHARING)
    smaller.total = larger.total - left_total if step.smaller_is_right else left_total
    larger.total -= smaller.total
    smaller.position = left_position + step.smaller_is_right
    larger.position = left_position + 1 - step.smaller_is_right
    smaller.depth = larger.depth = larger.depth + 1

    direction = grower.features.directions[nodes.feature_of(larger.split)]
    smaller.sibling, smaller.side = slot, direction if step.smaller_is_right else -direction
    l2, bounds = grower.params.l2 * step.per_hessian, (larger.lower, larger.upper)
    both = bounded_value(packing, smaller.total, l2, bounds)[0]
    both += bounded_value(packing, larger.total, l2, bounds)[0]
    divide_bounds(smaller, larger, both / 2)


@inline
def _add_up(grower: Grower, cells: Array) -> bool:
    """Sum integers over all shards. After a failure it always says no, and the tree is dropped."""
    address, channel = grower.params.exchange_address, grower.space.step[0].output
    succeeded: bool = address == 0 or call_on_cells(address, cells, channel) != 0
    return succeeded


@inline
def _run_phase(grower: Grower, kind: int, n_tasks: int, shared: bool) -> None:
    if shared and len(grower.space.scratch.gains) > 1:
        phase = team.announce(grower.space.queue, kind, n_tasks)
        _claim_tasks(grower, phase, 0)
        team.await_tasks(grower.space.queue, phase)
    else:
        for task in range(n_tasks):
            _run_task(grower, kind, task, 0)


@routine
def _claim_tasks(grower: Grower, phase: int, thread: int) -> None:
    """Each thread starts at its own share of the tasks, whose data is still in its cache."""
    n_tasks = team.n_tasks_of(phase)
    for offset in range(n_tasks):
        task = (offset + thread * n_tasks // len(grower.space.scratch.gains)) % n_tasks
        if team.claim(grower.space.queue, phase, task):
            _run_task(grower, team.kind_of(phase), task, thread)
            team.finish(grower.space.queue)


@routine
def _run_task(grower: Grower, kind: int, task: int, thread: int) -> None:
    features, rows, params, space = grower
    if kind == _GRADIENTS:
        row_tasks.find_gradients(rows, params, space, task)
    elif kind == _PACK:
        row_tasks.pack_rows(rows, params, space, task)
    elif kind == _FILL:
        fill_tile(features, params, space, task)
    elif kind == _SEARCH:
        if not params.exchange_address:  # With nothing to wait for, the tile stays in the cache.
            fill_tile(features, params, space, task)
        search_tile(features, params, space, task, thread)
    elif kind == _PARTITION:
        row_tasks.partition_rows(features, space, task)
    elif kind == _QUANTILE:
        quantiles.weigh_bytes(rows, space, task)
    else:
        row_tasks.update_scores(rows, space, task)
