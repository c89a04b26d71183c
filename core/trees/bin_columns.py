"""A table's bins, at one byte a cell, or two for a feature that has more than 256 bins."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Bins, Bytes, Ints
from core.runtime.jit import inline, kernel

NARROW_BINS = 256


class BinColumns(NamedTuple):
    """One column after another. A kernel branches on `is_wide` once for each column that it reads,
    so that it is compiled once for all mixes of widths."""

    cells: Bytes
    offsets: Ints
    """The sum of the widths before each feature, and then of all. A column begins at its offset
    times `stride`."""
    stride: int
    """The number of rows, rounded up so that a column can be read 64 rows at a time."""
    n_rows: int

    def column(self, feature: int) -> Array:
        """A view, of `uint8` or `uint16`."""
        first, last = self.offsets[feature : feature + 2]
        cells = self.cells[first * self.stride : last * self.stride]
        return (cells.view(np.uint16) if last - first == 2 else cells)[: self.n_rows]

    def block(self, start: int, stop: int) -> Bins:
        """(features, rows): a copy of some rows, at two bytes a cell."""
        block = np.empty((len(self.offsets) - 1, stop - start), np.uint16)
        _widen(self, start, block)
        return block


def empty_columns(n_bins: Ints, n_rows: int) -> BinColumns:
    offsets, stride = np.append(0, np.cumsum(1 + (n_bins > NARROW_BINS))), -(-n_rows // 64) * 64
    return BinColumns(np.empty(offsets[-1] * stride, np.uint8), offsets, stride, n_rows)


@inline
def is_wide(bins: BinColumns, feature: int) -> bool:
    wide: bool = bins.offsets[feature + 1] - bins.offsets[feature] == 2
    return wide


@inline
def extent(bins: BinColumns, feature: int) -> slice:
    """Where a feature's bytes are in `cells`. Those of a wide one need `view(np.uint16)`."""
    return slice(bins.offsets[feature] * bins.stride, bins.offsets[feature + 1] * bins.stride)


@kernel
def _widen(bins: BinColumns, start: int, block: Bins) -> None:
    for feature in range(len(block)):
        out, column = block[feature], bins.cells[extent(bins, feature)]
        if is_wide(bins, feature):
            wide = column.view(np.uint16)[start:]
            for row in range(len(out)):
                out[row] = wide[row]
        else:
            narrow = column[start:]
            for row in range(len(out)):
                out[row] = narrow[row]
