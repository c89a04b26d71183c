"""Tests of whether two samples come from one population, each with a distance from 0 to 1."""

from typing import NamedTuple

import numpy as np
import scipy  # It loads `scipy.stats` at first use, which spares every process a slow import.

from core.arrays import Array, Floats, Ints, Mask

_MOST_LEVELS = 30
_LEAST_EXPECTED = 5


class Difference(NamedTuple):
    distance: float
    p_value: float


NONE = Difference(0.0, 1.0)


def of_numbers(before: Floats, after: Floats) -> Difference:
    """Kolmogorov and Smirnov's: the greatest gap between the two cumulative shares."""
    before, after = before[~np.isnan(before)], after[~np.isnan(after)]
    if min(len(before), len(after)) < 2:
        return NONE
    found = scipy.stats.ks_2samp(before, after, method="asymp")
    return Difference(float(found.statistic), float(found.pvalue))


def of_shares(before: Mask, after: Mask) -> Difference:
    """The change in the share of rows for which something holds, by Fisher's exact test."""
    if not (len(before) and len(after)) or before.mean() == after.mean():
        return NONE
    counts = [np.bincount(sample, minlength=2) for sample in (before, after)]
    return Difference(
        float(abs(before.mean() - after.mean())), scipy.stats.fisher_exact(counts).pvalue
    )


def of_levels(before: Array, after: Array, unseen: object = None) -> Difference:
    """The share of the rows that would have to change level, by the chi-squared test.

    Levels that are too rare for the test count as one, and `unseen` is always among them.
    """
    if not (len(before) and len(after)):
        return NONE
    levels, codes = np.unique(np.concatenate([before, after]), return_inverse=True)
    counts = np.array(
        [np.bincount(c, minlength=len(levels)) for c in np.split(codes, [len(before)])]
    )
    # Chosen on both samples together: the commonest of one alone are so partly by luck.
    totals = counts.sum(axis=0) * (levels != unseen)
    commonest = np.argsort(-totals, kind="stable")[:_MOST_LEVELS]
    expected = totals[commonest] * min(len(before), len(after)) / len(codes)
    kept = counts[:, commonest[expected >= _LEAST_EXPECTED]]
    return _of_counts(np.column_stack([kept, counts.sum(axis=1) - kept.sum(axis=1)]))


def of_means(before: Floats, after: Floats, are_shares: bool) -> Difference:
    """For (rows, outputs), by Welch's test: the probability that has moved between classes; or
    the distance of `of_numbers` between normal curves with the two means."""
    if min(len(before), len(after)) < 2:
        return NONE
    means, spreads = ([f(x, axis=0) for x in (before, after)] for f in (np.mean, np.std))
    gaps, spread = np.abs(means[0] - means[1]), np.maximum(*spreads)
    if np.allclose(means[0], means[1], rtol=1e-12, atol=0):
        return NONE
    # The wider spread stands for both, since a few rows often lack a rare large output.
    spread = np.maximum(spread, gaps * 1e-9 + 1e-150)
    found = scipy.stats.ttest_ind_from_stats(
        gaps, spread, len(before), 0, spread, len(after), False
    )
    distance = (
        gaps.sum() / 2 if are_shares else 2 * scipy.stats.norm.cdf(gaps[0] / spread[0] / 2) - 1
    )
    return Difference(float(distance), min(1.0, float(found.pvalue.min()) * len(gaps)))


def _of_counts(counts: Ints) -> Difference:
    counts = counts[:, counts.any(axis=0)]
    shares = counts / counts.sum(axis=1, keepdims=True)
    distance = float(np.abs(shares[0] - shares[1]).sum() / 2)
    return Difference(distance, float(scipy.stats.chi2_contingency(counts).pvalue))
