"""The trees behind proximities. In regression they are pruned, or each row would be alone."""

from dataclasses import replace

import numpy as np

from core.arrays import Indices, Ints
from core.data.sample import Sample
from core.data.table import Table
from core.inspection.members import bag_of, forest_of
from core.inspection.proximity import Proximities
from core.model.learner import Model, filled
from core.runtime.context import Context
from core.runtime.jit import kernel
from core.trees.forest import Forest
from core.trees.nodes import LEAF, distance_of, is_leaf


def index_leaves(model: Model, sample: Sample, context: Context) -> tuple[Forest, Proximities]:
    """The trees that a model's proximities come from, and the sample's rows indexed by them."""
    bag, forest = filled(bag_of(model)), filled(forest_of(model))
    _, table = model.unwrap(sample.table, context)
    if bag.proximity_node_size > 1:
        forest = pruned(forest, table, bag.proximity_node_size, context)
    return forest, Proximities.of(forest, replace(sample, table=table), context)


def pruned(forest: Forest, table: Table, node_size: int, context: Context) -> Forest:
    """The forest with a leaf for each node of at most so many of these rows. It cannot predict."""
    leaves, nodes = forest.leaves(table, context), forest.nodes.copy()

    def prune(tree: int) -> None:
        root, end = forest.roots[tree : tree + 2]
        _prune(nodes[root:end], leaves[tree] - np.uint32(root), node_size)

    context.map(prune, range(len(forest)))
    return replace(forest, nodes=nodes)


@kernel
def _prune(nodes: Ints, leaves: Indices, node_size: int) -> None:
    sizes, order, n_found = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64), 1
    for leaf in leaves:
        sizes[leaf] += 1
    # Not every position is a node, so they are listed from the root down, and summed from below.
    for turn in range(len(nodes)):
        if turn < n_found and not is_leaf(nodes[order[turn]]):
            order[n_found] = order[turn] + distance_of(nodes[order[turn]])
            order[n_found + 1] = order[n_found] + 1
            n_found += 2
    for turn in range(n_found - 1, 0, -1):
        node = order[turn]
        if not is_leaf(nodes[node]):
            left = node + distance_of(nodes[node])
            sizes[node] = sizes[left] + sizes[left + 1]
            if sizes[node] <= node_size:
                nodes[node] = LEAF
