"""The order in which a tree's nodes are searched and split."""

from typing import Any

import numpy as np

from core.arrays import Array, Ints
from core.runtime.intrinsics import load_shared
from core.runtime.jit import inline, routine, signed
from core.trees import nodes
from core.trees.cart.building import (
    Tree,
    has_room,
    place_children,
    shared_value,
    write_leaf,
    write_split,
)
from core.trees.cart.node import mean_of, open_node, row_of
from core.trees.cart.partition import Partition, all_equal, partition
from core.trees.cart.splitter import NO_SPLIT, Scratch, find_split
from core.trees.cart.state import Splitter, TreeParams, is_plain
from core.trees.cart.twig_cuts import TWIG_ROWS, Twig
from core.trees.cart.twigs import grow_twig

PENDING = np.dtype(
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


@routine
def grow(
    rows: Partition,
    tree: Tree,
    splitter: Splitter,
    params: TreeParams,
    spaces: tuple[Scratch, Twig, Array, Array],
    stop_flag: Ints,
) -> bool:
    """Grow depth first, or, when the leaves are limited, best first. False if out of room.

    A node goes from the stack `unsearched` to `ready` when its split is found, and leaves `ready`
    when that split is taken. Depth first, `ready` never holds more than one.
    """
    scratch, twig, unsearched, ready = spaces
    root, is_regression = unsearched[0], rows.n_classes == 0
    root.position = root.start = root.depth = root.n_constant = 0
    root.stop, root.width = rows.keys.shape[1] - 1, max(rows.n_classes, 2)
    root.lower, root.upper = -np.inf, np.inf
    n_unsearched, n_ready, n_leaves = 1, 0, 1

    while (n_unsearched or n_ready) and not load_shared(stop_flag, 0):
        if n_ready and not (params.max_leaves and n_unsearched):
            best = 0
            for other in range(1, n_ready):
                best = other if ready[other].gain > ready[best].gain else best
            if n_leaves == params.max_leaves:
                _make_leaf(rows, ready[best], False, tree)
            else:
                _take_split(ready[best], tree, unsearched[n_unsearched:], params)
                n_unsearched, n_leaves = n_unsearched + 2, n_leaves + 1
            n_ready -= 1
            ready[best] = ready[n_ready]
            continue

        if not has_room(tree, splitter, TWIG_ROWS) or n_unsearched == len(unsearched):
            return False
        n_unsearched -= 1
        entry = unsearched[n_unsearched]
        start, stop, side = entry.start, entry.stop, entry.depth & 1
        keys, payloads = rows.keys[side][start:stop], rows.payloads[side][start:stop]
        if len(keys) <= TWIG_ROWS and is_plain(params) and not params.max_leaves:
            place = entry.position, entry.depth, entry.n_constant
            grow_twig(twig, tree, splitter, params, keys, place)
            continue

        bounds = entry.lower, entry.upper
        node = open_node(keys, payloads, entry.width, is_regression, bounds, scratch.sums)
        pure = all_equal(keys, rows.target) if is_regression else node.width == 1
        split, gain, n_constant = NO_SPLIT, 0.0, 0
        finished = entry.depth >= params.max_depth or n_leaves == params.max_leaves
        if not (pure or finished or len(keys) < params.min_rows_to_split):
            split, gain, n_constant = find_split(splitter, params, scratch, node, entry.n_constant)
        if split == NO_SPLIT:
            _make_leaf(rows, entry, pure, tree)
            continue

        ready[n_ready] = entry
        found, n_ready = ready[n_ready], n_ready + 1
        found.width, found.n_constant, found.gain = node.width, n_constant, gain
        found.middle = partition(rows, side, start, stop, split, splitter)
        found.direction = splitter.directions[nodes.feature_of(split)]
        if found.direction:
            found.between = _between_children(rows, found)
        found.word = place_children(tree, splitter, found.position, split)
    return True


@inline
def _between_children(rows: Partition, parent: Any) -> float:
    keys, payloads = rows.keys[~parent.depth & 1], rows.payloads[~parent.depth & 1]
    left, right = slice(parent.start, parent.middle), slice(parent.middle, parent.stop)
    total = mean_of(keys[left], payloads[left], rows.n_classes == 0)
    return (total + mean_of(keys[right], payloads[right], rows.n_classes == 0)) / 2


@inline
def _take_split(parent: Any, tree: Tree, children: Array, params: TreeParams) -> None:
    right, left = children[0], children[1]
    left.position = write_split(tree, parent.position, parent.word, parent.gain)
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
def _make_leaf(rows: Partition, entry: Any, pure: bool, tree: Tree) -> None:
    keys = rows.keys[entry.depth & 1][entry.start : entry.stop]
    if pure and tree.n_shared and entry.lower == -np.inf and entry.upper == np.inf:
        tree.nodes[entry.position] = shared_value(tree, signed(row_of(keys[0])))
    else:
        write_leaf(tree, entry.position, keys, (entry.lower, entry.upper))
