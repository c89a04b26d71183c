"""Sparse matrices, and their products with a few dense columns.

SciPy's would need all the rows in one piece, and so a second copy while they are joined. They also
cost more to build than one row costs to predict, and add one number at a time.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Ints, Singles
from core.runtime.jit import kernel, single
from core.runtime.vectors import load, repeat, store

_LANES = 8


class Rows(NamedTuple):
    """Compressed sparse rows."""

    values: Singles
    columns: Array
    bounds: Ints


class Matrix(NamedTuple):
    """Blocks of rows, one above the other."""

    blocks: Sequence[Rows]
    n_columns: int

    @property
    def n_rows(self) -> int:
        return sum(len(block.bounds) - 1 for block in self.blocks)

    def times(self, dense: Singles) -> Singles:
        """(rows, k), from (columns, k). It is quickest if that is already `padded`."""
        wide = padded(dense)
        return np.concatenate([_gather(*b, wide) for b in self.blocks])[:, : dense.shape[1]]

    def transposed_times(self, dense: Singles) -> Singles:
        """(columns, k), from (rows, k)."""
        wide = padded(dense)
        products = np.zeros((self.n_columns, wide.shape[1]), np.float32)
        starts = accumulate((len(block.bounds) - 1 for block in self.blocks), initial=0)
        for block, start in zip(self.blocks, starts, strict=False):
            _scatter(*block, wide[start:], products)
        return products[:, : dense.shape[1]]


def padded(dense: Singles) -> Singles:
    """With columns of zeros, up to a whole number of the processor's vectors."""
    missing = -dense.shape[1] % _LANES
    return np.ascontiguousarray(np.pad(dense, [(0, 0), (0, missing)]) if missing else dense)


@kernel
def _gather(values: Singles, columns: Array, bounds: Ints, dense: Singles) -> Singles:
    width = dense.shape[1]
    products = np.empty((len(bounds) - 1, width), np.float32)
    for row in range(len(products)):
        row_values, row_columns = values[bounds[row] :], columns[bounds[row] :]
        for first in range(0, width, _LANES):
            total = repeat(single(0), _LANES)
            for entry in range(bounds[row + 1] - bounds[row]):
                cells = load(dense, row_columns[entry] * width + first, _LANES)
                total = total + cells * row_values[entry]
            store(products, row * width + first, total)
    return products


@kernel
def _scatter(values: Singles, columns: Array, bounds: Ints, dense: Singles, sums: Singles) -> None:
    width = dense.shape[1]
    for row in range(len(bounds) - 1):
        row_values, row_columns = values[bounds[row] :], columns[bounds[row] :]
        for first in range(0, width, _LANES):
            cells = load(dense, row * width + first, _LANES)
            for entry in range(bounds[row + 1] - bounds[row]):
                to = row_columns[entry] * width + first
                store(sums, to, load(sums, to, _LANES) + cells * row_values[entry])
