"""Adding a node's rows to the lanes of a dense histogram.

Its cells are (bins, slots, lanes). With two classes or in regression, a cell of 64 bits has a
weight in its low half and a sum of targets in its high half, so that one addition serves both. With
more classes, each has a slot of 32 bits. If leaves have a least size, a last slot counts rows.
"""

from core.arrays import Array, Bytes, Ints
from core.runtime.intrinsics import prefetch
from core.runtime.jit import inline, routine, signed, unsigned
from core.trees.bin_columns import NARROW_BINS
from core.trees.cart.node import Node, row_of, weight_of
from core.trees.cart.state import Column, Splitter, bin_at, column_of

LANES = 8
_ROWS_IN_CACHE = 512


@inline
def count_slots(node: Node, min_rows: int) -> int:
    return (node.width if node.width > 2 else 1) + (min_rows > 1)


@routine
def fill_lanes(
    cells: tuple[Ints, Array],
    n_slots: int,
    splitter: Splitter,
    features: Ints,
    node: Node,
    pairs: Ints,
) -> None:
    """`cells` are seen at 64 bits and at 32. `pairs` has what each row adds to the former."""
    n_rows, by_class = len(node.keys), node.width > 2
    for start in range(0, n_rows, _ROWS_IN_CACHE):
        part = slice(start, start + _ROWS_IN_CACHE)
        keys, values = node.keys[part], (node.payloads if by_class else pairs)[part]
        column, lane = column_of(splitter, features[0], n_rows), 0
        for i in range(len(keys) if column.step > 2 and n_rows > _ROWS_IN_CACHE else 0):
            prefetch(column.cells, column.first + signed(row_of(keys[i])) * column.step)
        while lane < len(features):
            # Up to four features of one byte share a pass. Five go as three and two.
            n_left, n_narrow = len(features) - lane, 0
            while n_narrow < (3 if n_left == 5 else min(n_left, 4)):
                if splitter.n_bins[features[lane + n_narrow]] > NARROW_BINS:
                    break
                n_narrow += 1
            column, last = column_of(splitter, features[lane], n_rows), len(features) - 1
            firsts = (
                column.first,
                column_of(splitter, features[min(lane + 1, last)], n_rows).first,
                column_of(splitter, features[min(lane + 2, last)], n_rows).first,
                column_of(splitter, features[min(lane + 3, last)], n_rows).first,
            )
            these = cells[0][lane:], cells[1][lane:]
            _add_pass(these, n_slots * LANES, keys, values, by_class, column, firsts, n_narrow)
            lane += max(n_narrow, 1)
    for lane in range(len(features) if n_slots > (node.width if by_class else 1) else 0):
        column = column_of(splitter, features[lane], n_rows)
        for i in range(n_rows):
            at = unsigned(((bin_at(column, node.keys[i]) + 1) * n_slots - 1) * LANES + lane)
            if by_class:
                cells[1][at] += 1
            else:
                cells[0][at] += 1


@routine
def _add_pass(
    cells: tuple[Ints, Array],
    bin_step: int,
    keys: Ints,
    values: Ints,
    by_class: bool,
    column: Column,
    firsts: tuple[int, int, int, int],
    n_lanes: int,
) -> None:
    """Not inlined, since its loops need every register. Each call is unrolled for its lanes."""
    bins, rows = column.cells, (keys, values, by_class, column.step, bin_step)
    lanes = bins[firsts[0] :], bins[firsts[1] :], bins[firsts[2] :], bins[firsts[3] :]
    if n_lanes == 4:
        _add_rows(cells, rows, lanes, 4, False)
    elif n_lanes == 3:
        _add_rows(cells, rows, lanes, 3, False)
    elif n_lanes == 2:
        _add_rows(cells, rows, lanes, 2, False)
    else:
        _add_rows(cells, rows, lanes, 1, column.is_wide)


@inline
def _add_rows(
    cells: tuple[Ints, Array],
    rows: tuple[Ints, Ints, bool, int, int],
    lanes: tuple[Bytes, Bytes, Bytes, Bytes],
    n_lanes: int,
    is_wide: bool,
) -> None:
    keys, values, by_class, step, bin_step = rows
    if by_class:
        for i in range(len(keys)):
            key, slot = keys[i], values[i] * LANES
            for lane in range(n_lanes):
                bin_ = bin_at(Column(lanes[lane], 0, step, is_wide), key)
                cells[1][unsigned(bin_ * bin_step + slot + lane)] += weight_of(key)
    else:
        for i in range(len(keys)):
            key, pair = keys[i], values[i]
            for lane in range(n_lanes):
                bin_ = bin_at(Column(lanes[lane], 0, step, is_wide), key)
                cells[0][unsigned(bin_ * bin_step + lane)] += pair
