"""Growing one classification or regression tree, in one kernel call that allocates only once."""

from typing import NamedTuple

import numpy as np

from core.arrays import Bins, Floats, Indices, Ints
from core.data.table import Sample
from core.runtime.context import Context
from core.runtime.intrinsics import load_shared
from core.runtime.jit import inline, kernel, routine, unsigned
from core.trees import nodes
from core.trees.binning import Binner, binned
from core.trees.forest import Forest
from core.trees.histogram import MAX_LANES, Histogram, open_node, row_of, weight_of
from core.trees.rows import Rows, all_equal, load_rows, partition
from core.trees.search import Rules, Search
from core.trees.splitting import NO_SPLIT, find_split

_CACHE_BYTES = 1 << 19
_WIDEST_BY_ROW = 128
_OUT_OF_ROOM = -1
_FIRST_OUTPUT = np.zeros(1, np.int64)

# The columns that describe a node which is waiting its turn.
_POSITION, _START, _STOP, _DEPTH, _WIDTH, _N_CONSTANT, _MIDDLE, _WORD = range(8)


class _Tree(NamedTuple):
    nodes: Ints
    value_of: Indices
    values: Floats
    gains: Floats


def bins_for_growing(sample: Sample, max_bins: int, context: Context) -> tuple[Binner, Bins, Bins]:
    """The binner, with the bins by column and, where that is worth its memory, by row."""

    def arrange() -> tuple[Binner, Bins, Bins]:
        binner, bins = binned(sample, max_bins, context)
        n_rows = len(sample) if bins.nbytes > _CACHE_BYTES and len(bins) <= _WIDEST_BY_ROW else 0
        by_row = np.empty((n_rows, len(bins)), np.uint16)
        context.map_blocks(lambda r: np.copyto(by_row[slice(*r)], bins.T[slice(*r)]), n_rows, 8192)
        return binner, bins.ravel(), by_row.ravel()

    return sample.table.derived((bins_for_growing, max_bins), arrange)


def grow_tree(sample: Sample, max_bins: int, rules: Rules, seed: int, context: Context) -> Forest:
    binner, by_column, by_row = bins_for_growing(sample, max_bins, context)
    words_per_row = 8 if binner.has_levels else 2
    while True:
        tree = _allocate_and_grow(
            (by_column, by_row, binner.n_bins, binner.n_levels, sample.features),
            (sample.target, sample.weights, sample.n_classes),
            rules,
            seed,
            words_per_row,
            context.stop_flag,
        )
        context.check()
        words, value_of, values, gains = tree
        if len(words):
            roots = np.array([0, len(words)])
            return Forest(binner, words, roots, value_of, values, _FIRST_OUTPUT, gains)
        words_per_row *= 8


@kernel
def _allocate_and_grow(
    features: tuple[Bins, Bins, Ints, Ints, Ints],
    labelled: tuple[Floats, Floats, int],
    rules: Rules,
    seed: int,
    words_per_row: int,
    stop_flag: Ints,
) -> tuple[Ints, Indices, Floats, Floats]:
    """The tree's arrays; no nodes if its level sets needed more room than was given."""
    by_column, by_row, n_bins, n_levels, allowed = features
    target, weights, n_classes = labelled
    n_rows, most_bins, width = 0, 0, max(n_classes, 2)
    for row in range(len(weights)):
        n_rows += weights[row] > 0
    for feature in range(len(n_bins)):
        most_bins = max(most_bins, n_bins[feature] + 64)
    keys, payloads = np.empty((2, n_rows + 1), np.int64), np.empty((2, n_rows + 1), np.int64)
    rows = Rows(keys, payloads, target, n_classes)
    level_set, state = np.zeros(nodes.set_words(most_bins), np.int64), np.full(1, seed, np.uint64)
    gathered = np.empty(n_rows, np.uint16)
    search = Search(by_column, by_row, n_bins, n_levels, allowed.copy(), level_set, gathered, state)
    n_lanes = min(MAX_LANES, rules.max_features)
    histogram = Histogram(
        np.zeros(n_lanes * most_bins * width, np.int64),
        np.zeros(n_lanes * most_bins if rules.min_rows > 1 else 0, np.int64),
        np.zeros(n_lanes * most_bins, np.uint8),
        most_bins,
        np.zeros(MAX_LANES, np.int64),
        np.zeros(2 * len(level_set) + 2, np.int64),
        np.empty(most_bins, np.uint32),
        np.empty(most_bins),
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width),
    )
    max_leaves = n_rows if rules.max_depth > 30 else min(n_rows, 1 << rules.max_depth)
    room, n_outputs = max_leaves * words_per_row + 2 * len(level_set), max(n_classes, 1)
    tree = _Tree(
        np.empty(room, np.int64),
        np.empty(room, np.uint32),
        np.empty((n_classes + max_leaves, n_outputs)),
        np.zeros(len(n_bins)),
    )
    waiting = np.empty((2, max_leaves + 1, 8), np.int64)
    waiting_gains = np.empty(max_leaves + 1)

    load_rows(rows, weights)
    n_words, n_values = _grow(
        rows, search, rules, histogram, tree, waiting, waiting_gains, stop_flag
    )
    n_words = max(n_words, 0)
    kept = tree.values[:n_values].copy()
    return tree.nodes[:n_words].copy(), tree.value_of[:n_words].copy(), kept, tree.gains


