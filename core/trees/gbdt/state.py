"""The arrays that gradient boosting works on, laid out once for all its trees."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Indices, Ints, Mask, Singles
from core.trees.gbdt.histogram import BinnedFeatures
from core.trees.gbdt.packing import Packing
from core.trees.gbdt.team import new_queue

_ROWS_PER_SHARD = 8192
_MAX_SHARDS = 64

FITTED, OTHER = range(2)
"""The rows whose gradients a tree fits, and those that only follow its splits to get its values."""

LEAF = np.dtype(
    [
        ("position", np.int64),  # In the tree's words.
        ("depth", np.int64),
        ("total", np.int64),  # Packed, as is `left_total`.
        ("split", np.int64),
        ("left_total", np.int64),
        ("gain", np.float64),  # 0 if it has no split.
        ("value", np.float64),
        ("first_row", np.int64),  # Of its stretch of `Workspace.residuals`.
        ("lower", np.float64),  # This and the rest serve `monotone`.
        ("upper", np.float64),
        ("sibling", np.int64),  # The slot of the leaf that this slot was split from.
        ("side", np.int64),  # 1 if it must stay above that leaf, -1 if below, or else 0.
        ("mean", np.float64),  # Of the values in a subtree.
        ("weight", np.float64),  # Of that subtree.
        ("between", np.float64),  # Midway between its subtree's mean and its sibling's.
    ]
)
"""A leaf of the growing tree, with its best split. Its index among the leaves is its slot."""

STEP = np.dtype(
    [
        ("output", np.int64),
        ("seed", np.int64),
        ("random_cuts", np.int64),  # Whether this tree draws its cuts.
        ("n_leaves", np.int64),
        ("larger", np.int64),  # The slot of the last split's child with more rows; at first -1.
        ("smaller", np.int64),  # The slot of its other child; at first the root's.
        ("smaller_is_right", np.int64),
        ("per_gradient", np.float64),  # See `packing.scales`.
        ("per_hessian", np.float64),
    ]
)
"""What the leader tells its team. Only the leader writes it, and only between phases."""

_SHARD_SUMS = np.dtype(
    {
        "names": ["rising", "falling", "hessian", "packed"],
        "formats": [np.float64, np.float64, np.float64, np.int64],
        "itemsize": 64,  # A cache line.
    }
)
_SPAN = np.dtype([("start", np.int64), ("stop", np.int64)])


class BoostingParams(NamedTuple):
    gradient_address: int
    """This and the next three are the loss's."""
    loss_parameter: float
    max_step: float
    leaf_quantile: float
    """0 for Newton steps."""
    learning_rate: float
    l2: float
    max_depth: int
    min_rows: int
    min_rows_to_split: int
    max_features: int
    subsample: float
    random_cuts: float
    monotone: bool
    """Whether any feature has a direction."""
    packing: Packing


class ScoredRows(NamedTuple):
    target: Floats
    weights: Singles
    scores: Floats
    """(outputs, rows)"""
    probabilities: Singles
    n_training: int
    """Rows after these are watched for early stopping, and never fitted."""
    shards: Ints
    """Boundaries of the stretches of rows that are one task each. Threads do not affect them."""


class Scratch(NamedTuple):
    """For the scan of one feature. Each array is (threads, bins)."""

    gains: Array
    """Of each cut, as the bits of a float32."""
    levels: Ints
    """A category's bins that hold rows, in the order in which they are cut."""
    level_keys: Floats
    """What `levels` is sorted by."""
    level_sums: Ints
    """The cumulative sums of `levels`."""


class Workspace(NamedTuple):
    """What one tree needs while it grows. Within a phase, no two tasks write to the same place."""

    queue: Ints
    step: Array
    """One `STEP`."""
    leaves: Array
    level_sets: Ints
    """(leaves, words): for a split by levels, one bit for each bin that goes right."""
    histograms: Ints
    """(leaves, cells). A number's bins are cumulative."""
    gradients: Singles
    hessians: Singles
    packed: Ints
    """Each row's gradient, Hessian and count; 0 if this tree does not fit it."""
    shard_sums: Array
    """The sums of each shard's positive and negative gradients, Hessians and packed rows."""
    order: Indices
    """Row numbers. Within a shard, each leaf's `FITTED` rows lie together, as do its `OTHER`."""
    moving_right: Indices
    """The rows that a split sends right, until they are copied back to `order`."""
    spans: Array
    """(shards, leaves, `FITTED` or `OTHER`): the start and stop of those rows in `order`."""
    drawn: Mask
    """(2, features): those that the smaller and the larger child may split on."""
    found: Array
    """(tiles, 2): each tile's best split for the two children, as a `LEAF`."""
    found_sets: Ints
    scratch: Scratch
    residuals: Floats
    """Each leaf's residuals side by side, when leaves take a quantile."""
    residual_weights: Floats


def arrange_rows(target: Floats, weights: Floats, baseline: Floats, n_training: int) -> ScoredRows:
    n_rows, n_outputs = len(target), len(baseline)
    n_shards = min(_MAX_SHARDS, 2 * -(-n_rows // (2 * _ROWS_PER_SHARD)))
    return ScoredRows(
        target,
        weights.astype(np.float32),
        np.repeat(baseline[:, None], n_rows, axis=1),
        np.zeros((n_outputs, n_rows), np.float32),
        n_training,
        np.arange(n_shards + 1) * n_rows // n_shards,
    )


def new_workspace(
    features: BinnedFeatures, rows: ScoredRows, max_leaves: int, team_size: int
) -> Workspace:
    n_rows, n_shards, n_tiles = len(rows.target), len(rows.shards) - 1, len(features.tile_cells) - 1
    most_bins = int(features.n_bins.max()) + 64
    n_set_words = most_bins // 64
    return Workspace(
        queue=new_queue(max(n_shards, n_tiles, max_leaves)),
        step=np.zeros(1, STEP),
        leaves=np.zeros(max_leaves, LEAF),
        level_sets=np.zeros((max_leaves, n_set_words), np.int64),
        histograms=np.empty((max_leaves, features.tile_cells[-1]), np.int64),
        gradients=np.empty(n_rows, np.float32),
        hessians=np.empty(n_rows, np.float32),
        packed=np.empty(n_rows, np.int64),
        shard_sums=np.zeros(n_shards, _SHARD_SUMS),
        order=np.empty(n_rows, np.uint32),
        moving_right=np.empty(n_rows, np.uint32),
        spans=np.zeros((n_shards, max_leaves, 2), _SPAN),
        drawn=np.ones((2, len(features.numbers)), np.bool_),
        found=np.zeros((n_tiles, 2), LEAF),
        found_sets=np.zeros((n_tiles, 2, n_set_words), np.int64),
        scratch=Scratch(
            gains=np.empty((team_size, most_bins), np.int32),
            levels=np.empty((team_size, most_bins), np.int64),
            level_keys=np.empty((team_size, most_bins)),
            level_sums=np.empty((team_size, most_bins), np.int64),
        ),
        residuals=np.empty(n_rows),
        residual_weights=np.empty(n_rows),
    )
