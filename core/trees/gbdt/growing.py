"""Growing one boosted tree, always at the leaf that gains most (Ke and others, 2017)."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints, Mask, Words
from core.data.randomness import below
from core.runtime.jit import inline, kernel, routine
from core.trees import nodes
from core.trees.gbdt import crew, tasks
from core.trees.gbdt.losses import BINARY, QUANTILE
from core.trees.gbdt.packing import count_of, gradient_of, hessian_of, scales
from core.trees.gbdt.search import can_split, search_tile
from core.trees.gbdt.state import Features, Rows, Settings, Workspace

_GRADIENTS, _PACK, _SEARCH, _PARTITION, _QUANTILE, _UPDATE = range(6)
_ROWS_WORTH_SHARING = 1500

MAX_LOG_ODDS_STEP = 5.0
"""Where a rare class is predicted badly, its Hessian is near 0 and a full Newton step diverges."""


class Site(NamedTuple):
    features: Features
    rows: Rows
    settings: Settings
    space: Workspace


@kernel
def work(site: Site, thread: int, output: int, seed: int) -> tuple[Ints, Floats, Floats]:
    """Thread 0 grows a tree and adds it to the scores. Others help until they are dismissed.

    Gives the tree's nodes, each position's value, and each feature's gain.
    """
    max_leaves, n_set_words = site.space.level_sets.shape
    room = 0 if thread else max_leaves * (2 + n_set_words)
    words, values = np.empty(room, np.int64), np.zeros(room)
    gains, n_words = np.zeros(len(site.features.numbers)), 0
    if thread:
        phase = crew.await_next(site.space.board, 0)
        while phase != crew.DISMISSED:
            _join_in(site, phase, thread)
            phase = crew.await_next(site.space.board, phase)
    else:
        site.space.step[0].output, site.space.step[0].seed = output, seed
        random_state = np.full(1, seed, np.uint64)
        n_words = _lead(site, words, values, gains, random_state)
    return words[:n_words].copy(), values[:n_words].copy(), gains


@routine
def _lead(site: Site, words: Ints, values: Floats, gains: Floats, random_state: Words) -> int:
    features, _, settings, space = site
    step, leaves, n_shards = space.step[0], space.leaves, len(space.spans)
    step.random_cuts = below(random_state, 1 << 20) < settings.random_cuts * (1 << 20)
    _plant(site)
    n_words = 1
    while step.n_leaves < len(leaves):
        _search_newest(site, random_state)
        best = 0
        for slot in range(1, step.n_leaves):
            best = slot if leaves[slot].gain > leaves[best].gain else best
        leaf = leaves[best]
        if leaf.gain <= 0:
            break
        feature = nodes.feature_of(leaf.split)
        gains[feature] += leaf.gain * step.per_hessian / step.per_gradient**2
        split = leaf.split - feature + features.numbers[feature]
        words[leaf.position] = nodes.with_children(split, n_words - leaf.position)
        n_set = nodes.set_words(features.n_bins[feature]) * nodes.is_by_levels(split)
        for index in range(n_set):
            words[n_words + 2 + index] = space.level_sets[best, index]
        _split_leaf(site, best, n_words)
        n_words += 2 + n_set

    n_rows = 0
    for slot in range(step.n_leaves):
        leaf = leaves[slot]
        hessian = max(hessian_of(settings.packing, leaf.total), 1) / step.per_hessian
        newton = gradient_of(settings.packing, leaf.total) / step.per_gradient
        newton /= hessian + settings.l2
        if settings.loss >= BINARY:
            newton = min(max(newton, -MAX_LOG_ODDS_STEP), MAX_LOG_ODDS_STEP)
        leaf.value, leaf.first_row = settings.learning_rate * newton, n_rows
        for shard in range(n_shards):
            n_rows += space.spans[shard, slot, 1] - space.spans[shard, slot, 0]
    if settings.loss == QUANTILE:
        _phase(site, _QUANTILE, step.n_leaves, True)
    _phase(site, _UPDATE, n_shards, True)
    for slot in range(step.n_leaves):
        words[leaves[slot].position], values[leaves[slot].position] = nodes.LEAF, leaves[slot].value
    return n_words


@inline
def _plant(site: Site) -> None:
    """Pack this tree's gradients, and make its root."""
    space, n_shards = site.space, len(site.space.spans)
    step, root = space.step[0], space.leaves[0]
    _phase(site, _GRADIENTS, n_shards, True)
    rising = falling = hessian = 0.0
    for sums in space.shard_sums:
        rising, falling, hessian = rising + sums[0], falling + sums[1], hessian + sums[2]
    step.per_gradient, step.per_hessian = scales(
        site.settings.packing, max(rising, falling), hessian
    )
    _phase(site, _PACK, n_shards, True)
    root.position = root.depth = root.total = 0
    for shard in range(n_shards):
        root.total += space.shard_sums[shard].view(np.int64)[3]
    step.n_leaves, step.smaller, step.larger = 1, 0, -1


