"""The arrays that gradient boosting works on, laid out once for all its trees."""

import math
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Bytes, Floats, Indices, Ints, Mask, Singles
from core.runtime.jit import inline
from core.trees.gbdt.layout import BYTE_VALUES, TILE_BUNDLES, Layout
from core.trees.gbdt.packing import Packing

BLOCK_ROWS = 1024
"""Floats are summed in blocks of so many rows, which threads and shards never divide."""
WORD_ROWS = 64
"""A set of rows has one bit for each. Arrays that are read as vectors are padded to whole words."""
LEAD = 8
"""Cells of 0 before a bundle's sums. Without, all first bins would compete for one cache set."""
BUNDLE_CELLS = LEAD + BYTE_VALUES
PADDING = 64
"""Keeps apart what different threads write, and lets a vector run past the end of a list."""

LEAF = np.dtype(
    [
        ("position", np.int64),  # In the tree's words.
        ("depth", np.int64),
        ("total", np.int64),  # Packed, as is `left_total`.
        ("squares", np.int64),  # The sum of its squared gradients, if any feature has levels.
        ("split", np.int64),
        ("left_total", np.int64),
        ("gain", np.float64),  # 0 if it has no split.
        ("prefix", np.int64),  # For `quantiles`: the bytes that are known.
        ("wanted", np.int64),  # The weight, among rows with those bytes, at or below the quantile.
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
        ("by_parts", np.int64),  # Whether threads share out the smaller child's rows, or features.
        ("shift", np.int64),  # Of the byte that `quantiles` is finding.
        ("per_gradient", np.float64),  # See `packing`.
        ("per_hessian", np.float64),
    ]
)
"""What the leader tells its team. Only the leader writes it, and only between phases."""

SIZE, NET, HESSIAN, PACKED, SQUARES, N_LISTED = range(6)
"""A part's sums: of the gradients' sizes, the gradients, the Hessians, the packed rows, and the
squared gradients and number of its listed rows."""


class BoostingParams(NamedTuple):
    loss_parameter: float
    """This and the next two are the loss's."""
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
    packing: Packing = Packing(0, 0, 0)
    """This is the booster's to fill in, and the rest each shard's."""
    gradient_address: int = 0
    tasks_address: int = 0
    """Of `phases.do_tasks`."""
    exchange_address: int = 0
    """See `KernelExchange`. 0 if the rows are not sharded."""


class Curve(NamedTuple):
    """How a row's mistake is measured for the training curve."""

    weights: Floats
    """Empty if all are 1."""
    has_classes: bool
    on_logs: bool
    shift: float
    """Added to a regression's scores."""


class Rows(NamedTuple):
    """One shard's rows, in the table's order."""

    first: int
    """The number of rows in earlier shards."""
    target: Floats
    weights: Singles
    """Empty if all are 1."""
    fittable: Ints
    """A bit for each row. The others only follow the splits, to get their scores."""
    scores: Floats
    """(outputs, rows)"""
    probabilities: Singles
    """Their softmax, if there are several outputs."""
    curve: Curve


class Scratch(NamedTuple):
    """Each array has a row for each thread."""

    sums: Ints
    """A tile's histogram while it is filled, with `BUNDLE_CELLS` for each bundle. Otherwise 0."""
    gains: Array
    """Of each cut, as the bits of a float32."""
    levels: Ints
    """(2, bins): a category's bins that hold rows, as they come and in the order of their keys."""
    level_keys: Array
    level_sums: Ints
    singles: Singles
    """(2, `BLOCK_ROWS`)"""
    doubles: Floats
    """(2, `BLOCK_ROWS`)"""