@routine
def _grow(
    rows: Rows,
    search: Search,
    rules: Rules,
    histogram: Histogram,
    tree: _Tree,
    waiting: Ints,
    waiting_gains: Floats,
    stop_flag: Ints,
) -> tuple[int, int]:
    """Grow depth first, or, when the leaves are limited, best first. Gives the sizes used.

    `unseen` is a stack of nodes to search. `ready` holds those whose split is found but not taken.
    """
    unseen, ready, is_regression = waiting[0], waiting[1], rows.n_classes == 0
    _describe(unseen[0], 0, 0, rows.keys.shape[1] - 1, 0, max(rows.n_classes, 2), 0)
    n_unseen, n_ready, n_leaves, n_words, n_values = 1, 0, 1, 1, rows.n_classes
    for label in range(rows.n_classes):
        for output in range(rows.n_classes):
            tree.values[label, output] = label == output

    while (n_unseen or n_ready) and not load_shared(stop_flag, 0):
        if n_ready and not (rules.max_leaves and n_unseen):
            best = 0
            for other in range(1, n_ready):
                best = other if waiting_gains[other] > waiting_gains[best] else best
            chosen = ready[best]
            if n_leaves == rules.max_leaves:
                n_values = _make_leaf(rows, chosen, False, tree, n_values)
            else:
                _take_split(chosen, waiting_gains[best], tree, unseen[n_unseen:], rules)
                n_unseen, n_leaves = n_unseen + 2, n_leaves + 1
            n_ready -= 1
            for column in range(8):
                chosen[column] = ready[n_ready, column]
            waiting_gains[best] = waiting_gains[n_ready]
            continue

        n_unseen -= 1
        entry = unseen[n_unseen]
        start, stop, depth = entry[_START], entry[_STOP], entry[_DEPTH]
        keys, payloads = rows.keys[depth & 1][start:stop], rows.payloads[depth & 1][start:stop]
        node = open_node(keys, payloads, entry[_WIDTH], is_regression, histogram)
        pure = all_equal(keys, rows.target) if is_regression else node.width == 1
        split, gain, n_constant = NO_SPLIT, 0.0, 0
        finished = depth >= rules.max_depth or n_leaves == rules.max_leaves
        if not (pure or finished or len(keys) < 2 * rules.min_rows):
            split, gain, n_constant = find_split(search, rules, histogram, node, entry[_N_CONSTANT])
        if split == NO_SPLIT:
            n_values = _make_leaf(rows, entry, pure, tree, n_values)
            continue

        n_set = nodes.set_words(search.n_bins[nodes.feature_of(split)]) * nodes.is_by_levels(split)
        if n_words + 2 + n_set > len(tree.nodes):
            return _OUT_OF_ROOM, 0
        for index in range(2 + n_set):
            tree.nodes[n_words + index] = nodes.LEAF if index < 2 else search.level_set[index - 2]
            tree.value_of[n_words + index] = 0
        found = ready[n_ready]
        _describe(found, entry[_POSITION], start, stop, depth, node.width, n_constant)
        found[_MIDDLE] = partition(rows, depth & 1, start, stop, split, search)
        found[_WORD] = nodes.with_children(split, n_words - entry[_POSITION])
        waiting_gains[n_ready] = gain
        n_ready, n_words = n_ready + 1, n_words + 2 + n_set
    return n_words, n_values


@inline
def _describe(
    entry: Ints, position: int, start: int, stop: int, depth: int, width: int, n_constant: int
) -> None:
    entry[_POSITION], entry[_START], entry[_STOP] = position, start, stop
    entry[_DEPTH], entry[_WIDTH], entry[_N_CONSTANT] = depth, width, n_constant


@inline
def _take_split(entry: Ints, gain: float, tree: _Tree, children: Ints, rules: Rules) -> None:
    position, word, middle = entry[_POSITION], entry[_WORD], entry[_MIDDLE]
    tree.nodes[position], tree.value_of[position] = word, 0
    tree.gains[nodes.feature_of(word)] += max(gain, 0.0)
    left, depth, width = position + nodes.distance_of(word), entry[_DEPTH] + 1, entry[_WIDTH]
    # Only in depth-first order do the constant features stay at the front until a child's turn.
    n_constant = 0 if rules.max_leaves else entry[_N_CONSTANT]
    _describe(children[0], left + 1, middle, entry[_STOP], depth, width, n_constant)
    _describe(children[1], left, entry[_START], middle, depth, width, n_constant)


@inline
def _make_leaf(rows: Rows, entry: Ints, pure: bool, tree: _Tree, n_values: int) -> int:
    """Gives the number of rows of `tree.values` now in use."""
    keys = rows.keys[entry[_DEPTH] & 1][entry[_START] : entry[_STOP]]
    first = rows.target[row_of(keys[0])]
    tree.nodes[entry[_POSITION]] = nodes.LEAF
    if pure and rows.n_classes:
        tree.value_of[entry[_POSITION]] = first
        return n_values
    tree.value_of[entry[_POSITION]] = n_values
    value, weight = tree.values[n_values], 0
    for output in range(len(value)):
        value[output] = 0.0
    for i in range(len(keys)):
        target = rows.target[row_of(keys[i])]
        weight += weight_of(keys[i])
        if rows.n_classes:
            value[unsigned(target)] += weight_of(keys[i])
        else:
            value[0] += weight_of(keys[i]) * (target - first)
    for output in range(len(value)):
        value[output] = value[output] / weight + (0.0 if rows.n_classes else first)
    return n_values + 1
