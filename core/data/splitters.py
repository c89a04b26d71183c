"""Holdouts and folds. They keep groups whole, and look forward if the sample has times."""

from typing import NamedTuple

import numpy as np

from core.arrays import Array, Floats, Ints, Mask
from core.data.randomness import permutation
from core.data.sample import Sample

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
    instants, counts = np.unique(times[_present(sample)], return_counts=True)
    if len(instants) < 2:
        return np.full(len(shares), np.inf)
    before = np.cumsum(counts)[:-1] / sample.n_rows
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
    line, units = _line_up(sample, seed)
    ends = np.cumsum(line.counts)[line.counts > 0]
    if units is None:
        # One running count through all the classes spreads the rounding over them.
        taken = np.floor(np.arange(len(line.order) + 1) * fraction + 0.5)
        chosen = taken[1:] > taken[:-1]
    else:
        chosen = _leading_share(np.bincount(units)[line.order], ends) < fraction
    chosen[ends[np.logical_and.reduceat(chosen, np.append(0, ends[:-1]))] - 1] = False
    return _for_each_row(sample, line, units, chosen, False)


def folds(sample: Sample, n_folds: int, seed: int) -> Ints:
    """Each row's random fold, by class and in whole groups; -1 if it is not in the sample."""
    line, units = _line_up(sample, seed)
    return _for_each_row(sample, line, units, np.arange(len(line.order)) % n_folds, -1)


def renumbered(groups: Ints) -> Ints:
    """Numbers from 0 without gaps, in the order of these."""
    occurs = np.zeros(groups.max(initial=0) + 1, np.bool_)
    occurs[groups] = True
    numbers: Ints = (np.cumsum(occurs) - 1)[groups]
    return numbers


def by_stratum(strata: Ints, order: Ints) -> Ints:
    """An order of rows, sorted by their strata and otherwise as it was."""
    if not strata.any():
        return order
    return order[np.argsort(strata.astype(np.uint16)[order], kind="stable")]


class _Line(NamedTuple):
    """The groups, or else the rows, by class and at random within a class."""

    order: Ints
    counts: Ints
    """Of each class in turn."""


def _line_up(sample: Sample, seed: int) -> tuple[_Line, Ints | None]:
    """With groups, also each row's. A group counts as the rarest class that it holds."""
    present, units = _present(sample), None
    strata = sample.task.strata(sample.target[present])
    if sample.groups is not None:
        units, labels = renumbered(sample.groups[present]), strata
        rarity = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
        strata = np.zeros(units.max() + 1, np.int64)
        np.maximum.at(strata, units, rarity[labels])
    return _Line(by_stratum(strata, permutation(len(strata), seed)), np.bincount(strata)), units


def _for_each_row(
    sample: Sample, line: _Line, units: Ints | None, in_line: Array, absent: int
) -> Array:
    """Give each row what its place in the line has."""
    of_units, found = np.empty_like(in_line), np.full(len(sample), absent, in_line.dtype)
    of_units[line.order] = in_line
    found[_present(sample)] = of_units if units is None else of_units[units]
    return found


def _present(sample: Sample) -> Mask | slice:
    """As `Sample.rows`, but smaller, and picking all rows copies nothing."""
    return slice(None) if sample.n_rows == len(sample) else sample.weights > 0


def _leading_share(sizes: Ints, ends: Ints) -> Floats:
    """The share of its class's rows that come before the middle of each group in the line."""
    n_groups, after = np.diff(ends, prepend=0), np.cumsum(sizes)
    class_ends = after[ends - 1]
    totals = np.diff(class_ends, prepend=0).repeat(n_groups)
    share: Floats = 1 - (class_ends.repeat(n_groups) - after + sizes / 2) / totals
    return share
