"""The bins as a booster reads them: by column to split rows, and by row to fill histograms.

The columns are the table's own. The copy by row has one byte for each *bundle*: a feature, or
several of so few bins that one byte holds them all, as the digits of a number. Filling a histogram
costs one addition for each bundle. A *tile* is a few bundles, whose sums fit the fastest cache.
"""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from core.arrays import Array, Bins, Bytes, Ints
from core.runtime.context import Context
from core.runtime.jit import kernel, unsigned
from core.runtime.sharding import Exchange
from core.trees.bin_columns import BinColumns
from core.trees.binning import Binner

BYTE_VALUES = 256
TILE_BUNDLES = 16
CELLS_PER_VECTOR = 4

_ROWS_PER_BUNDLED_BIN = 32
"""Taking a bundle's sums apart costs time at every split, which a short table does not win back."""
_ROWS_PER_COPY = 1024
_CELLS_PER_TASK = 1 << 19

FEATURE = np.dtype(
    [
        ("number", np.int64),  # In the table.
        ("n_bins", np.int64),
        ("n_levels", np.int64),
        ("direction", np.int64),  # 1 or -1 if the prediction may only rise or fall along it.
        ("column", np.int64),  # Its first byte in `columns`.
        ("first_cell", np.int64),  # In a histogram.
        ("end_cell", np.int64),  # After padding to whole vectors.
        ("bundle", np.int64),
        ("place_value", np.int64),  # What its bin is multiplied by in the bundle.
    ]
)

STRIP = np.dtype(
    [
        ("first_feature", np.int64),
        ("end_feature", np.int64),
        ("first_bundle", np.int64),
        ("n_bundles", np.int64),  # 0 for a feature of two bytes, which is read from its column.
        ("first_byte", np.int64),  # In `by_row`.
        ("row_bytes", np.int64),
    ]
)
"""Neighbouring bundles of one tile."""


class Layout(NamedTuple):
    features: Array
    """A `FEATURE` for each that can be split on, bundle by bundle, and then those of two bytes."""
    columns: Bytes
    wide_columns: Bins
    """The same memory."""
    by_row: Bytes
    """Each tile's (rows, bundles), flat and end to end."""
    tiles: Array
    """Each as a `STRIP`."""
    strips: Array
    """The tiles, cut so that each thread of a team has as many."""
    has_levels: bool


