"""Fitted trees, one or thousands, in a few flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from core.arrays import Bins, Floats, Indices, Ints
from core.data.table import Table
from core.model.members import ROWS_PER_BLOCK, Members
from core.model.votes import Votes
from core.runtime.context import Context
from core.runtime.jit import kernel
from core.trees import nodes as node
from core.trees.binning import Binner
from core.trees.traversal import find_leaves

_LEAVES_PER_CALL = 1 << 16
_NODES_WORTH_THREADS = 1 << 19


@dataclass(frozen=True, eq=False)
class Forest(Members, tag="forest"):
    binner: Binner
    nodes: Ints
    """See `core.trees.nodes`."""
    roots: Ints
    """Each tree's first position in `nodes`, and then the end of the last."""
    value_of: Indices
    """For each position that holds a leaf, its row of `values`."""
    values: Floats
    """Class shares, after an identity matrix; or one column of numbers."""
    first_outputs: Ints
    """The output that each tree adds to. Only boosting has trees for one class."""
    gains: Floats
    """The fall in impurity that is owed to each feature."""

    def __len__(self) -> int:
        return len(self.first_outputs)

    @classmethod
    def join(cls, forests: Sequence[Self], context: Context) -> Self:
        """From forests of one tree each."""
        if len(binners := {f.binner.identity(): f.binner for f in forests}) > 1:
            union = Binner.union(list(binners.values()))
            forests = [forest._with_more_edges(union) for forest in forests]
        first = forests[0]
        width = first.values.shape[1]
        n_shared = width if width > 1 else 0
        roots = [0, *accumulate(len(forest.nodes) for forest in forests)]
        n_before = [0, *accumulate(len(forest.values) - n_shared for forest in forests)]
        nodes, value_of = np.empty(roots[-1], np.int64), np.empty(roots[-1], np.uint32)
        values = np.empty((n_shared + n_before[-1], width))
        values[:n_shared] = first.values[:n_shared]

        def copy(index: int) -> None:
            tree, part = forests[index], slice(roots[index], roots[index + 1])
            nodes[part] = tree.nodes
            own = slice(n_shared + n_before[index], n_shared + n_before[index + 1])
            values[own] = tree.values[n_shared:]
            _renumber(tree.value_of, n_shared, n_before[index], value_of[part])

        (context if len(nodes) > _NODES_WORTH_THREADS else context.inner(1)).map(
            copy, range(len(forests))
        )
        return cls(
            first.binner,
            nodes,
            np.array(roots),
            value_of,
            values,
            np.concatenate([forest.first_outputs for forest in forests]),
            np.sum([forest.gains for forest in forests], axis=0),
        )

    def _with_more_edges(self, binner: Binner) -> Self:
        """The same one tree, for a binner that has all of its edges and others."""
        words, old = self.nodes.copy(), self.binner
        _move_thresholds(words, (old.edges, old.starts), (binner.edges, binner.starts))
        return replace(self, binner=binner, nodes=words)

    def hardened(self) -> Self:
        """The same trees, with each leaf voting for its likeliest class alone."""
        winners = self.values.argmax(axis=1).astype(np.uint32)
        width = self.values.shape[1]
        return replace(self, value_of=winners[self.value_of], values=self.values[:width])

    def leaves(self, table: Table, context: Context) -> Indices:
        """(trees, rows): the position in `nodes` of the leaf that each row reaches."""
        bins, leaves = (
            self.binner.bins(table, context),
            np.empty((len(self), len(table)), np.uint32),
        )

        def fill(rows: tuple[int, int]) -> None:
            for trees, found in self._descend(bins, rows, context):
                leaves[trees, slice(*rows)] = found

        context.map_blocks(fill, len(table), 4 * ROWS_PER_BLOCK)
        return leaves

    def prepare(self, table: Table, context: Context) -> None:
        self.binner.bins(table, context)

    def votes(
        self, table: Table, rows: tuple[int, int], weights: Floats, context: Context
    ) -> Iterator[tuple[int, Votes]]:
        for trees, leaves in self._descend(self.binner.bins(table, context), rows, context):
            outputs = self.first_outputs[trees]
            yield trees.start, Votes(leaves, self.value_of, self.values, weights[trees], outputs)

    def _descend(
        self, bins: Bins, rows: tuple[int, int], context: Context
    ) -> Iterator[tuple[slice, Indices]]:
        """The leaves that a block of rows reaches, for as many trees at a time as fit the cache."""
        start, stop = rows
        step = max(1, _LEAVES_PER_CALL // max(1, stop - start))
        for first in range(0, len(self), step):
            context.check()
            roots = self.roots[first : first + step + 1]
            leaves = np.empty((len(roots) - 1, stop - start), np.uint32)
            find_leaves(self.nodes, roots, self.binner.most_levels, bins, start, leaves)
            yield slice(first, first + len(leaves)), leaves


@kernel
def _move_thresholds(words: Ints, old: tuple[Floats, Ints], new: tuple[Floats, Ints]) -> None:
    """Threshold t stands for a feature's t-th edge; 0 for none, and any past the last for all."""
    (old_edges, old_starts), (new_edges, new_starts) = old, new
    pending, n_pending = np.zeros(len(words), np.int64), 1
    while n_pending:
        n_pending -= 1
        position = pending[n_pending]
        word = words[position]
        if word == node.LEAF:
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


@kernel
def _renumber(value_of: Indices, n_shared: int, n_before: int, renumbered: Indices) -> None:
    """A tree's own values move down by those of the trees before it. Shared ones stay."""
    for position in range(len(value_of)):
        renumbered[position] = value_of[position] + n_before * (value_of[position] >= n_shared)
