"""Growing one classification or regression tree, in one kernel call that allocates only once."""

import numpy as np

from core.arrays import Bytes, Floats, Indices, Ints
from core.data.sample import Sample
from core.data.table import Table
from core.runtime.context import Context
from core.runtime.jit import kernel, unsigned
from core.trees import nodes
from core.trees.bin_columns import BinColumns
from core.trees.cart.building import Tree, shared_value
from core.trees.cart.dense_histogram import new_dense, suits_dense
from core.trees.cart.growing import PENDING, grow
from core.trees.cart.histogram import new_histogram
from core.trees.cart.node import ClassSums
from core.trees.cart.partition import Partition, load_rows
from core.trees.cart.splitter import Scratch
from core.trees.cart.state import Splitter, TreeParams
from core.trees.cart.twig_cuts import TWIG_ROWS, new_twig
from core.trees.joining import LooseTree
from core.trees.training_bins import sample_bins, shared_binner

_CACHE_BYTES = 1 << 19
_WIDEST_BY_ROW = 256


def shared_rows(table: Table, max_bins: int, context: Context) -> Bytes:
    """`_by_row` of the bins that the table's samples share."""

    def arrange() -> Bytes:
        return _by_row(shared_binner(table, max_bins, context).columns(table, context), context)

    return table.derived((shared_rows, max_bins), arrange)


def _by_row(bins: BinColumns, context: Context) -> Bytes:
    """The bins a row at a time, or none where that is not worth its memory."""
    row_bytes = bins.offsets[-1]
    n_rows = bins.n_rows if len(bins.cells) > _CACHE_BYTES and row_bytes <= _WIDEST_BY_ROW else 0
    by_row = np.empty(n_rows * row_bytes, np.uint8)
    context.map_blocks(lambda rows: _transpose(bins, *rows, by_row), n_rows, 1 << 16)
    return by_row


def grow_tree(
    sample: Sample,
    max_bins: int,
    params: TreeParams,
    directions: Ints,
    seed: int,
    votes: Indices,
    context: Context,
) -> LooseTree:
    binner, bins, refined = sample_bins(sample, max_bins, context, quickly=True)
    by_row = _by_row(bins, context) if refined else shared_rows(sample.table, max_bins, context)
    table = bins.cells, bins.offsets, bins.stride, by_row, binner.n_bins, binner.n_levels
    labelled = sample.target, sample.weights, sample.n_classes, votes
    room = 8 if binner.most_levels else 2  # Words for each row.
    while True:
        words, values, gains = _allocate_and_grow(
            (*table, directions, sample.features),
            labelled,
            params,
            seed,
            room,
            context.stop_flag,
        )
        context.check()
        if len(words):
            return LooseTree(binner, words, values, params.n_shared, gains)
        room *= 8


@kernel
def _allocate_and_grow(
    table: tuple[Bytes, Ints, int, Bytes, Ints, Ints, Ints, Ints],
    labelled: tuple[Floats, Floats, int, Indices],
    params: TreeParams,
    seed: int,
    room: int,
    stop_flag: Ints,
) -> tuple[Ints, Floats, Floats]:
    """The tree's arrays; no nodes if its level sets or its depth needed more `room`."""
    cells, offsets, stride, by_row, n_bins, n_levels, directions, allowed = table
    target, weights, n_classes, votes = labelled
    n_rows, most_bins, most_in_lane, width = 0, 0, 0, max(n_classes, 2)
    for row in range(len(weights)):
        n_rows += weights[row] > 0
    for feature in range(len(n_bins)):
        most_bins = max(most_bins, n_bins[feature])
        if suits_dense(n_bins[feature], n_levels[feature] > 0, n_rows):
            most_in_lane = max(most_in_lane, n_bins[feature])

    level_set, state = np.zeros(nodes.set_words(most_bins), np.int64), np.full(1, seed, np.uint64)
    max_leaves = n_rows if params.max_depth > 30 else min(n_rows, 1 << params.max_depth)
    # In one block, which the allocator then keeps for the next tree, so that no page is new.
    n_words, spare = max_leaves * room + TWIG_ROWS * (2 + len(level_set)), n_rows + 1
    block = np.empty(5 * spare + n_words, np.int64)
    keys, payloads = block[: 2 * spare].reshape(2, -1), block[2 * spare : 4 * spare].reshape(2, -1)
    rows = Partition(keys, payloads, target, n_classes)
    origin, unit = load_rows(rows, weights)
    splitter = Splitter(
        cells,
        offsets,
        stride,
        by_row,
        n_bins,
        n_levels,
        directions,
        allowed.copy(),
        level_set,
        state,
    )
    tree = Tree(
        nodes=block[5 * spare :],
        values=np.empty((max_leaves, max(n_classes, 1))),
        used=np.zeros(2, np.int64),
        gains=np.zeros(len(n_bins)),
        n_shared=params.n_shared,
        votes=votes,
        target=target,
        weights=weights,
        n_classes=n_classes,
        origin=origin,
        unit=unit,
    )
    tree.used[0] = 1
    for row in range(len(votes)):
        votes[row] = shared_value(tree, row)
    scratch = Scratch(
        ClassSums(
            np.zeros(width, np.int64), np.zeros(4 * width, np.int64), np.zeros(width, np.int64)
        ),
        new_dense(block[4 * spare :], most_in_lane, width),
        new_histogram(most_bins, width, params.min_rows > 1),
        np.empty(n_rows, np.uint16),
        np.zeros(len(n_bins), np.bool_),
    )
    unsearched = np.empty(64 * room, PENDING)
    ready = np.empty(min(params.max_leaves, n_rows) + 1, PENDING)
    spaces = scratch, new_twig(len(n_bins)), unsearched, ready
    n_words = tree.used[0] if grow(rows, tree, splitter, params, spaces, stop_flag) else 0
    return tree.nodes[:n_words].copy(), tree.values[: tree.used[1]].copy(), tree.gains


@kernel
def _transpose(bins: BinColumns, start: int, stop: int, by_row: Bytes) -> None:
    row_bytes = bins.offsets[-1]
    for top in range(start, stop, 256):
        for feature in range(len(bins.offsets) - 1):
            offset, width = bins.offsets[feature], bins.offsets[feature + 1] - bins.offsets[feature]
            for byte in range(width):
                column = bins.cells[offset * bins.stride + byte :]
                for row in range(top, min(top + 256, stop)):
                    by_row[unsigned(row * row_bytes + offset + byte)] = column[
                        unsigned(row * width)
                    ]
