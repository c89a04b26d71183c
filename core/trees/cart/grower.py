"""Growing one classification or regression tree, in one kernel call that allocates only once."""

from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Bins, Floats, Indices, Ints
from core.data.table import Sample, Table
from core.runtime.context import Context
from core.runtime.intrinsics import load_shared
from core.runtime.jit import inline, kernel, routine, unsigned
from core.trees import nodes
from core.trees.cart.histogram import (
    MAX_LANES,
    Histogram,
    mean_of,
    new_histogram,
    open_node,
    row_of,
    weight_of,
)
from core.trees.cart.partition import Partition, all_equal, load_rows, partition
from core.trees.cart.splitter import NO_SPLIT, find_split
from core.trees.cart.state import Splitter, TreeParams
from core.trees.joining import LooseTree
from core.trees.training_bins import binned, shared_bins

_CACHE_BYTES = 1 << 19
_WIDEST_BY_ROW = 128
_OUT_OF_ROOM = -1

_PENDING = np.dtype(
    [
        ("position", np.int64),  # In the tree's words.
        ("start", np.int64),  # Of its rows in the partition.
        ("stop", np.int64),
        ("depth", np.int64),
        ("width", np.int64),  # At least its own. See `Node`.
        ("n_constant", np.int64),  # See `Splitter.features`.
        ("lower", np.float64),  # See `Node.bounds`.
        ("upper", np.float64),
        ("word", np.int64),  # This and the rest are set once its split is found.
        ("middle", np.int64),  # Where the right child's rows start.
        ("gain", np.float64),
        ("direction", np.int64),  # Of the split's feature.
        ("between", np.float64),  # With a direction: midway between the children's means.
    ]
)
"""A node that is not yet a leaf or a split of the tree."""


class _Tree(NamedTuple):
    """See `Forest`."""

    nodes: Ints
    votes: Indices
    n_shared: int
    values: Floats
    gains: Floats
    origin: float
    """This and `unit` take a mean of the payloads to a leaf's value."""
    unit: float


def bins_by_row(table: Table, max_bins: int, context: Context) -> Bins:
    """The shared bins as (rows, features), or no rows where that is not worth its memory."""

    def arrange() -> Bins:
        bins = shared_bins(table, max_bins, context).bins
        n_rows = len(table) if bins.nbytes > _CACHE_BYTES and len(bins) <= _WIDEST_BY_ROW else 0
        by_row = np.empty((n_rows, len(bins)), np.uint16)
        context.map_blocks(lambda r: np.copyto(by_row[slice(*r)], bins.T[slice(*r)]), n_rows, 8192)
        return by_row

    return table.derived((bins_by_row, max_bins), arrange)


def grow_tree(
    sample: Sample,
    max_bins: int,
    params: TreeParams,
    directions: Ints,
    seed: int,
    votes: Indices,
    context: Context,
) -> LooseTree:
    binner, bins, refined = binned(sample, max_bins, context, quickly=True)
    by_row = bins_by_row(sample.table, max_bins, context)
    if refined and len(by_row):
        by_row = by_row.copy()
        by_row[:, refined] = bins[refined].T
    words_per_row = 8 if binner.most_levels else 2
    while True:
        tree = _allocate_and_grow(
            (
                bins.ravel(),
                by_row.ravel(),
                binner.n_bins,
                binner.n_levels,
                directions,
                sample.features,
            ),
            (sample.target, sample.weights, sample.n_classes),
            params,
            seed,
            words_per_row,
            votes,
            context.stop_flag,
        )
        context.check()
        words, values, gains = tree
        if len(words):
            return LooseTree(binner, words, values, params.n_shared, gains)
        words_per_row *= 8


