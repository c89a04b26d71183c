"""Rows that are copies of each other, which must not land on both sides of a split."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from core.arrays import Floats, Ints, Mask, Words
from core.data.randomness import derive, permutation
from core.data.sample import Sample
from core.data.splitters import by_stratum, renumbered
from core.data.table import Table
from core.runtime.context import Context

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_OVER_CHANCE = 1.5
_COMMON_SHARE, _COMMON_ROWS = 0.05, 20
"""A row that comes this often, such as one of all zeros, will be as common among new rows."""
_FEW_COLUMNS, _SOME_COLUMNS = 4, 100
_CELLS_AT_ONCE = 1 << 22


def group_copies(
    sample: Sample, columns: Ints, context: Context, tolerated: float = 0
) -> Ints | None:
    """Each row's group of rows that are identical in some columns. None if there are no more than
    chance would give, or if they are at most the `tolerated` share of every class."""
    n_rows, strata = len(sample), sample.task.strata(sample.target)
    n_tolerated = tolerated * np.bincount(strata)
    # A few columns of measurements tell most rows apart, and spare reading the others.
    choices = columns[:_FEW_COLUMNS], columns[:: 1 + len(columns) // _SOME_COLUMNS]
    for some in [*(each for each in choices if 2 * len(each) < len(columns)), columns]:
        hashes = row_hashes(sample.table, context, some)
        if _n_repeats(hashes) <= n_tolerated[n_tolerated > 0].min(initial=n_rows * tolerated):
            return None
    original = _first_equal(hashes)
    del hashes
    common = (np.bincount(original) > max(_COMMON_SHARE * n_rows, _COMMON_ROWS))[original]
    repeated = (original != np.arange(n_rows)) & ~common
    agrees = sample.target == sample.target[original]
    copies = repeated & agrees
    if (np.bincount(strata[copies], minlength=len(n_tolerated)) <= n_tolerated).all():
        return None
    # Where the same features mostly come with other targets, they are separate observations.
    disputed = np.zeros(n_rows, np.bool_)
    disputed[original[~agrees]] = True
    if np.count_nonzero(repeated & disputed[original]) > np.count_nonzero(repeated) / 2:
        return None
    by_chance = _repeats_by_chance(_each_column(sample.table, columns), strata, ~common)
    if np.count_nonzero(copies) <= _OVER_CHANCE * by_chance + 3 * math.sqrt(by_chance):
        return None
    original[common] = np.flatnonzero(common)
    return renumbered(original)


def row_hashes(table: Table, context: Context, columns: Ints | None = None) -> Words:
    """Equal for rows whose cells are equal in these columns, or in all."""
    return np.concatenate(table.map_stretches(_hash_stretch, context, columns))


def _each_column(table: Table, columns: Ints) -> Iterator[Floats]:
    step = max(2, _CELLS_AT_ONCE // len(table))
    for start in range(0, len(columns), step):
        yield from table.read(columns[start : start + step]).T


def _repeats_by_chance(columns: Iterable[Floats], strata: Ints, counted: Mask) -> int:
    """How many rows of a class coincide once each column is shuffled within that class.

    The rows are shuffled once, and each column is then rotated by an amount of its own.
    """
    rows = np.flatnonzero(counted)
    sizes = np.bincount(strata[rows])
    rows = rows[by_stratum(strata[rows], permutation(len(rows), 0))]
    classes = [each for each in np.split(rows, np.cumsum(sizes)[:-1]) if len(each)]

    def mixed(seed: int, column: Floats) -> Floats:
        turn = derive(0, seed)
        halves = (half for c in classes for half in (c[turn % len(c) :], c[: turn % len(c)]))
        return column.take(np.concatenate(list(halves)))

    hashes = hash_columns((mixed(*each) for each in enumerate(columns)), len(rows))
    hashes += np.arange(len(sizes), dtype=np.uint64).repeat(sizes)
    return _n_repeats(hashes)


def _hash_stretch(table: Table, context: Context) -> Words:
    return hash_columns(table.values.T, len(table))


def hash_columns(columns: Iterable[Floats], n_rows: int) -> Words:
    hashes = np.zeros(n_rows, np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        # Whole numbers differ only in their highest bits, which a product does not spread.
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _first_equal(hashes: Words) -> Ints:
    """For each row, the first that has its hash."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    first = ordered.view(np.int64)
    first[order] = np.minimum.reduceat(order, starts).repeat(np.diff(starts, append=len(order)))
    return first


def _n_repeats(hashes: Words) -> int:
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
