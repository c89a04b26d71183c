"""What the order of a file's rows says about a column."""

import math

import numpy as np

from core.arrays import Floats, Ints

_FEWEST_ROWS = 20


def orderliness(values: Floats, groups: Ints | None = None) -> float:
    """From 0, for no order, to 1 if the rows follow the values up or down.

    Order within each of many runs or groups counts, and so does a rough order.
    """
    known = ~np.isnan(values)
    if np.count_nonzero(known) < _FEWEST_ROWS:
        return 0.0
    orders = [values[known]]
    if groups is not None:
        orders.append(orders[0][np.argsort(groups[known], kind="stable")])
    return max(*map(_share_in_step, orders), _trend(orders[0]))


def counts_rows(values: Floats) -> bool:
    """Whether whole numbers that are nearly all different were given out in the file's order.

    A measurement that the file is sorted by has uneven steps, and ties where they are short.
    """
    if _share_in_step(values) < 0.9:
        return False
    steps = np.diff(np.sort(values))
    usual = np.median(steps)
    if usual and np.mean(steps == usual) > 0.8:
        return True
    # Numbers that fall at random, with this median step, would tie about so often.
    expected_ties = len(steps) * math.log(2) / (2 * max(usual, 1))
    return bool(expected_ties >= 5 and np.count_nonzero(steps == 0) < expected_ties / 5)


def _share_in_step(values: Floats) -> float:
    """The share of the changes that go the same way, if that is clearly more than chance."""
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    n_changes, n_alike = rises + falls, max(rises, falls)
    if not n_changes or len(values) < _FEWEST_ROWS:
        return 0.0
    # In a random order, the count of rises has a variance of n / 12.
    clear = n_alike > max(0.65 * n_changes, n_changes / 2 + 5 * math.sqrt(n_changes / 12))
    return float(n_alike / n_changes) if clear or n_alike == n_changes else 0.0


def _trend(values: Floats) -> float:
    """The correlation with the row's position, if it is strong."""
    if not np.ptp(values):
        return 0.0
    correlation = abs(float(np.corrcoef(values, np.arange(len(values)))[0, 1]))
    return correlation if correlation > 0.9 else 0.0
