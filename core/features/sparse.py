"""Sparse matrices, and their products with a few dense columns.

SciPy's would need all the rows in one piece, and so a second copy while they are joined. They also
cost more to build than one row costs to predict, and add one number at a time.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from core.arrays import Array, Ints, Singles
from core.runtime.jit import kernel

_LANES = 8
_SUMS = 4
"""Running sums for each product, so that no addition waits for the one before."""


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


def _typed_addition(_typing: Any, target: Any, to: Any, source: Any, at: Any, factor: Any) -> Any:
    """`target.flat[to:][:8] += factor * source.flat[at:][:8]`. Numba will not vectorise so few."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, lane = ir.VectorType(ir.FloatType(), _LANES), ir.IntType(32)

        def address(place: int) -> Any:
            array = context.make_array(signature.args[place])(context, builder, arguments[place])
            cell = builder.gep(array.data, [arguments[place + 1]])
            return builder.bitcast(cell, vector.as_pointer())

        one = builder.insert_element(vector(ir.Undefined), arguments[4], lane(0))
        factors = builder.shuffle_vector(one, one, ir.VectorType(lane, _LANES)(None))
        scaled = builder.fmul(factors, builder.load(address(2), align=4))
        builder.store(builder.fadd(builder.load(address(0), align=4), scaled), address(0), align=4)

    return types.void(target, types.intp, source, types.intp, types.float32), generate


_add_scaled: Any = intrinsic(_typed_addition)


@kernel
def _gather(values: Singles, columns: Array, bounds: Ints, dense: Singles) -> Singles:
    width = dense.shape[1]
    products = np.empty((len(bounds) - 1, width), np.float32)
    sums = np.zeros((_SUMS, _LANES), np.float32)
    for row in range(len(products)):
        row_values, row_columns = values[bounds[row] :], columns[bounds[row] :]
        for first in range(0, width, _LANES):
            for entry in range(bounds[row + 1] - bounds[row]):
                at = row_columns[entry] * width + first
                _add_scaled(sums, (entry & _SUMS - 1) * _LANES, dense, at, row_values[entry])
            for lane in range(_LANES):
                total = np.float32(0)
                for part in range(_SUMS):
                    total, sums[part, lane] = total + sums[part, lane], 0
                products[row, first + lane] = total
    return products


@kernel
def _scatter(values: Singles, columns: Array, bounds: Ints, dense: Singles, sums: Singles) -> None:
    width = dense.shape[1]
    for row in range(len(bounds) - 1):
        row_values, row_columns = values[bounds[row] :], columns[bounds[row] :]
        for first in range(0, width, _LANES):
            for entry in range(bounds[row + 1] - bounds[row]):
                to = row_columns[entry] * width + first
                _add_scaled(sums, to, dense, row * width + first, row_values[entry])
