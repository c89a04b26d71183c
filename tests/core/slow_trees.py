"""A tree grown the slow and obvious way: try every split of every leaf, and take the best."""

from itertools import combinations

import numpy as np


def candidate_lefts(column, is_category):
    """Each way to divide the rows by one column, as the mask of those that go left."""
    missing = np.isnan(column)
    present = np.unique(column[~missing])
    if is_category:
        sets = (each for n in range(len(present)) for each in combinations(present, n + 1))
        lefts = [np.isin(column, each) for each in sets]
    else:
        lefts = [column <= value for value in present]
    return lefts + [left | missing for left in lefts if missing.any()]


def best_split(table, rows, purity, min_rows):
    """The gain and the two children. `purity(rows)` is a leaf's impurity with its sign turned."""
    best = 0.0, None, None
    for column, n_levels in zip(table.values[rows].T, table.n_levels, strict=True):
        for goes_left in candidate_lefts(column, n_levels > 0):
            left, right = rows[goes_left], rows[~goes_left]
            if min(len(left), len(right)) >= min_rows:
                gain = purity(left) + purity(right) - purity(rows)
                best = max(best, (gain, left, right), key=lambda split: split[0])
    return best


def grow(table, purity, n_leaves, min_rows):
    """The rows of each leaf."""
    leaves = [np.arange(len(table))]
    while len(leaves) < n_leaves:
        splits = [best_split(table, rows, purity, min_rows) for rows in leaves]
        chosen = np.argmax([gain for gain, _, _ in splits])
        leaves[chosen : chosen + 1] = splits[chosen][1:]
    return leaves
