"""Which rows a new leaf has.

Each row knows its leaf's slot. A split goes over all rows, 64 at a time and with no branch on the
data, which costs less than moving the rows of one leaf about. Only the smaller child's are listed.
"""

from typing import Any

import numpy as np

from core.arrays import Bins, Bytes, Indices, Ints
from core.runtime.intrinsics import count_bits, lowest_bit
from core.runtime.jit import inline, routine, signed, unsigned
from core.runtime.specialising import specialised
from core.runtime.vectors import from_bits, load, repeat, store, to_bits, where
from core.trees import nodes
from core.trees.byte_sets import SET_ROWS, SET_WORDS, are_in_set
from core.trees.gbdt.layout import BYTE_VALUES, Layout
from core.trees.gbdt.state import N_LISTED, WORD_ROWS, Workspace, part_bounds

_WIDE, _BY_LEVELS = 1, 2
_BITS = np.arange(256)[:, None] >> np.arange(8) & 1
_SET_BITS = np.argsort(-_BITS, kind="stable").astype(np.uint32).ravel()
"""Eight numbers for each byte, which begin with the places of its set bits."""


@inline
def split_part(layout: Layout, space: Workspace, part: int) -> None:
    """Move rows from the leaf that is being split, whose slot the larger child keeps."""
    step = space.step[0]
    split, levels = space.leaves[step.larger].split, space.level_sets[step.larger]
    feature = layout.features[nodes.feature_of(split)]
    start, stop = part_bounds(len(space.packed), part, len(space.part_sums))
    columns = layout.columns[feature.column :], layout.wide_columns[feature.column >> 1 :]
    kind = _WIDE * (feature.n_bins > BYTE_VALUES) + _BY_LEVELS * nodes.is_by_levels(split)
    bits = space.fitted, space.moved
    _split_of_kind(kind, (step, split, levels, columns, space.slots, start, stop, bits))


@inline
def _split(
    kind: int,
    step: Any,
    split: int,
    levels: Ints,
    columns: tuple[Bytes, Bins],
    slots: Bytes,
    start: int,
    stop: int,
    bits: tuple[Ints, Ints],
) -> None:
    (column, wide_column), (fitted, moved) = columns, bits
    old, new, right_leaves = step.larger, step.smaller, step.smaller_is_right
    low, high, high_shift = slots[0], slots[-1], 8 * (len(slots) - 1)
    leaving_levels = load(levels, 0, SET_WORDS) ^ (right_leaves - 1)
    # The bins that leave are a range, which wraps around to bin 0 if the missing values do.
    first, end = nodes.missing_goes_right(split), nodes.threshold_of(split) + 1
    first, end = (end, first) if right_leaves else (first, end)
    for row in range(start, stop, WORD_ROWS):
        current = load(low, row, WORD_ROWS)
        members = (current == old) & (load(high, row, WORD_ROWS) == old >> high_shift)
        if kind == 0:
            leaves = members & (load(column, row, WORD_ROWS) - first <= end - first - 1)
        elif kind == _WIDE:
            leaves = members & (load(wide_column, row, WORD_ROWS) - first <= end - first - 1)
        elif kind == _BY_LEVELS:
            chosen = to_bits(are_in_set(leaving_levels, load(column, row, SET_ROWS)))
            later = are_in_set(leaving_levels, load(column, row + SET_ROWS, SET_ROWS))
            chosen |= to_bits(later) << SET_ROWS
            leaves = members & from_bits(chosen)
        else:
            chosen, rest = right_leaves - 1, to_bits(members)
            while rest:
                bit, rest = lowest_bit(rest), rest & (rest - 1)
                chosen ^= nodes.in_set(levels, 0, signed(wide_column[unsigned(row + bit)])) << bit
            leaves = members & from_bits(chosen)
        store(low, row, where(leaves, new, current))
        leaving = to_bits(leaves)
        moved[unsigned(row >> 6)] = leaving & fitted[unsigned(row >> 6)]
        while new >= BYTE_VALUES and leaving:
            high[unsigned(row + lowest_bit(leaving))] = new >> 8
            leaving &= leaving - 1


_split_of_kind = specialised(_split, range(4))


@inline
def list_part(space: Workspace, bits: Ints, part: int) -> None:
    start, stop = part_bounds(len(space.packed), part, len(space.part_sums))
    first, end = start // WORD_ROWS, stop // WORD_ROWS
    n_listed = _list(bits, first, end, space.filled_words[first:], space.listed[part])
    space.part_sums[part, N_LISTED] = n_listed


@routine
def _list(bits: Ints, first: int, end: int, filled: Indices, listed: Indices) -> int:
    n_filled = n_listed = 0
    for word in range(first, end):
        filled[unsigned(n_filled)] = word
        n_filled += bits[unsigned(word)] != 0
    for index in range(n_filled):
        word = filled[index]
        rows, first_rows = bits[word], repeat(np.uint32(word * WORD_ROWS), 8)
        for shift in range(8):
            byte = (rows >> (8 * shift)) & 255
            store(listed, n_listed, load(_SET_BITS, 8 * byte, 8) + first_rows)
            n_listed, first_rows = n_listed + count_bits(byte), first_rows + 8
    return n_listed


@inline
def slot_of(slots: Bytes, row: int) -> int:
    slot = signed(slots[0, row])
    if len(slots) > 1:
        slot += signed(slots[1, row]) << 8
    found: int = unsigned(slot)
    return found
