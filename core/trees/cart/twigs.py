"""Growing a twig to its leaves. Its rows stay where they are: see `twig_cuts`."""

import math

import numpy as np

from core.arrays import Ints
from core.runtime.intrinsics import count_bits, highest_bit, lowest_bit
from core.runtime.jit import inline, routine, signed, single, unsigned
from core.runtime.vectors import add_lanes, convert, load, store, to_bits
from core.trees.cart.building import Tree, place_children, shared_value, write_leaf, write_split
from core.trees.cart.node import row_of, weight_of
from core.trees.cart.splitter import NO_SPLIT
from core.trees.cart.state import Splitter, TreeParams
from core.trees.cart.twig_cuts import (
    COUNT_BITS,
    TWIG_ROWS,
    Twig,
    TwigNode,
    only,
)
from core.trees.cart.twig_splitter import list_rows, split_pair, split_twig_node

_ALL_BUT_A_ROUNDING = 1 - 1e-5
_UNBOUNDED = -math.inf, math.inf
_ROOT_OF_TWO = math.sqrt(2)
"""Two classes have the same squared error, and only the second's is computed."""


@routine
def grow_twig(
    twig: Twig,
    tree: Tree,
    splitter: Splitter,
    params: TreeParams,
    keys: Ints,
    root: tuple[int, int, int],
) -> None:
    """`root` is the position, depth and number of constant features of the node with these keys."""
    scale, unit = _load_rows(twig, tree, keys)
    pending = twig.pending
    n_pending = _push(twig, tree, keys, 0, root[0], (1 << len(keys)) - 1, root[1], root[2])
    while n_pending:
        n_pending -= 1
        top = unsigned(n_pending)
        position, rows, depth = pending[top, 0], pending[top, 1], pending[top, 2]
        others, n_constant = rows & ~twig.alike[unsigned(lowest_bit(rows))], pending[top, 3]
        split, gain, right = NO_SPLIT, 0.0, 0
        if others and depth < params.max_depth and count_bits(rows) >= params.min_rows_to_split:
            if count_bits(rows) == 2:
                split, right = split_pair(twig, splitter, params, keys, rows, n_constant)
                gain = _pair_gain(twig, rows, tree.n_classes, scale)
            if split == NO_SPLIT:
                node = _open(twig, rows, others, tree.n_classes, scale)
                split, gain, right, n_constant = split_twig_node(
                    twig, splitter, params, keys, root[0], node, n_constant
                )
        if split == NO_SPLIT:
            write_leaf(tree, position, twig.listed[: list_rows(twig, keys, rows)], _UNBOUNDED)
            continue
        word = place_children(tree, splitter, position, split)
        left = write_split(tree, position, word, gain * unit)
        n_pending = _push(twig, tree, keys, n_pending, left + 1, right, depth + 1, n_constant)
        n_pending = _push(twig, tree, keys, n_pending, left, rows ^ right, depth + 1, n_constant)


@inline
def _load_rows(twig: Twig, tree: Tree, keys: Ints) -> tuple[float, float]:
    """Gives a factor that takes targets to within 1 of the first, and the unit of a gain."""
    total, span = 0, 1e-280
    for i in range(len(keys)):
        total += weight_of(keys[i])
        twig.targets[i] = tree.target[row_of(keys[i])]
        span = max(span, abs(twig.targets[i] - twig.targets[0]))
    scale, targets = 2.0**24 / total, load(twig.targets, 0, TWIG_ROWS)
    for i in range(len(keys)):
        twig.weights[i] = int(weight_of(keys[i]) * scale) * (COUNT_BITS + 1) + 1
        twig.alike[i] = to_bits(targets == twig.targets[i])
    unit = 1.0 if tree.n_classes else (span / tree.unit) ** 2
    return 1 / span, unit / (scale * (COUNT_BITS + 1))


@inline
def _push(
    twig: Twig, tree: Tree, keys: Ints, top: int, position: int, rows: int, depth: int, n: int
) -> int:
    """Write a node as a pure leaf, and stack it unless it is one. That takes no branch."""
    first, pending, at = unsigned(lowest_bit(rows)), twig.pending, unsigned(top)
    tree.nodes[unsigned(position)] = shared_value(tree, signed(row_of(keys[first])))
    pending[at, 0], pending[at, 1], pending[at, 2], pending[at, 3] = position, rows, depth, n
    return top + int((rows & ~twig.alike[first] != 0) | (tree.n_shared == 0))


@inline
def _open(twig: Twig, rows: int, others: int, n_classes: int, scale: float) -> TwigNode:
    """`others` are the rows that differ from the first.

    Targets are taken from the first row's, so that 32 bits are enough for any node.
    """
    weights = only(rows, load(twig.weights, 0, TWIG_ROWS), 0)
    weight, amounts = signed(add_lanes(weights)), convert(weights, np.float32)
    if not n_classes:
        first = twig.targets[unsigned(lowest_bit(rows))]
        amounts = amounts * convert((load(twig.targets, 0, TWIG_ROWS) - first) * scale, np.float32)
        amounts = only(rows, amounts, 0)
    elif others & ~twig.alike[unsigned(lowest_bit(others))]:
        return TwigNode(rows, weight, True, math.inf)
    else:
        amounts = only(others, amounts, 0) * _ROOT_OF_TWO
    mean = add_lanes(amounts) / single(weight)
    store(twig.amounts, 0, amounts - convert(weights, np.float32) * mean)
    perfect = _ALL_BUT_A_ROUNDING * weight * mean * (_ROOT_OF_TWO - mean) if n_classes else math.inf
    return TwigNode(rows, weight, False, perfect)


@inline
def _pair_gain(twig: Twig, rows: int, n_classes: int, scale: float) -> float:
    a, b = unsigned(lowest_bit(rows)), unsigned(highest_bit(rows))
    squared = 2.0 if n_classes else ((twig.targets[a] - twig.targets[b]) * scale) ** 2
    gain: float = squared * twig.weights[a] * twig.weights[b] / (twig.weights[a] + twig.weights[b])
    return gain
