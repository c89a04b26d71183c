"""A forest made ready to explain, and its values for blocks of rows."""

import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import Self

import numpy as np
from scipy.special import roots_sh_legendre

from core.arrays import Floats, Ints
from core.data.table import Table
from core.inspection.tree_shap.covers import mean_output, survey
from core.inspection.tree_shap.walk import Path, Trees, add_trees
from core.runtime.context import Context
from core.trees.forest import Forest

_ROWS_PER_BLOCK = 128
_NODES_WORTH_A_THREAD = 1 << 15
_MAX_PARTS = 8


@dataclass(frozen=True, eq=False)
class TreeShap:
    forest: Forest
    trees: Trees
    depth: int
    mean: Floats
    """The sum's mean over the training rows, for each output."""
    n_steps: int
    """The work for one row: its visits to splits, times their quadrature points."""

    @classmethod
    def of(cls, forest: Forest, weights: Floats, n_outputs: int, covers: Floats) -> Self:
        """`covers` are from `leaf_covers`, and are changed."""
        mean = mean_output(forest, weights, n_outputs, covers)
        nonzero, sizes = np.zeros(len(covers), np.uint64), np.zeros((3, len(forest)), np.int64)
        width = forest.values.shape[1]
        bits = np.uint64(1) << (np.arange(width, dtype=np.uint64) % np.uint64(64))
        if width > 1:
            bits[mean.argmax()] = 0  # `values` derives the commonest class from the others.
        bits_of = np.bitwise_or.reduce((forest.values != 0) * bits, axis=1)
        survey(forest.nodes, forest.roots, bits_of, covers, nonzero, sizes)
        depths, n_features, n_visits = sizes
        n_points = np.maximum(1, (n_features + 1) // 2)
        points = np.zeros((n_points.max() + 1, 2, n_points.max()))
        for n in np.unique(n_points):
            points[n, :, :n] = roots_sh_legendre(n)
        arrays = forest.nodes, forest.roots, forest.values, forest.first_outputs
        trees = Trees(*arrays, weights, covers, nonzero, n_points, points)
        n_steps = int(n_visits @ n_points) * math.ceil(width / 64)
        return cls(forest, trees, int(depths.max()) + 1, mean, n_steps)

    @property
    def nbytes(self) -> int:
        return self.trees.shares.nbytes + self.trees.nonzero.nbytes

    def values(self, table: Table, context: Context) -> Floats:
        """(outputs, features, rows). With `mean`, a row's values add up to its sum of the trees."""
        bins = self.forest.binner.block(table, (0, len(table)))
        found = np.empty((len(self.mean), len(bins), len(table)))
        # The parts do not depend on the threads, so neither does the order of adding.
        n_parts = min(_MAX_PARTS, math.ceil(len(self.forest.nodes) / _NODES_WORTH_A_THREAD))
        parts = np.array_split(np.arange(len(self.forest)), n_parts)
        inner = context.for_one_of(math.ceil(len(table) / _ROWS_PER_BLOCK))

        def of_part(start: int, stop: int, part: Ints) -> Floats:
            values = np.zeros((*found.shape[:2], stop - start))
            path = Path.empty(self.depth, self.trees.points.shape[2], len(bins), stop - start)
            add_trees(self.trees, part, bins, start, path, values, context.stop_flag)
            return values

        def fill(rows: tuple[int, int]) -> None:
            block = reduce(np.add, inner.map(partial(of_part, *rows), parts))
            if self.forest.values.shape[1] > 1:
                # A leaf's class shares add up to 1, so a feature's values add up to 0.
                commonest = self.mean.argmax()
                block[commonest] = -reduce(np.add, np.delete(block, commonest, axis=0))
            found[:, :, slice(*rows)] = block

        context.map_blocks(fill, len(table), _ROWS_PER_BLOCK)
        context.check()
        return found
