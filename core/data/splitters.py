"""Holdouts and folds. They keep groups whole, and look forward if the sample has times."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.randomness import permutation
from core.data.table import Sample

_HISTORY = 1 / 3
"""The least share of the rows that comes before the first forward fold."""
_TESTED_GROUPS = 1 / 3
"""The share of the groups that is tested when they all last the whole period."""


class Fold(NamedTuple):
    """The rows to fit to and the rows to test on. Looking forward, some are in neither."""

    training: Mask
    test: Mask


def split(sample: Sample, fraction: float, seed: int) -> Fold:
    """Set about `fraction` of the rows aside: the latest, or without times, some of each class."""
    if sample.times is None:
        test = random_holdout(sample, fraction, seed)
        return Fold((sample.weights > 0) & ~test, test)
    [start] = _instants_at(sample, sample.times, np.array([1 - fraction]))
    return _forward(sample, sample.times, start, np.inf, seed)


def holdout(sample: Sample, fraction: float, seed: int) -> Mask:
    """The rows that `split` sets aside."""
    return split(sample, fraction, seed).test


def cross_validation(sample: Sample, n_folds: int, seed: int) -> list[Fold]:
    """At most `n_folds`, each with rows on both sides. No row is tested twice."""
    if sample.times is None:
        fold = folds(sample, n_folds, seed)
        found = [Fold((fold >= 0) & (fold != k), fold == k) for k in range(n_folds)]
    else:
        shares = np.linspace(max(_HISTORY, 1 / (n_folds + 1)), 1, n_folds, endpoint=False)
        starts = np.unique(_instants_at(sample, sample.times, shares))
        periods = zip(starts, [*starts[1:], np.inf], strict=True)
        found = [_forward(sample, sample.times, start, stop, seed) for start, stop in periods]
    return [fold for fold in found if fold.training.any() and fold.test.any()]


def _instants_at(sample: Sample, times: Floats, shares: Floats) -> Floats:
    """For each share, the instant with nearest that share of the rows before it."""
    instants, counts = np.unique(times[sample.rows], return_counts=True)
    if len(instants) < 2:
        return np.full(len(shares), np.inf)
    before = np.cumsum(counts)[:-1] / len(sample.rows)
    return instants[[1 + np.abs(before - share).argmin() for share in shares]]


def _forward(sample: Sample, times: Floats, start: float, stop: float, seed: int) -> Fold:
    """Test on a period, after fitting to what came before it."""
    present = sample.weights > 0
    early, late = present & (times < start), present & (times >= start) & (times < stop)
    if sample.groups is None or not late.any():
        return Fold(early, late)
    # A group on both sides of `start` must give up one side. New groups lose nothing by it.
    groups, n_groups = sample.groups, sample.groups.max() + 1
    tested = np.bincount(groups[early], minlength=n_groups) == 0
    if np.count_nonzero(late & tested[groups]) < _TESTED_GROUPS * np.count_nonzero(late):
        tested[groups[random_holdout(sample.only(late), _TESTED_GROUPS, seed)]] = True
    return Fold(early & ~tested[groups], late & tested[groups])


def random_holdout(sample: Sample, fraction: float, seed: int) -> Mask:
    """About `fraction` of each class, in whole groups, and never all of one.

    Models of format 1 did not store their split, and this draws it again. To split new models
    in another way, write another function.
    """
    rows, units, strata, sizes = _shuffled_units(sample, seed)
    ends = np.cumsum(sizes)
    # One running count through all the classes spreads the rounding over them.
    chosen = np.floor(ends * fraction + 0.5) > np.floor((ends - sizes) * fraction + 0.5)
    last = np.append(strata[1:] != strata[:-1], True)
    if sample.groups is not None:
        chosen = _leading_share(strata, sizes, last) < fraction
    n_left = np.bincount(strata, ~chosen)
    chosen[last & (n_left[strata] == 0)] = False
    mask = np.zeros(len(sample), np.bool_)
    mask[rows] = chosen[units]
    return mask


def folds(sample: Sample, n_folds: int, seed: int) -> Ints:
    """Each row's random fold, by class and in whole groups; -1 if it is not in the sample."""
    rows, units, _, _ = _shuffled_units(sample, seed)
    fold = np.full(len(sample), -1)
    fold[rows] = units % n_folds
    return fold


def _leading_share(strata: Ints, sizes: Ints, last: Mask) -> Floats:
    """The share of its stratum's rows that come before the middle of each unit."""
    ends = np.cumsum(sizes)
    totals = np.bincount(strata, sizes)[strata]
    stratum_ends = ends[last][np.cumsum(last) - last]
    share: Floats = 1 - (stratum_ends - ends + sizes / 2) / totals
    return share


def _shuffled_units(sample: Sample, seed: int) -> tuple[Ints, Ints, Ints, Ints]:
    """Line up the groups (or lone rows) by class, and at random within a class.

    Returns the sample's rows, the place in line of each one's unit, and each place's class and
    number of rows. A group counts as the rarest class that it holds.
    """
    rows = sample.rows
    labels = sample.task.strata(sample.target[rows])
    if sample.groups is None:
        units, strata = np.arange(len(rows)), labels
    else:
        units = np.unique(sample.groups[rows], return_inverse=True)[1]
        rarity = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        strata = np.zeros(units.max() + 1, np.int64)
        np.maximum.at(strata, units, rarity[labels])
    order = permutation(len(strata), seed)
    order = order[np.argsort(strata[order].astype(np.uint16), kind="stable")]
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return rows, place[units], strata[order], np.bincount(units)[order]
