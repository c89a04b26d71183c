"""The arrays that gradient boosting works on, laid out once for all its trees."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Bins, Floats, Indices, Ints, Mask, Singles
from core.runtime.context import Context
from core.runtime.jit import kernel, unsigned
from core.trees.binning import Binner
from core.trees.gbdt.crew import new_board
from core.trees.gbdt.packing import Packing

_ROWS_PER_SHARD = 8192
_MAX_SHARDS = 64
_FEATURES_PER_TILE = 16
_MAX_TILE_BINS = 0xFFFF

LEAF = np.dtype(
    [
        ("position", np.int64),
        ("depth", np.int64),
        ("total", np.int64),
        ("split", np.int64),
        ("left_total", np.int64),
        ("gain", np.float64),
        ("value", np.float64),
        ("first_row", np.int64),
    ]
)
"""A leaf of the growing tree, with its best split. Totals are packed."""

STEP = np.dtype(
    [
        ("output", np.int64),
        ("seed", np.int64),
        ("random_cuts", np.int64),
        ("n_leaves", np.int64),
        ("larger", np.int64),
        ("smaller", np.int64),
        ("smaller_is_right", np.int64),
        ("per_gradient", np.float64),
        ("per_hessian", np.float64),
    ]
)
"""What the leader tells its crew about the current phase."""


class Settings(NamedTuple):
    loss: int
    quantile: float
    learning_rate: float
    l2: float
    max_depth: int
    min_rows: int
    max_features: int
    subsample: float
    random_cuts: float
    packing: Packing


class Features(NamedTuple):
    """The bins twice: by column to split rows, and in row-major tiles to fill histograms.

    A tile is a few neighbouring features whose histogram fits the fastest cache. Its entries are
    already positions in that histogram, which ends with one cell for the squared gradients.
    """

    numbers: Ints
    """Each feature's number in the table."""
    n_bins: Ints
    n_levels: Ints
    columns: Bins
    tiles: Bins
    tile_features: Ints
    """Each tile's first feature, and then the end."""
    tile_cells: Ints
    """Each tile's first cell in a histogram, and then the end."""


class Rows(NamedTuple):
    target: Floats
    weights: Singles
    scores: Floats
    """(outputs, rows)"""
    probabilities: Singles
    n_training: int
    """Rows after these are watched for early stopping, and never fitted."""
    shards: Ints
    """Boundaries of the stretches of rows that are one task each. Threads do not affect them."""


class Workspace(NamedTuple):
    """What one tree needs while it grows."""

    board: Ints
    step: Array
    leaves: Array
    level_sets: Ints
    histograms: Ints
    """(leaves, cells). A number's bins are cumulative."""
    gradients: Singles
    hessians: Singles
    packed: Ints
    shard_sums: Floats
    order: Indices
    """Row numbers: within a shard, each leaf's are together. A second copy is scratch."""
    spans: Ints
    """(shards, leaves, 4): where in `order` a leaf's fitted rows are, and then its other rows."""
    drawn: Mask
    """(2, features): those that the smaller and the larger child may split on."""
    found: Array
    """(tiles, 2): each tile's best split for the two children."""
    found_sets: Ints
    scratch: Ints
    """(threads, 4, bins)"""
    residuals: Floats


def splittable(bins: Bins, numbers: Ints, min_rows: int) -> Ints:
    """Without the features whose commonest bin leaves too few rows for a leaf. Never empty."""
    first = np.sort(bins[numbers, : 2 * min_rows + 1], axis=1)
    commonest = first[:, first.shape[1] // 2]
    others = [np.count_nonzero(bins[n] != bin_) for n, bin_ in zip(numbers, commonest, strict=True)]
    kept: Ints = numbers[np.array(others) >= min_rows]
    return kept if len(kept) else numbers[:1]


def arrange_features(
    binner: Binner, bins: Bins, numbers: Ints, rows: Ints, crew_size: int, context: Context
) -> Features:
    n_bins, n_features = binner.n_bins[numbers], len(numbers)
    n_tiles = -(-n_features // (_FEATURES_PER_TILE * crew_size)) * crew_size
    starts = [0]
    for feature in range(1, n_features):
        even_share = feature * n_tiles // n_features > (feature - 1) * n_tiles // n_features
        if even_share or n_bins[starts[-1] : feature + 1].sum() > _MAX_TILE_BINS:
            starts.append(feature)
    features = Features(
        numbers,
        n_bins,
        binner.n_levels[numbers],
        np.empty((n_features, len(rows)), np.uint16),
        np.empty(n_features * len(rows), np.uint16),
        np.array([*starts, n_features]),
        np.cumsum([0, *(np.add.reduceat(n_bins, starts) + 1)]),
    )
    context.map(lambda tile: _copy_tile(bins, rows, tile, features), range(len(starts)))
    return features


@kernel
def _copy_tile(bins: Bins, rows: Ints, tile: int, features: Features) -> None:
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


def arrange_rows(target: Floats, weights: Floats, baseline: Floats, n_training: int) -> Rows:
    n_rows, n_outputs = len(target), len(baseline)
    n_shards = min(_MAX_SHARDS, 2 * -(-n_rows // (2 * _ROWS_PER_SHARD)))
    return Rows(
        target,
        weights.astype(np.float32),
        np.repeat(baseline[:, None], n_rows, axis=1),
        np.zeros((n_outputs, n_rows), np.float32),
        n_training,
        np.arange(n_shards + 1) * n_rows // n_shards,
    )


def new_workspace(features: Features, rows: Rows, max_leaves: int, crew_size: int) -> Workspace:
    n_rows, n_shards, n_tiles = len(rows.target), len(rows.shards) - 1, len(features.tile_cells) - 1
    most_bins = int(features.n_bins.max()) + 64
    n_set_words = most_bins // 64
    return Workspace(
        board=new_board(max(n_shards, n_tiles, max_leaves)),
        step=np.zeros(1, STEP),
        leaves=np.zeros(max_leaves, LEAF),
        level_sets=np.zeros((max_leaves, n_set_words), np.int64),
        histograms=np.empty((max_leaves, features.tile_cells[-1]), np.int64),
        gradients=np.empty(n_rows, np.float32),
        hessians=np.empty(n_rows, np.float32),
        packed=np.empty(n_rows, np.int64),
        shard_sums=np.zeros((n_shards, 8)),
        order=np.empty((2, n_rows), np.uint32),
        spans=np.zeros((n_shards, max_leaves, 4), np.int64),
        drawn=np.ones((2, len(features.numbers)), np.bool_),
        found=np.zeros((n_tiles, 2), LEAF),
        found_sets=np.zeros((n_tiles, 2, n_set_words), np.int64),
        scratch=np.empty((crew_size, 4, most_bins), np.int64),
        residuals=np.empty((2, n_rows)),
    )
