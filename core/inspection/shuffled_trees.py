"""A sum of trees on rows with one column shuffled, for every column and shuffle at once.

A shuffle changes a row's leaf only from the first split at which the row now turns the other way.
So each tree's usual path is walked once, and only such detours are followed. The cost then goes
with the trees' depth, and not with the number of columns.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Bins, Floats, Ints, Mask
from core.ensembles.base import Summed
from core.inspection.evaluation_set import EvaluationSet
from core.inspection.members import forest_of
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, signed, unsigned
from core.trees import nodes as node
from core.trees.forest import Forest

_FEW_COLUMNS, _FEW_NODES = 12, 160
"""Small trees predict so quickly that detours pay only with more columns than this."""


class _Rows(NamedTuple):
    bins: Bins
    """(rows, 1 + shuffles, features): as they are, and then with every column shuffled."""
    columns: Ints
    """For each feature, the user's column that it comes from."""


@dataclass(frozen=True, eq=False)
class ShuffledTrees:
    model: Summed
    forest: Forest
    rows: _Rows
    unseen: Mask | None

    @classmethod
    def of(cls, judged_on: EvaluationSet, orders: Ints, context: Context) -> Self | None:
        """`orders` is (columns, shuffles, rows). None where predicting is needed, or quicker."""
        model, table = judged_on.model.unwrap(judged_on.sample.table, context)
        forest = forest_of(model)
        if not (isinstance(model, Summed) and forest) or table.exposure is not None:
            return None
        is_narrow = model is judged_on.model and table.n_features < _FEW_COLUMNS
        if is_narrow and len(forest.nodes) < _FEW_NODES * len(forest):
            return None
        bins = np.empty((len(table), 1 + orders.shape[1], table.n_features), np.uint16)
        for feature, own in enumerate(forest.binner.block(table, (0, len(table)))):
            bins[:, 0, feature], bins[:, 1:, feature] = own, own[orders[table.sources[feature]].T]
        return cls(model, forest, _Rows(bins, table.sources), judged_on.unseen)

    def outputs(self, columns: tuple[int, int], context: Context) -> Floats:
        """(columns, shuffles, rows, outputs), for the columns from a start to a stop."""
        model, forest, (n_rows, n_versions, _) = self.model, self.forest, self.rows.bins.shape
        n_columns, n_shuffles = columns[1] - columns[0], n_versions - 1
        sums = np.zeros((n_rows, 1 + n_columns * n_shuffles, len(model.baseline)))
        for tree, weight in enumerate(model.weights.tolist()):
            context.check()
            rows = np.arange(n_rows) if self.unseen is None else np.flatnonzero(self.unseen[tree])
            leaves = forest.values, weight, int(forest.first_outputs[tree])
            _add_tree(forest.nodes, forest.roots[tree], leaves, self.rows, rows, *columns, sums)
        usual = sums[:, 0] + model.baseline
        n_votes = model.n_members if self.unseen is None else self.unseen.sum(axis=0)[:, None]
        outputs = [model.finish(usual + sums[:, n], n_votes) for n in range(1, sums.shape[1])]
        return np.reshape(outputs, (n_columns, n_shuffles, n_rows, -1))


@kernel
def _add_tree(
    nodes: Ints,
    root: int,
    leaves: tuple[Floats, float, int],
    rows: _Rows,
    chosen: Ints,
    start: int,
    stop: int,
    sums: Floats,
) -> None:
    """Add a row's usual value to its `sums[0]`, and each detour's change to an entry of its own."""
    values, weight, first_output = leaves
    n_shuffles = rows.bins.shape[1] - 1
    # By detour: where it has got to, its column, its shuffle from 1, and its entry.
    detours = np.empty((sums.shape[1], 4), np.int64)
    last_row = np.full(sums.shape[1], -1)
    for row in chosen:
        bins, position, n = rows.bins[row], root, 0
        while not node.is_leaf(nodes[unsigned(position)]):
            feature = unsigned(node.feature_of(nodes[unsigned(position)]))
            column, usual = rows.columns[feature], _child(nodes, position, bins[0, feature])
            for shuffle in range(1, n_shuffles + 1 if start <= column < stop else 0):
                entry, at = unsigned((column - start) * n_shuffles + shuffle), unsigned(n)
                detours[at, 0] = child = _child(nodes, position, bins[shuffle, feature])
                detours[at, 1], detours[at, 2], detours[at, 3] = column, shuffle, entry
                is_new = (child != usual) & (last_row[entry] != row)
                last_row[entry] += is_new * (row - last_row[entry])
                n += is_new
            position = usual
        _follow(nodes, bins, rows.columns, detours, n)
        own, to = values[nodes[position]], sums[row, :, first_output:]
        for output in range(len(own)):
            to[0, output] += weight * own[output]
        for at in range(n):
            other, entry = values[nodes[unsigned(detours[at, 0])]], unsigned(detours[at, 3])
            for output in range(len(own)):
                to[entry, output] += weight * (other[output] - own[output])


@inline
def _follow(nodes: Ints, bins: Bins, columns: Ints, detours: Ints, n: int) -> None:
    """Step the detours down together, so that their loads overlap, until all are at leaves."""
    while n:
        n_unfinished = 0
        for at in range(n):
            position = detours[at, 0]
            feature = unsigned(node.feature_of(node.as_split(nodes[unsigned(position)])))
            version = unsigned(detours[at, 2] * (columns[feature] == detours[at, 1]))
            detours[at, 0] = position = _child(nodes, position, bins[version, feature])
            # Later detours start deeper, and tend to arrive first.
            n_unfinished = at + 1 if not node.is_leaf(nodes[unsigned(position)]) else n_unfinished
        n = n_unfinished


@inline
def _child(nodes: Ints, position: int, bin_: int) -> int:
    """A leaf is its own."""
    word = node.as_split(nodes[unsigned(position)])
    left = position + node.distance_of(word)
    return left + node.goes_right(word, nodes, node.set_start(word, position), signed(bin_))