@kernel
def _allocate_and_grow(
    features: tuple[Bins, Bins, Ints, Ints, Ints, Ints],
    labelled: tuple[Floats, Floats, int],
    params: TreeParams,
    seed: int,
    words_per_row: int,
    votes: Indices,
    stop_flag: Ints,
) -> tuple[Ints, Floats, Floats]:
    """The tree's arrays; no nodes if its level sets needed more room than was given."""
    by_column, by_row, n_bins, n_levels, directions, allowed = features
    target, weights, n_classes = labelled
    n_rows, most_bins, width = 0, 0, max(n_classes, 2)
    for row in range(len(weights)):
        n_rows += weights[row] > 0
    for feature in range(len(n_bins)):
        most_bins = max(most_bins, n_bins[feature] + 64)  # Flags are read 64 at a time.
    keys, payloads = np.empty((2, n_rows + 1), np.int64), np.empty((2, n_rows + 1), np.int64)
    rows = Partition(keys, payloads, target, n_classes)
    splitter = Splitter(
        by_column=by_column,
        by_row=by_row,
        n_bins=n_bins,
        n_levels=n_levels,
        directions=directions,
        features=allowed.copy(),
        level_set=np.zeros(nodes.set_words(most_bins), np.int64),
        gathered=np.empty(n_rows, np.uint16),
        random_state=np.full(1, seed, np.uint64),
    )
    n_lanes = min(MAX_LANES, params.max_features)
    histogram = new_histogram(n_lanes, most_bins, width, params.min_rows > 1)
    max_leaves = n_rows if params.max_depth > 30 else min(n_rows, 1 << params.max_depth)
    room = max_leaves * words_per_row + 2 * len(splitter.level_set)
    origin, unit = load_rows(rows, weights)
    tree = _Tree(
        nodes=np.empty(room, np.int64),
        votes=votes,
        n_shared=params.n_shared,
        values=np.empty((max_leaves, max(n_classes, 1))),
        gains=np.zeros(len(n_bins)),
        origin=origin,
        unit=unit,
    )
    unsearched, ready = np.empty(max_leaves + 1, _PENDING), np.empty(max_leaves + 1, _PENDING)

    n_words, n_values = _grow(rows, splitter, params, histogram, tree, unsearched, ready, stop_flag)
    n_words = max(n_words, 0)
    kept = tree.values[:n_values].copy()
    return tree.nodes[:n_words].copy(), kept, tree.gains


@routine
def _grow(
    rows: Partition,
    splitter: Splitter,
    params: TreeParams,
    histogram: Histogram,
    tree: _Tree,
    unsearched: Array,
    ready: Array,
    stop_flag: Ints,
) -> tuple[int, int]:
    """Grow depth first, or, when the leaves are limited, best first. Gives the sizes used.

    A node goes from the stack `unsearched` to `ready` when its split is found, and leaves `ready`
    when that split is taken. Depth first, `ready` never holds more than one.
    """
    root, is_regression = unsearched[0], rows.n_classes == 0
    root.position = root.start = root.depth = root.n_constant = 0
    root.stop, root.width = rows.keys.shape[1] - 1, max(rows.n_classes, 2)
    root.lower, root.upper = -np.inf, np.inf
    n_unsearched, n_ready, n_leaves, n_words, n_values = 1, 0, 1, 1, 0
    for row in range(len(tree.votes)):
        tree.votes[row] = rows.target[row] if rows.n_classes else row

    while (n_unsearched or n_ready) and not load_shared(stop_flag, 0):
        if n_ready and not (params.max_leaves and n_unsearched):
            best = 0
            for other in range(1, n_ready):
                best = other if ready[other].gain > ready[best].gain else best
            if n_leaves == params.max_leaves:
                n_values = _make_leaf(rows, ready[best], False, tree, n_values)
            else:
                _take_split(ready[best], tree, unsearched[n_unsearched:], params)
                n_unsearched, n_leaves = n_unsearched + 2, n_leaves + 1
            n_ready -= 1
            ready[best] = ready[n_ready]
            continue

        n_unsearched -= 1
        entry = unsearched[n_unsearched]
        start, stop, side = entry.start, entry.stop, entry.depth & 1
        keys, payloads = rows.keys[side][start:stop], rows.payloads[side][start:stop]
        bounds = entry.lower, entry.upper
        node = open_node(keys, payloads, entry.width, is_regression, bounds, histogram)
        pure = all_equal(keys, rows.target) if is_regression else node.width == 1
        split, gain, n_constant = NO_SPLIT, 0.0, 0
        finished = entry.depth >= params.max_depth or n_leaves == params.max_leaves
        if not (pure or finished or len(keys) < params.min_rows_to_split):
            split, gain, n_constant = find_split(
                splitter, params, histogram, node, entry.n_constant
            )
        if split == NO_SPLIT:
            n_values = _make_leaf(rows, entry, pure, tree, n_values)
            continue

        feature, n_set = nodes.feature_of(split), 0
        if n_words + 2 + len(splitter.level_set) > len(tree.nodes):
            return _OUT_OF_ROOM, 0
        ready[n_ready] = entry
        found = ready[n_ready]
        found.width, found.n_constant, found.gain = node.width, n_constant, gain
        found.middle = partition(rows, side, start, stop, split, splitter)
        found.direction = splitter.directions[feature]
        if found.direction:
            found.between = _between_children(rows, found)
        if nodes.is_by_levels(split):
            bits = splitter.level_set[: nodes.set_words(splitter.n_bins[feature])]
            split, n_set = nodes.store_set(split, bits, tree.nodes[n_words + 2 :])
        tree.nodes[n_words] = tree.nodes[n_words + 1] = 0
        found.word = nodes.with_children(split, n_words - entry.position)
        n_ready, n_words = n_ready + 1, n_words + 2 + n_set
    return n_words, n_values