def splittable(bins: BinColumns, numbers: Ints, min_rows: int, leads: bool, add: Exchange) -> Ints:
    """Without the features whose commonest bin leaves too few rows for a leaf. Never empty.

    The shard that `leads` has the table's first rows.
    """
    columns = [bins.column(number) for number in numbers.tolist()]
    commonest = np.zeros(len(numbers), np.int64)
    if leads:
        # A bin that leaves too few rows to the others must be the median of any few.
        first = np.sort([column[: min(2 * min_rows + 1, _ROWS_PER_COPY)] for column in columns])
        commonest += first[:, first.shape[1] // 2]
    add(commonest)
    pairs = zip(columns, commonest.tolist(), strict=True)
    add(others := np.array([np.count_nonzero(column != bin_) for column, bin_ in pairs]))
    kept: Ints = numbers[others >= min_rows]
    return kept if len(kept) else numbers[:1]


def bundled(numbers: Ints, n_bins: Ints, n_rows: int) -> list[list[int]]:
    """Each feature of many bins takes along as many of the smallest as fit."""
    sizes, room = n_bins.tolist(), min(BYTE_VALUES, n_rows // _ROWS_PER_BUNDLED_BIN)
    left, bundles, n_taken = sorted(numbers.tolist(), key=sizes.__getitem__), [], 0
    while len(left) > n_taken:
        bundle = [left.pop()]
        size = sizes[bundle[0]]
        while len(left) > n_taken and size * sizes[left[n_taken]] <= room:
            bundle.insert(0, left[n_taken])
            size, n_taken = size * sizes[left[n_taken]], n_taken + 1
        bundles.append(bundle)
    return sorted(bundles, key=lambda bundle: (sizes[bundle[0]] > BYTE_VALUES, min(bundle)))


def lay_out(
    binner: Binner,
    bins: BinColumns,
    bundles: list[list[int]],
    directions: Ints,
    team_size: int,
    context: Context,
) -> Layout:
    features = _describe(binner, bins, bundles, directions)
    n_wide = np.count_nonzero(features["n_bins"] > BYTE_VALUES)
    n_bundles = len(bundles) - int(n_wide)
    n_tiles = -(-n_bundles // TILE_BUNDLES)
    n_strips = -(-n_tiles // team_size) * team_size
    tile_cuts = _cuts(n_bundles, n_strips if n_tiles > team_size else n_tiles)
    strip_cuts = tile_cuts | _cuts(n_bundles, n_strips)
    firsts = np.cumsum([0, *map(len, bundles)]).tolist()

    def strips(cuts: set[int]) -> Array:
        found, tile_ends = [], dict(pairwise(sorted(tile_cuts)))
        for first, end in pairwise(sorted(cuts)):
            if first in tile_ends:
                tile, width = first, tile_ends[first] - first
            first_byte = tile * bins.stride + first - tile
            found.append((firsts[first], firsts[end], first, end - first, first_byte, width))
        found += [(firsts[b], firsts[b + 1], b, 0, 0, 0) for b in range(n_bundles, len(bundles))]
        return np.array(found, STRIP)

    by_row = np.zeros(n_bundles * bins.stride + 8, np.uint8)  # Bytes are read eight at a time.
    layout = Layout(
        features,
        bins.cells,
        bins.cells.view(np.uint16),
        by_row,
        strips(tile_cuts),
        strips(strip_cuts),
        bool(features["n_levels"].any()),
    )
    block = max(_ROWS_PER_COPY, _CELLS_PER_TASK // len(features))
    context.map_blocks(lambda rows: _copy_by_row(layout, *rows), bins.n_rows, block)
    return layout


def _cuts(length: int, n_parts: int) -> set[int]:
    return {0} | {length * part // n_parts for part in range(1, n_parts + 1)}


def _describe(
    binner: Binner, bins: BinColumns, bundles: list[list[int]], directions: Ints
) -> Array:
    numbers = np.array([number for bundle in bundles for number in bundle])
    features: Any = np.zeros(len(numbers), FEATURE)
    features["number"], features["direction"] = numbers, directions[numbers]
    features["n_bins"], features["n_levels"] = binner.n_bins[numbers], binner.n_levels[numbers]
    features["column"] = bins.offsets[numbers] * bins.stride
    n_cells = -(-features["n_bins"] // CELLS_PER_VECTOR) * CELLS_PER_VECTOR
    features["end_cell"] = np.cumsum(n_cells)
    features["first_cell"] = features["end_cell"] - n_cells
    features["bundle"] = np.repeat(np.arange(len(bundles)), [len(each) for each in bundles])
    sizes = binner.n_bins.tolist()
    features["place_value"] = [
        math.prod(sizes[later] for later in bundle[index + 1 :])
        for bundle in bundles
        for index in range(len(bundle))
    ]
    described: Array = features
    return described


@kernel
def _copy_by_row(layout: Layout, start: int, stop: int) -> None:
    for first in range(start, stop, _ROWS_PER_COPY):
        n_rows = min(_ROWS_PER_COPY, stop - first)
        for tile in layout.tiles:
            for index in range(tile.first_feature, tile.end_feature if tile.n_bundles else 0):
                feature, width = layout.features[index], tile.row_bytes
                column, place_value = layout.columns[feature.column + first :], feature.place_value
                place = tile.first_byte + first * width + feature.bundle - tile.first_bundle
                for row in range(n_rows):
                    layout.by_row[unsigned(place + row * width)] += column[row] * place_value
