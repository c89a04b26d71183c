"""The sums of packed gradients in each bin, and the layout of the bins that makes them quick."""

from typing import NamedTuple

import numpy as np

from core.arrays import Bins, Indices, Ints
from core.runtime.context import Context
from core.runtime.intrinsics import prefetch
from core.runtime.jit import inline, kernel, routine, unsigned
from core.runtime.sharding import Exchange
from core.trees.binning import Binner
from core.trees.gbdt.packing import Packing, gradient_of

_FEATURES_PER_TILE = 16
_MAX_TILE_BINS = 0xFFFF
_ROWS_AHEAD = 12


class BinnedFeatures(NamedTuple):
    """The bins twice: by column to split rows, and in row-major tiles to fill histograms.

    A tile is a few neighbouring features whose histogram fits the fastest cache. Its entries are
    already positions in that histogram, whose last cell sums the squared gradients.
    """

    numbers: Ints
    """Each feature's number in the table."""
    n_all: int
    """The table's count of features."""
    n_bins: Ints
    n_levels: Ints
    directions: Ints
    """1 or -1 for a feature along which the prediction may only rise or fall; else 0."""
    columns: Bins
    """(features, rows)"""
    tiles: Bins
    """Each tile's (rows, features), flat and end to end."""
    tile_features: Ints
    """Each tile's first feature, and then the end."""
    tile_cells: Ints
    """Each tile's first cell in a histogram, and then the end."""


def splittable(bins: Bins, numbers: Ints, min_rows: int, n_probed: int, exchange: Exchange) -> Ints:
    """Without the features whose commonest bin leaves too few rows for a leaf. Never empty.

    Only one shard has rows to probe for that bin.
    """
    commonest = np.zeros(len(numbers), np.int64)
    if n_probed:
        # A bin that leaves too few rows to the others must be the median of any few.
        first = np.sort(bins[numbers, : min(2 * min_rows + 1, n_probed)], axis=1)
        commonest += first[:, first.shape[1] // 2]
    exchange(commonest)
    pairs = zip(numbers, commonest.tolist(), strict=True)
    others = np.array([np.count_nonzero(bins[number] != bin_) for number, bin_ in pairs])
    exchange(others)
    kept: Ints = numbers[others >= min_rows]
    return kept if len(kept) else numbers[:1]


def arrange_features(
    binner: Binner,
    bins: Bins,
    numbers: Ints,
    directions: Ints,
    rows: Ints,
    team_size: int,
    context: Context,
) -> BinnedFeatures:
    n_bins, n_features = binner.n_bins[numbers], len(numbers)
    n_tiles = -(-n_features // (_FEATURES_PER_TILE * team_size)) * team_size
    starts = [0]
    for feature in range(1, n_features):
        even_share = feature * n_tiles // n_features > (feature - 1) * n_tiles // n_features
        if even_share or n_bins[starts[-1] : feature + 1].sum() > _MAX_TILE_BINS:
            starts.append(feature)
    features = BinnedFeatures(
        numbers,
        len(binner.n_levels),
        n_bins,
        binner.n_levels[numbers],
        directions[numbers],
        np.empty((n_features, len(rows)), np.uint16),
        np.empty(n_features * len(rows), np.uint16),
        np.array([*starts, n_features]),
        np.cumsum([0, *(np.add.reduceat(n_bins, starts) + 1)]),
    )
    context.map(lambda tile: _copy_tile(bins, rows, tile, features), range(len(starts)))
    return features


@kernel
def _copy_tile(bins: Bins, rows: Ints, tile: int, features: BinnedFeatures) -> None:
    first, end = features.tile_features[tile], features.tile_features[tile + 1]
    entries = features.tiles[first * len(rows) :]
    for start in range(0, len(rows), 1024):
        offset = 0
        for feature in range(first, end):
            source, column = bins[features.numbers[feature]], features.columns[feature]
            for row in range(start, min(start + 1024, len(rows))):
                bin_ = column[unsigned(row)] = source[unsigned(rows[unsigned(row)])]
                entries[unsigned(row * (end - first) + feature - first)] = offset + bin_
            offset += features.n_bins[feature]


@routine
def fill(
    cells: Ints, entries: Bins, width: int, rows: Indices, packed: Ints, packing: Packing
) -> None:
    """Add some rows to one tile's histogram. `entries` is (rows, `width` features), flat.

    It is not inlined, since its loop needs every register.
    """
    squares, last = 0, len(rows) - 1
    for index in range(len(rows)):
        ahead = rows[unsigned(min(index + _ROWS_AHEAD, last))]
        prefetch(entries, ahead * width + width - 1)
        prefetch(packed, ahead)
        amount, row = packed[rows[index]], entries[unsigned(rows[index] * width) :]
        # Four at a time: the loop's own branch costs as much as one addition.
        for quartet in range(width >> 2):
            for feature in range(4):
                cells[row[unsigned(4 * quartet + feature)]] += amount
        for feature in range(width & 3):
            cells[row[unsigned(width - 1 - feature)]] += amount
        squares += gradient_of(packing, amount) ** 2
    cells[-1] += squares


@inline
def accumulate(cells: Ints) -> None:
    total = 0
    for index in range(len(cells)):
        total += cells[index]
        cells[index] = total