@inline
def _search_newest(site: Site, random_state: Words) -> None:
    """Find the best splits of the root, or of the two children of the last split."""
    space, settings, step = site.space, site.settings, site.space.step[0]
    n_children = 1 + (step.larger >= 0)
    worthwhile = can_split(space.leaves[max(step.larger, 0)], settings)
    if worthwhile:
        if settings.max_features < space.drawn.shape[1]:
            for child in range(n_children):
                _draw(space.drawn[child], settings.max_features, random_state)
        _phase(site, _SEARCH, len(space.found), True)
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
def _split_leaf(site: Site, slot: int, left_position: int) -> None:
    """The larger child takes over its parent's slot, and with it the parent's histogram."""
    space, packing, step = site.space, site.settings.packing, site.space.step[0]
    larger, smaller = space.leaves[slot], space.leaves[step.n_leaves]
    n_rows, left_total = count_of(packing, larger.total), larger.left_total
    step.larger, step.smaller = slot, step.n_leaves
    step.smaller_is_right = 2 * count_of(packing, left_total) > n_rows
    step.n_leaves += 1
    _phase(site, _PARTITION, len(space.spans), n_rows > _ROWS_WORTH_SHARING)
    smaller.total = larger.total - left_total if step.smaller_is_right else left_total
    larger.total -= smaller.total
    smaller.position = left_position + step.smaller_is_right
    larger.position = left_position + 1 - step.smaller_is_right
    smaller.depth = larger.depth = larger.depth + 1


@inline
def _phase(site: Site, kind: int, n_tasks: int, shared: bool) -> None:
    if shared and len(site.space.scratch) > 1:
        phase = crew.announce(site.space.board, kind, n_tasks)
        _join_in(site, phase, 0)
        crew.await_tasks(site.space.board, phase)
    else:
        for task in range(n_tasks):
            _do(site, kind, task, 0)


@routine
def _join_in(site: Site, phase: int, thread: int) -> None:
    """Each thread starts at its own share of the tasks, whose data is still in its cache."""
    n_tasks = crew.n_tasks_of(phase)
    for offset in range(n_tasks):
        task = (offset + thread * n_tasks // len(site.space.scratch)) % n_tasks
        if crew.claim(site.space.board, phase, task):
            _do(site, crew.kind_of(phase), task, thread)
            crew.finish(site.space.board)


@routine
def _do(site: Site, kind: int, task: int, thread: int) -> None:
    features, rows, settings, space = site
    if kind == _GRADIENTS:
        tasks.find_gradients(rows, settings, space, task)
    elif kind == _PACK:
        tasks.pack_rows(rows, settings, space, task)
    elif kind == _SEARCH:
        search_tile(features, settings, space, task, thread)
    elif kind == _PARTITION:
        tasks.partition_rows(features, space, task)
    elif kind == _QUANTILE:
        tasks.take_quantile(rows, settings, space, task)
    else:
        tasks.update_scores(rows, space, task)
