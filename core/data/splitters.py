"""Holdouts and folds."""

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.randomness import permutation
from core.data.table import Sample


def holdout(sample: Sample, fraction: float, seed: int) -> Mask:
    """Rows to set aside: about `fraction` of each class, in whole groups, and never all of one."""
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
    """Each row's fold, stratified and in whole groups; -1 for a row that is not in the sample."""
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
    labels = sample.labels[rows] if sample.n_classes else np.zeros(len(rows), np.int64)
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
