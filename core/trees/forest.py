"""Fitted trees, one or thousands, in a few flat arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Indices, Ints
from core.data.table import Table
from core.model.members import ROWS_PER_BLOCK, Members
from core.model.votes import Votes
from core.runtime.context import Context
from core.trees.binning import Binner
from core.trees.traversal import NO_ROWS, find_leaves, leaf_positions

_LEAVES_PER_CALL = 1 << 16


@dataclass(frozen=True, eq=False)
class Forest(Members, tag="forest"):
    packed_fields = ("nodes",)

    binner: Binner
    nodes: Ints
    """See `core.trees.nodes`."""
    roots: Ints
    """Each tree's first position in `nodes`, and then the end of the last."""
    values: Floats
    """Class shares, after an identity matrix; or one column of numbers. Leaves share rows."""
    first_outputs: Ints
    """The output that each tree adds to. Only boosting has trees for one class."""
    gains: Floats
    """The fall in impurity that is owed to each feature."""

    def __len__(self) -> int:
        return len(self.first_outputs)

    @classmethod
    def numbered(
        cls,
        binner: Binner,
        nodes: Ints,
        roots: Ints,
        value_of: Array,
        values: Floats,
        first_outputs: Ints,
        gains: Floats,
    ) -> Self:
        """Write into each leaf of `nodes` the row of `values` that `value_of` has for its place."""
        leaves = leaf_positions(nodes, roots[:-1])
        nodes[leaves] = value_of[leaves]
        return cls(binner, nodes, roots, values, first_outputs, gains)

    def hardened(self) -> Self:
        """The same trees, with each leaf voting for its likeliest class alone."""
        nodes, leaves = self.nodes.copy(), leaf_positions(self.nodes, self.roots[:-1])
        nodes[leaves] = self.values.argmax(axis=1)[nodes[leaves]]
        return replace(self, nodes=nodes, values=self.values[: self.values.shape[1]].copy())

    def leaves(self, table: Table, context: Context, as_values: bool = False) -> Indices:
        """(trees, rows): each row's leaf, as its position in `nodes` or its row of `values`."""
        self.prepare(table, context)
        leaves = np.empty((len(self), len(table)), np.uint32)

        def fill(rows: tuple[int, int]) -> None:
            for trees, found in self._descend(table, rows, as_values, context):
                leaves[trees, slice(*rows)] = found

        context.map_blocks(fill, len(table), 4 * ROWS_PER_BLOCK)
        return leaves

    def prepare(self, table: Table, context: Context) -> None:
        """A table of several blocks keeps its bins, for the next trees that have these edges."""
        if len(table) > ROWS_PER_BLOCK:
            self.binner.columns(table, context)

    def votes(
        self, table: Table, rows: tuple[int, int], weights: Floats, context: Context
    ) -> Iterator[tuple[int, Votes]]:
        self.prepare(table, context)
        for trees, choices in self._descend(table, rows, True, context):
            yield (
                trees.start,
                Votes(choices, self.values, weights[trees], self.first_outputs[trees]),
            )

    def _descend(
        self, table: Table, rows: tuple[int, int], as_values: bool, context: Context
    ) -> Iterator[tuple[slice, Indices]]:
        """The leaves that a block of rows reaches, for as many trees at a time as fit the cache."""
        bins, n_rows = self.binner.block(table, rows), rows[1] - rows[0]
        step, most_levels = max(1, _LEAVES_PER_CALL // max(1, n_rows)), self.binner.most_levels
        for first in range(0, len(self), step):
            context.check()
            roots = self.roots[first : first + step + 1]
            leaves = np.empty((len(roots) - 1, n_rows), np.uint32)
            find_leaves(self.nodes, roots, most_levels, bins, NO_ROWS, as_values, leaves)
            yield slice(first, first + len(leaves)), leaves
