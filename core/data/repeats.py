"""Rows that are copies of each other, which must not land on both sides of a split."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from core.arrays import Floats, Ints, Mask, Words
from core.data.randomness import derive, permutation
from core.data.table import Sample

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_OVER_CHANCE = 1.5
_COMMON_SHARE, _COMMON_ROWS = 0.05, 20
"""A row that comes this often, such as one of all zeros, will be as common among new rows."""


def group_copies(columns: Sequence[Floats], labels: Sample, tolerated: float = 0) -> Ints | None:
    """Each row's group of identical rows. None if there are no more than chance would give.

    `labels` has the rows' target. Copies are let be if they are at most the `tolerated` share of
    every class.
    """
    features = _hashes(columns, len(labels))
    if not _n_repeats(features):
        return None
    _, first, group, sizes = np.unique(features, True, True, True)
    common = (sizes > max(_COMMON_SHARE * len(labels), _COMMON_ROWS))[group]
    original, strata = first[group], labels.task.strata(labels.target)
    repeated = (original != np.arange(len(labels))) & ~common
    agrees = labels.target == labels.target[original]
    copies = repeated & agrees
    if (np.bincount(strata, copies) <= tolerated * np.bincount(strata)).all():
        return None
    # Where the same features mostly come with other targets, they are separate observations.
    disputed = np.bincount(group, ~agrees)[group] > 0
    if np.count_nonzero(repeated & disputed) > np.count_nonzero(repeated) / 2:
        return None
    by_chance = _repeats_by_chance(columns, strata, np.flatnonzero(~common))
    if np.count_nonzero(copies) <= _OVER_CHANCE * by_chance + 3 * math.sqrt(by_chance):
        return None
    numbers: Ints = np.unique(np.where(common, np.arange(len(labels)), original), False, True)[1]
    return numbers


def find_among(columns: Sequence[Floats], known: Sample) -> tuple[Mask, int]:
    """Which of the rows after the `known` ones equal one of those, and how many would by chance.

    None is marked unless there are more than chance would give. That is told from how often a known
    row equals one in another group.
    """
    n_known = len(known)
    own, others = np.split(_hashes(columns, len(columns[0])), [n_known])
    _, first, kind = np.unique(own, True, True)
    groups = np.arange(n_known) if known.groups is None else known.groups
    share = float(np.mean(np.bincount(kind, groups != groups[first[kind]])[kind] > 0))
    found, by_chance = np.isin(others, own), share * len(others)
    variance = by_chance * (1 - share) * (1 + 2 * len(others) / n_known)
    is_beyond_chance = np.count_nonzero(found) > by_chance + 3 * math.sqrt(variance)
    return found & is_beyond_chance, round(by_chance)


def _repeats_by_chance(columns: Sequence[Floats], strata: Ints, rows: Ints) -> int:
    """How many rows of a class coincide once each column is shuffled within that class."""

    def shuffled(seed: int) -> Ints:
        order = rows[permutation(len(rows), derive(0, seed))]
        return order[np.argsort(strata[order].astype(np.uint16), kind="stable")]

    mixed = (column[shuffled(seed)] for seed, column in enumerate(columns))
    return _n_repeats(_hashes(mixed, len(rows)) + np.sort(strata[rows]).astype(np.uint64))


def _hashes(columns: Iterable[Floats], n_rows: int) -> Words:
    hashes = np.zeros(n_rows, np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64)
        # Whole numbers differ only in their highest bits, which a product does not spread.
        hashes ^= hashes >> np.uint64(32)
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _n_repeats(hashes: Words) -> int:
    ordered = np.sort(hashes)
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))
