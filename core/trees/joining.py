"""Trees as they come from the grower, and joining them into a forest that is held only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Indices, Ints, Mask
from core.data.table import Table
from core.runtime.context import Context
from core.runtime.jit import kernel
from core.trees import nodes as node
from core.trees.binning import Binner
from core.trees.forest import Forest
from core.trees.traversal import NO_ROWS, find_leaves, leaf_positions

_CELLS_PER_BLOCK = 1 << 19
_NODES_WORTH_THREADS = 1 << 19
_WORDS_FOR_EACH_SHARED_NUMBER = 20
"""In a forest with fewer, the shared numbers that no leaf uses are worth dropping."""


@dataclass(frozen=True, eq=False)
class LooseTree:
    """One tree, without the first `n_shared` rows of its values, which all trees have in common.

    Pure leaves point there: to the identity matrix, or in regression to their rows' target.
    """

    binner: Binner
    nodes: Ints
    own_values: Floats
    n_shared: int
    gains: Floats

    def fill_votes(
        self, table: Table, votes: Indices, context: Context, known: Mask = NO_ROWS
    ) -> None:
        """Set each row's vote, unless it is `known`, to its leaf's row of the values."""
        bins, roots = self.binner.columns(table, context), np.array([0, len(self.nodes)])
        step = max(_CELLS_PER_BLOCK // table.n_features, 2048)
        for start in range(0, len(table), step):
            context.check()
            stop = min(start + step, len(table))
            block, found = bins.block(start, stop), votes[None, start:stop]
            levels, skipped = self.binner.most_levels, known[start:stop]
            find_leaves(self.nodes, roots, levels, block, skipped, True, found)

    def hardened(self) -> tuple[Self, Indices]:
        """The tree with each leaf voting for its likeliest class, and the class of each value."""
        winners = np.append(np.arange(self.n_shared), self.own_values.argmax(axis=1))
        nodes, leaves = self.nodes.copy(), leaf_positions(self.nodes, np.array([0]))
        nodes[leaves] = winners[nodes[leaves]]
        tree = replace(self, nodes=nodes, own_values=self.own_values[:0])
        return tree, winners.astype(np.uint32)


class ForestBuilder:
    """Copies trees into place as they arrive, so that the caller can let go of them."""

    def __init__(self, shared_values: Floats, n_trees: int) -> None:
        self._n_shared, self._n_trees = len(shared_values), n_trees
        self._nodes, self._values = np.empty(0, np.int64), shared_values.copy()
        self._roots, self._value_starts = [0], [self._n_shared]
        self._binners: list[Binner] = []
        self._distinct: dict[object, Binner] = {}
        self._gains: Floats | float = 0.0

    def add(self, trees: Sequence[LooseTree], context: Context) -> None:
        n_before, roots, starts = len(self._binners), self._roots, self._value_starts
        roots += accumulate((len(tree.nodes) for tree in trees), initial=roots.pop())
        starts += accumulate((len(tree.own_values) for tree in trees), initial=starts.pop())
        for tree in trees:
            self._binners.append(self._distinct.setdefault(tree.binner.identity(), tree.binner))
            self._gains = self._gains + tree.gains
        self._nodes = self._with_room(self._nodes, roots)
        self._values = self._with_room(self._values, starts)

        def copy(index: int) -> None:
            tree, shift = trees[index - n_before], starts[index] - self._n_shared
            self._values[starts[index] : starts[index + 1]] = tree.own_values
            words = self._nodes[roots[index] : roots[index + 1]]
            has_sets = bool(tree.binner.most_levels and len(tree.own_values))
            _copy_tree(
                tree.nodes, self._n_shared, shift * bool(len(tree.own_values)), has_sets, words
            )

        is_large = roots[-1] - roots[n_before] > _NODES_WORTH_THREADS
        (context if is_large else context.inner(1)).map(copy, range(n_before, len(self._binners)))

    def finish(self) -> Forest:
        """Once all the trees have been added."""
        nodes, values, roots = self._nodes, self._values, np.array(self._roots)
        nodes.resize(roots[-1], refcheck=False)
        if len(values) > self._value_starts[-1]:
            values.resize((self._value_starts[-1], values.shape[1]), refcheck=False)
        if values.shape[1] == 1 and len(nodes) < _WORDS_FOR_EACH_SHARED_NUMBER * self._n_shared:
            values = _drop_unused(nodes, roots, values)
        outputs = np.zeros(len(self._binners), np.int64)
        return Forest(self._unite_binners(), nodes, roots, values, outputs, np.asarray(self._gains))

    def _with_room(self, array: Array, starts: list[int]) -> Array:
        """Room for the trees so far and, if they are alike, the rest. Unused pages cost nothing."""
        if starts[-1] <= len(array):
            return array
        n_later = self._n_trees - len(self._binners)
        room = starts[-1] + int(1.1 * n_later * (starts[-1] - starts[0]) / len(self._binners))
        if len(array) > starts[0]:
            array.resize((room, *array.shape[1:]), refcheck=False)  # Remaps, and does not copy.
            return array
        larger = np.empty((room, *array.shape[1:]), array.dtype)
        larger[: len(array)] = array
        return larger

    def _unite_binners(self) -> Binner:
        """One binner with the edges of all, to which the trees' thresholds are moved."""
        if len(self._distinct) == 1:
            return self._binners[0]
        union = Binner.union(list(self._distinct.values()))
        for own, root, end in zip(self._binners, self._roots, self._roots[1:], strict=False):
            old, new = (own.edges, own.starts), (union.edges, union.starts)
            _move_thresholds(self._nodes[root:end], old, new)
        return union


