"""How the training rows spread over a forest's nodes, which weighs the branches."""

from collections.abc import Iterable

import numpy as np

from core.arrays import Floats, Indices, Ints, Words
from core.data.table import Table
from core.runtime.context import Context
from core.runtime.jit import kernel, unsigned
from core.trees import nodes as node
from core.trees.forest import Forest

_LEAVES_AT_ONCE = 1 << 22


def leaf_covers(
    forest: Forest, stretches: Iterable[Table], weights: Floats, context: Context
) -> Floats:
    """By position in the nodes: the share of the rows that end there."""
    covers, step = np.zeros(len(forest.nodes)), max(1, _LEAVES_AT_ONCE // len(forest))
    shares = weights / weights.sum()
    for table in stretches:
        for start in range(0, len(table), step):
            leaves = forest.leaves(table.take(slice(start, start + step)), context)
            own, shares = np.split(shares, [leaves.shape[1]])
            _count(leaves, own, covers)
    return covers


def mean_output(forest: Forest, weights: Floats, n_outputs: int, covers: Floats) -> Floats:
    leaves = np.flatnonzero(covers)
    trees = forest.roots.searchsorted(leaves, "right") - 1
    mass, rows = covers[leaves] * weights[trees], forest.nodes[leaves]
    if forest.values.shape[1] > 1:
        return np.bincount(rows, mass, len(forest.values)) @ forest.values
    parts = mass * forest.values[rows, 0]
    return np.bincount(forest.first_outputs[trees], parts, n_outputs).astype(np.float64)


@kernel
def _count(leaves: Indices, shares: Floats, covers: Floats) -> None:
    for tree in range(len(leaves)):
        for row in range(len(shares)):
            covers[leaves[tree, row]] += shares[row]


@kernel
def survey(
    nodes: Ints,
    roots: Ints,
    bits_of: Words,
    covers: Floats,
    nonzero: Words,
    sizes: Ints,
) -> None:
    """Turn leaves' `covers` into every node's share of its parent, and fill in `nonzero`.

    `sizes` gets each tree's depth, the most features on one of its paths, and its visits to splits.
    """
    uses = np.zeros(node.MAX_FEATURES + 1, np.int64)
    for tree in range(len(roots) - 1):
        stack, depth, n_features = np.empty(roots[tree + 1] - roots[tree], np.int64), 0, 0
        stack[0], n_stacked = roots[tree], 1
        while n_stacked:
            n_stacked -= 1
            # A split is stacked again as ~position, to be finished after its children.
            is_new = stack[n_stacked] >= 0
            position = stack[n_stacked] if is_new else ~stack[n_stacked]
            word = nodes[position]
            left, feature = position + node.distance_of(word), node.feature_of(word)
            if node.is_leaf(word):
                nonzero[position] = bits_of[word]
                sizes[0, tree] = max(sizes[0, tree], depth)
                sizes[1, tree] = max(sizes[1, tree], n_features)
            elif is_new:
                stack[n_stacked], stack[n_stacked + 1] = ~position, left
                stack[n_stacked + 2] = left + 1
                n_stacked, depth = n_stacked + 3, depth + 1
                n_features += uses[feature] == 0
                uses[feature] += 1
            else:
                uses[feature] -= 1
                n_features, depth = n_features - (uses[feature] == 0), depth - 1
                covers[position] = total = covers[left] + covers[left + 1]
                covers[left] = covers[left] / total if total else 0.5
                covers[left + 1] = 1 - covers[left]
                nonzero[position] = bits = nonzero[left] | nonzero[left + 1]
                while bits:
                    bits &= bits - unsigned(1)
                    sizes[2, tree] += 1
