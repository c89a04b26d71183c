"""Fitted trees, one or thousands, in a few flat arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Bins, Floats, Indices, Ints
from core.run import Run
from core.table import Table
from core.trees.binning import Binner
from core.trees.traversal import find_leaves
from core.voters import ROWS_PER_BLOCK, Voters
from core.votes import Votes

_LEAVES_PER_CALL = 1 << 16


@dataclass(frozen=True, eq=False)
class Forest(Voters):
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
    def join(cls, forests: Sequence[Self]) -> Self:
        first = forests[0]
        width = first.values.shape[1]
        n_shared = width if width > 1 else 0
        own_values = [forest.values[n_shared:] for forest in forests]
        node_starts = np.cumsum([0, *(len(forest.nodes) for forest in forests)])
        value_of = np.concatenate([forest.value_of for forest in forests])
        n_before = 0
        for start, stop, values in zip(node_starts, node_starts[1:], own_values, strict=False):
            if n_before and len(values):
                part = value_of[start:stop]
                part += (part >= n_shared) * np.uint32(n_before)
            n_before += len(values)
        roots = [f.roots[:-1] + start for f, start in zip(forests, node_starts, strict=False)]
        return cls(
            first.binner,
            np.concatenate([forest.nodes for forest in forests]),
            np.concatenate([*roots, node_starts[-1:]]),
            value_of,
            np.concatenate([first.values[:n_shared], *own_values]),
            np.concatenate([forest.first_outputs for forest in forests]),
            np.sum([forest.gains for forest in forests], axis=0),
        )

    def hardened(self) -> Self:
        """The same trees, with each leaf voting for its likeliest class alone."""
        winners = self.values.argmax(axis=1).astype(np.uint32)
        width = self.values.shape[1]
        return replace(self, value_of=winners[self.value_of], values=self.values[:width])

    def leaves(self, table: Table, run: Run) -> Indices:
        """(trees, rows): the position in `nodes` of the leaf that each row reaches."""
        bins, leaves = self.binner.bins(table, run), np.empty((len(self), len(table)), np.uint32)

        def fill(rows: tuple[int, int]) -> None:
            for trees, found in self._descend(bins, rows, run):
                leaves[trees, slice(*rows)] = found

        run.map_blocks(fill, len(table), 4 * ROWS_PER_BLOCK)
        return leaves

    def prepare(self, table: Table, run: Run) -> None:
        self.binner.bins(table, run)

    def votes(
        self, table: Table, rows: tuple[int, int], weights: Floats, run: Run
    ) -> Iterator[tuple[int, Votes]]:
        for trees, leaves in self._descend(self.binner.bins(table, run), rows, run):
            outputs = self.first_outputs[trees]
            yield trees.start, Votes(leaves, self.value_of, self.values, weights[trees], outputs)

    def _descend(
        self, bins: Bins, rows: tuple[int, int], run: Run
    ) -> Iterator[tuple[slice, Indices]]:
        """The leaves that a block of rows reaches, for as many trees at a time as fit the cache."""
        start, stop = rows
        step = max(1, _LEAVES_PER_CALL // max(1, stop - start))
        for first in range(0, len(self), step):
            run.check()
            roots = self.roots[first : first + step + 1]
            leaves = np.empty((len(roots) - 1, stop - start), np.uint32)
            find_leaves(self.nodes, roots, self.binner.has_levels, bins, start, leaves)
            yield slice(first, first + len(leaves)), leaves