def join(forests: Sequence[Forest], context: Context) -> Forest:
    """From forests of one tree each."""
    n_outputs = forests[0].values.shape[1]
    n_shared = n_outputs if n_outputs > 1 else 0
    builder = ForestBuilder(forests[0].values[:n_shared], len(forests))
    trees = [LooseTree(f.binner, f.nodes, f.values[n_shared:], n_shared, f.gains) for f in forests]
    builder.add(trees, context)
    return builder.finish()


def _drop_unused(nodes: Ints, roots: Ints, values: Floats) -> Floats:
    """Renumber the leaves in place, and give the values that are left."""
    leaves, used = leaf_positions(nodes, roots[:-1]), np.zeros(len(values), np.bool_)
    used[nodes[leaves]] = True
    nodes[leaves] = np.cumsum(used)[nodes[leaves]] - 1
    return values[used]


@kernel
def _copy_tree(tree: Ints, n_shared: int, shift: int, has_sets: bool, words: Ints) -> None:
    """A tree's own values move down by those of the trees before it. Shared ones stay."""
    for position in range(len(tree)):
        word = tree[position]
        words[position] = word + (shift if n_shared <= word <= node.LEAF and not has_sets else 0)
    if has_sets:  # The words of a level set may look like leaves.
        for position in leaf_positions(tree, np.zeros(1, np.int64)):
            words[position] += shift * (words[position] >= n_shared)


@kernel
def _move_thresholds(words: Ints, old: tuple[Floats, Ints], new: tuple[Floats, Ints]) -> None:
    """Threshold t stands for a feature's t-th edge; 0 for none, and any past the last for all."""
    (old_edges, old_starts), (new_edges, new_starts) = old, new
    pending, n_pending = np.zeros(len(words), np.int64), 1
    while n_pending:
        n_pending -= 1
        position = pending[n_pending]
        word = words[position]
        if node.is_leaf(word):
            continue
        left = position + node.distance_of(word)
        pending[n_pending], pending[n_pending + 1] = left, left + 1
        n_pending += 2
        feature, threshold = node.feature_of(word), node.threshold_of(word)
        if node.is_by_levels(word) or threshold == 0:
            continue
        before = old_edges[old_starts[feature] : old_starts[feature + 1]]
        after = new_edges[new_starts[feature] : new_starts[feature + 1]]
        moved = threshold if threshold <= len(before) else len(after) + 1
        while moved <= len(after) and after[moved - 1] < before[threshold - 1]:
            moved += 1
        words[position] = node.with_threshold(word, moved)