@inline
def _between_children(rows: Partition, parent: Any) -> float:
    keys, payloads = rows.keys[~parent.depth & 1], rows.payloads[~parent.depth & 1]
    left, right = slice(parent.start, parent.middle), slice(parent.middle, parent.stop)
    total = mean_of(keys[left], payloads[left], rows.n_classes == 0)
    return (total + mean_of(keys[right], payloads[right], rows.n_classes == 0)) / 2


@inline
def _take_split(parent: Any, tree: _Tree, children: Array, params: TreeParams) -> None:
    tree.nodes[parent.position] = parent.word
    tree.gains[nodes.feature_of(parent.word)] += max(parent.gain, 0.0)
    right, left = children[0], children[1]
    left.position = parent.position + nodes.distance_of(parent.word)
    right.position = left.position + 1
    left.start, left.stop = parent.start, parent.middle
    right.start, right.stop = parent.middle, parent.stop
    left.depth = right.depth = parent.depth + 1
    left.width = right.width = parent.width
    left.lower = right.lower = parent.lower
    left.upper = right.upper = parent.upper
    if parent.direction > 0:
        left.upper = right.lower = parent.between
    elif parent.direction < 0:
        left.lower = right.upper = parent.between
    # Only in depth-first order do the constant features stay at the front until a child's turn.
    left.n_constant = right.n_constant = 0 if params.max_leaves else parent.n_constant


@inline
def _make_leaf(rows: Partition, entry: Any, pure: bool, tree: _Tree, n_values: int) -> int:
    """Gives the number of rows of `tree.values` now in use."""
    keys = rows.keys[entry.depth & 1][entry.start : entry.stop]
    first = rows.target[row_of(keys[0])]
    is_bounded = entry.lower > -np.inf or entry.upper < np.inf
    if pure and tree.n_shared and not is_bounded:
        tree.nodes[entry.position] = first if rows.n_classes else row_of(keys[0])
        return n_values
    tree.nodes[entry.position] = tree.n_shared + n_values
    for i in range(len(keys) if len(tree.votes) else 0):
        tree.votes[row_of(keys[i])] = tree.n_shared + n_values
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
    if is_bounded:
        lower, upper = tree.origin + tree.unit * entry.lower, tree.origin + tree.unit * entry.upper
        value[-1] = min(max(value[-1], lower), upper)
        if rows.n_classes:
            value[0] = 1 - value[1]
    return n_values + 1