class Workspace(NamedTuple):
    """What one tree needs while it grows. Within a phase, no two tasks write to the same place.

    The rows are divided into one *part* for each thread of the team.
    """

    step: Array
    """One `STEP`."""
    leaves: Array
    values: Floats
    """Each leaf's."""
    level_sets: Ints
    """(leaves, words): for a split by levels, one bit for each bin that goes right."""
    histograms: Ints
    """(leaves, cells). A number's bins are cumulative."""
    part_histograms: Ints
    has_cuts: Mask
    """(leaves, features), padded for each strip: false once no cut leaves enough rows on both
    sides, after which a leaf and those below it keep no histogram of it. A last row is all true."""
    packed: Ints
    """Each row's gradient, Hessian and count."""
    fitted: Ints
    """A bit for each row that this tree fits."""
    slots: Bytes
    """(bytes, rows): the slot of each row's leaf. A second byte is only for large trees."""
    moved: Ints
    """A bit for each fitted row of the newest leaf."""
    filled_words: Indices
    """While a set of rows is being listed, those of its words that are not 0."""
    listed: Indices
    """Each part's `N_LISTED` rows to be summed, and then padding that holds other rows."""
    part_sums: Ints
    drawn: Mask
    """(2, features): those that the smaller and the larger child may split on."""
    found: Array
    """(strips, 2): each strip's best split for the two children, as a `LEAF`."""
    found_sets: Ints
    byte_weights: Ints
    """(parts, leaves, 256): see `quantiles`."""
    scratch: Scratch


def padded(n_rows: int) -> int:
    return -(-n_rows // WORD_ROWS) * WORD_ROWS


def aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros that begin a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(n_bytes + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(shape)


@inline
def part_bounds(n_padded: int, part: int, n_parts: int) -> tuple[int, int]:
    n_blocks = (n_padded + BLOCK_ROWS - 1) // BLOCK_ROWS
    start, stop = n_blocks * part // n_parts, n_blocks * (part + 1) // n_parts
    return start * BLOCK_ROWS, min(stop * BLOCK_ROWS, n_padded)


def new_workspace(
    layout: Layout, params: BoostingParams, n_rows: int, max_leaves: int, team_size: int
) -> Workspace:
    n_rows, n_features, n_strips = padded(n_rows), len(layout.features), len(layout.strips)
    n_cells = padded(layout.features["end_cell"][-1] + PADDING)
    most_bins = padded(max(int(layout.features["n_bins"].max()), BYTE_VALUES) + PADDING)
    n_set_words, n_words = most_bins // 64 - 1, n_rows // WORD_ROWS
    n_sums = max((TILE_BUNDLES + 1) * BUNDLE_CELLS, most_bins)
    return Workspace(
        step=np.zeros(1, STEP),
        leaves=np.zeros(max_leaves, LEAF),
        values=np.zeros(max_leaves),
        level_sets=np.zeros((max_leaves, n_set_words), np.int64),
        histograms=aligned((max_leaves, n_cells), np.int64),
        part_histograms=aligned((team_size * (team_size > 1), n_cells), np.int64),
        has_cuts=np.ones((max_leaves + 1, n_features + n_strips * PADDING), np.bool_),
        packed=aligned((n_rows,), np.int64),
        fitted=np.empty(n_words, np.int64),
        slots=aligned((1 + (max_leaves > BYTE_VALUES), n_rows), np.uint8),
        moved=np.empty(n_words, np.int64),
        filled_words=np.empty(n_words, np.uint32),
        listed=np.zeros((team_size, n_rows // team_size + 2 * BLOCK_ROWS), np.uint32),
        part_sums=aligned((team_size, 16), np.int64),
        drawn=np.ones((2, n_features), np.bool_),
        found=np.zeros((n_strips, 2), LEAF),
        found_sets=np.zeros((n_strips, 2, n_set_words), np.int64),
        byte_weights=np.zeros((team_size, max_leaves * (params.leaf_quantile > 0), 256), np.int64),
        scratch=Scratch(
            sums=aligned((team_size, n_sums), np.int64),
            gains=np.zeros((team_size, most_bins), np.int32),
            levels=np.zeros((team_size, 2, most_bins), np.int64),
            level_keys=np.zeros((team_size, most_bins), np.int32),
            level_sums=np.zeros((team_size, most_bins), np.int64),
            singles=aligned((team_size, 2, BLOCK_ROWS), np.float32),
            doubles=aligned((team_size, 2, BLOCK_ROWS), np.float64),
        ),
    )
