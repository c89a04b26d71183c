"""The arrays that gradient boosting works on, laid out once for all its trees."""

from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Indices, Ints, Mask, Singles
from core.trees.gbdt.histogram import BinnedFeatures
from core.trees.gbdt.packing import Packing
from core.trees.gbdt.team import new_queue

_FEWEST_BLOCK_ROWS, _MOST_BLOCK_ROWS = 8192, 1 << 18
_ENOUGH_BLOCKS = 64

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
        ("first_row", np.int64),  # This and the next three serve `quantiles`.
        ("n_kept", np.int64),  # The rows that may hold the quantile, listed from `first_row` on.
        ("prefix", np.int64),  # The quantile's bytes that are known.
        ("wanted", np.int64),  # The weight of the kept rows that is at or below it.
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
        ("shift", np.int64),  # Of the byte that `quantiles` is finding.
        ("per_gradient", np.float64),  # See `packing.scales`.
        ("per_hessian", np.float64),
    ]
)
"""What the leader tells its team. Only the leader writes it, and only between phases."""

_BLOCK_SUMS = np.dtype(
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
    exchange_address: int = 0
    """See `KernelExchange`. 0 if the rows are not sharded."""


def block_bounds(n_rows: int) -> Ints:
    """Where a table is cut into blocks, each of which is one task. Only its length matters."""
    n_blocks = min(_ENOUGH_BLOCKS, 2 * -(-n_rows // (2 * _FEWEST_BLOCK_ROWS)))
    n_blocks = max(n_blocks, n_rows // _MOST_BLOCK_ROWS)
    return np.arange(n_blocks + 1) * n_rows // n_blocks


class Blocks(NamedTuple):
    """One shard's blocks, and their place among those of all shards."""

    fitted: Ints
    """The bounds of each block's fitted rows."""
    watched: Ints
    """The same for the rows that are only watched, which come after all the fitted ones."""
    n_all: int
    first: int
    first_row: int
    """The number of fitted rows in earlier shards."""
    n_probed: int
    """The length of the table's first block, if this shard has it; else 0."""

    @classmethod
    def of(cls, table: Sized, rows: Ints, n_fitted: int) -> "Blocks":
        """All of a table's."""
        bounds = block_bounds(len(table))
        fitted, watched = (np.searchsorted(part, bounds) for part in np.split(rows, [n_fitted]))
        return cls(fitted, n_fitted + watched, len(bounds) - 1, 0, 0, max(int(bounds[1]), 1))


class ScoredRows(NamedTuple):
    target: Floats
    weights: Singles
    scores: Floats
    """(outputs, rows)"""
    probabilities: Singles
    blocks: Blocks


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
    block_sums: Array
    """For the blocks of all shards: the sums of positive and negative gradients, of Hessians and of
    packed rows."""
    root_total: Ints
    order: Indices
    """Row numbers. Within a block, each leaf's `FITTED` rows lie together, as do its `OTHER`."""
    moving_right: Indices
    """The rows that a split sends right, until they are copied back to `order`."""
    spans: Array
    """(blocks, leaves, `FITTED` or `OTHER`): the start and stop of those rows in `order`."""
    drawn: Mask
    """(2, features): those that the smaller and the larger child may split on."""
    found: Array
    """(tiles, 2): each tile's best split for the two children, as a `LEAF`."""
    found_sets: Ints
    scratch: Scratch
    byte_weights: Ints
    """(leaves, 256): see `quantiles`."""


def arrange_rows(target: Floats, weights: Floats, baseline: Floats, blocks: Blocks) -> ScoredRows:
    n_rows, n_outputs = len(target), len(baseline)
    return ScoredRows(
        target,
        weights.astype(np.float32),
        np.repeat(baseline[:, None], n_rows, axis=1),
        np.zeros((n_outputs, n_rows), np.float32),
        blocks,
    )


def new_workspace(
    features: BinnedFeatures, rows: ScoredRows, max_leaves: int, team_size: int
) -> Workspace:
    n_rows, n_tiles = len(rows.target), len(features.tile_cells) - 1
    n_blocks = len(rows.blocks.fitted) - 1
    most_bins = int(features.n_bins.max()) + 64
    n_set_words = most_bins // 64
    return Workspace(
        queue=new_queue(max(n_blocks, n_tiles, max_leaves)),
        step=np.zeros(1, STEP),
        leaves=np.zeros(max_leaves, LEAF),
        level_sets=np.zeros((max_leaves, n_set_words), np.int64),
        histograms=np.empty((max_leaves, features.tile_cells[-1]), np.int64),
        gradients=np.empty(n_rows, np.float32),
        hessians=np.empty(n_rows, np.float32),
        packed=np.empty(n_rows, np.int64),
        block_sums=np.zeros(rows.blocks.n_all, _BLOCK_SUMS),
        root_total=np.zeros(1, np.int64),
        order=np.empty(n_rows, np.uint32),
        moving_right=np.empty(n_rows, np.uint32),
        spans=np.zeros((n_blocks, max_leaves, 2), _SPAN),
        drawn=np.ones((2, len(features.numbers)), np.bool_),
        found=np.zeros((n_tiles, 2), LEAF),
        found_sets=np.zeros((n_tiles, 2, n_set_words), np.int64),
        scratch=Scratch(
            gains=np.empty((team_size, most_bins), np.int32),
            levels=np.empty((team_size, most_bins), np.int64),
            level_keys=np.empty((team_size, most_bins)),
            level_sums=np.empty((team_size, most_bins), np.int64),
        ),
        byte_weights=np.empty((max_leaves, 256), np.int64),
    )
