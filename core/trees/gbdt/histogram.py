"""The sums of a leaf's packed gradients in each bin."""

from typing import Any

from core.arrays import Bins, Bytes, Indices, Ints, Mask
from core.runtime.intrinsics import prefetch
from core.runtime.jit import inline, narrow, routine, signed, unsigned
from core.runtime.specialising import specialised
from core.runtime.vectors import load, load_word, repeat, store
from core.trees.gbdt.layout import CELLS_PER_VECTOR, TILE_BUNDLES, Layout
from core.trees.gbdt.packing import Packing, gradient_of
from core.trees.gbdt.state import BUNDLE_CELLS, LEAD, N_LISTED, SQUARES, Workspace

_ROWS_AHEAD = 32
_SPARSE = 6
"""With fewer than one row in so many, the processor does not foresee which will be read."""


@inline
def fill(
    layout: Layout, strip: Any, space: Workspace, parts: range, thread: int, wanted: Mask, out: Ints
) -> None:
    """Write the sums of those parts' listed rows, for a strip's wanted features, to a histogram."""
    sums, by_row = space.scratch.sums[thread][LEAD:], layout.by_row[strip.first_byte :]
    for part in parts:
        rows, n_rows = space.listed[part], space.part_sums[part, N_LISTED]
        if strip.n_bundles:
            _add_bundles(strip.n_bundles, sums, by_row, strip.row_bytes, rows, n_rows, space.packed)
        else:
            column = layout.wide_columns[layout.features[strip.first_feature].column >> 1 :]
            _add_column(sums, column, rows[:n_rows], space.packed)
    _drain(space.scratch.sums[thread], layout.features, strip, wanted, out)


@inline
def _add_rows(
    n_bundles: int, sums: Ints, by_row: Bytes, width: int, rows: Indices, n_rows: int, packed: Ints
) -> None:
    sparse = n_rows > 0 and rows[n_rows - 1] - rows[0] > _SPARSE * n_rows
    for index in range(n_rows):
        if sparse:
            ahead = rows[unsigned(index + _ROWS_AHEAD)]
            prefetch(by_row, ahead * width)
            prefetch(packed, ahead)
        row = rows[index]
        amount = packed[row]
        bins = load_word(by_row, row * width)
        for bundle in range(n_bundles):
            if bundle == 8:
                bins = load_word(by_row, row * width + 8)
            sums[unsigned(bundle * BUNDLE_CELLS + (bins >> 8 * (bundle & 7) & 255))] += amount


_add_rows_unrolled = specialised(_add_rows, range(1, TILE_BUNDLES + 1))


@routine
def _add_bundles(
    n_bundles: int, sums: Ints, by_row: Bytes, width: int, rows: Indices, n_rows: int, packed: Ints
) -> None:
    _add_rows_unrolled(n_bundles, (sums, by_row, width, rows, n_rows, packed))


@routine
def _add_column(sums: Ints, column: Bins, rows: Indices, packed: Ints) -> None:
    for index in range(len(rows)):
        sums[column[rows[index]]] += packed[rows[index]]


@routine
def _drain(sums: Ints, features: Any, strip: Any, wanted: Mask, out: Ints) -> None:
    """Move a strip's sums to a histogram, making those of numbers cumulative."""
    zeros = repeat(signed(0), CELLS_PER_VECTOR)
    for index in range(strip.first_feature, strip.end_feature):
        feature = features[index]
        own = sums[(feature.bundle - strip.first_bundle) * BUNDLE_CELLS :]
        if feature.place_value > 1:
            bundle, own = own, sums[TILE_BUNDLES * BUNDLE_CELLS :]
            _take_first_digit(bundle[LEAD:], feature.n_bins, feature.place_value, own[LEAD:])
        cells = out[feature.first_cell : feature.end_cell]
        if wanted[index] and feature.n_levels:
            for cell in range(0, len(cells), CELLS_PER_VECTOR):
                store(cells, cell, load(own, LEAD + cell, CELLS_PER_VECTOR))
        elif wanted[index]:
            # Each sum is the one four bins before, and the last four bins. No lane needs another.
            total = zeros
            for cell in range(0, len(cells), CELLS_PER_VECTOR):
                total = total + _four_bins(own, LEAD + cell)
                store(cells, cell, total)
        for cell in range(0, len(cells), CELLS_PER_VECTOR):
            store(own, LEAD + cell, zeros)


@inline
def _four_bins(sums: Ints, last: int) -> Any:
    later = load(sums, last, CELLS_PER_VECTOR) + load(sums, last - 1, CELLS_PER_VECTOR)
    return later + (load(sums, last - 2, CELLS_PER_VECTOR) + load(sums, last - 3, CELLS_PER_VECTOR))


@inline
def _take_first_digit(bundle: Ints, n_bins: int, place_value: int, out: Ints) -> None:
    """Sum by a bundle's first feature, and leave the sums of the bundle without it."""
    for rest in range(place_value):
        total = 0
        for bin_ in range(n_bins):
            cell = unsigned(bin_ * place_value + rest)
            amount, bundle[cell] = bundle[cell], 0
            out[bin_] += amount
            total += amount
        bundle[rest] = total


@routine
def add_parts(histograms: Ints, start: int, stop: int, out: Ints) -> None:
    for cell in range(start, stop, CELLS_PER_VECTOR):
        total = load(histograms[0], cell, CELLS_PER_VECTOR)
        for part in range(1, len(histograms)):
            total = total + load(histograms[part], cell, CELLS_PER_VECTOR)
        store(out, cell, total)


@inline
def subtract(histogram: Ints, other: Ints, start: int, stop: int) -> None:
    for cell in range(start, stop, CELLS_PER_VECTOR):
        rest = load(histogram, cell, CELLS_PER_VECTOR) - load(other, cell, CELLS_PER_VECTOR)
        store(histogram, cell, rest)


@inline
def sum_squares(space: Workspace, packing: Packing, part: int) -> None:
    rows, squares = space.listed[part], 0
    for index in range(space.part_sums[part, N_LISTED]):
        gradient = signed(narrow(gradient_of(packing, space.packed[rows[index]])))
        squares += gradient * gradient
    space.part_sums[part, SQUARES] = squares
