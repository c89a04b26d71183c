"""Columns that may make a model look better than it is. Only the user can know if they do.

Both tests sort some rows by a column, and ask how alike the targets of neighbours are.
"""

from collections.abc import Sequence

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import permutation
from core.data.sample import Sample

FEWEST_ENTITIES = 30

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 40, 2000, 200_000
_DECIDED = 0.97
"""The share of the target's variance that a column must explain alone to be suspect."""
_SHARED = 0.25
"""The same, for the variance that rows of one entity have in common."""
_ENTITY_ROWS = 2000


def deciding_columns(columns: Sequence[Floats], labels: Sample) -> list[int]:
    """The positions of those that each nearly decide the target alone."""
    rows = _balanced_rows(labels, int(np.clip(_MOST_CELLS // len(columns), 300, _MOST_ROWS)))
    if len(rows) < _FEWEST_ROWS or not (chance := _by_chance(labels, rows)):
        return []
    cells = np.array([column[rows] for column in columns])
    orders = rows[np.argsort(cells, axis=1)]
    unlike = _unlikeness(labels, orders[:, 1:], orders[:, :-1]).sum(axis=1)
    # Even a copy of the target has a change between each class and the next.
    unlike -= len(np.unique(labels.task.strata(labels.target[rows]))) - 1
    return np.flatnonzero(unlike < (1 - _DECIDED) * chance * len(rows)).tolist()


def entity_rows(column: Floats, labels: Sample, is_category: bool) -> Ints | None:
    """The rows of some values, if those with one value share their target as a customer's do."""
    glimpse = np.sort(column[:: len(column) // 500 + 1])
    tenth = len(glimpse) // 10 + 1
    if (glimpse[tenth:] == glimpse[:-tenth]).any():
        return None  # No entity has a tenth of all rows.
    rows = _whole_entities(column, labels)
    tied = column[rows[1:]] == column[rows[:-1]]
    if min(np.count_nonzero(tied), np.count_nonzero(~tied) + 1) < FEWEST_ENTITIES:
        return None
    unlike, chance = _unlikeness(labels, rows[1:], rows[:-1]), _by_chance(labels, rows)
    within, between = unlike[tied].mean(), unlike[~tied].mean()
    if chance - within <= max(_SHARED * chance, 3 * unlike[tied].std() / np.sqrt(tied.sum())):
        return None
    # Next values of a measurement have like targets too. Those of an id do not.
    return rows if is_category or between - within > (chance - within) / 2 else None


def _whole_entities(column: Floats, labels: Sample) -> Ints:
    """The rows of some of the values, sorted by value and at random among equals."""
    rows = _without_copies(labels)
    rows = rows[~np.isnan(column[rows])]
    if (thinning := len(rows) // _ENTITY_ROWS) > 1:
        n_seen = len(np.unique(column[rows[::thinning]]))
        # Odd, so that ids which are all odd are not all passed over.
        every = min(thinning, n_seen // 100) | 1
        rows = rows[column[rows].astype(np.int64) % every == 0]
    rows = rows[permutation(len(rows), 0)[: 2 * _ENTITY_ROWS]]
    return rows[np.argsort(column[rows], kind="stable")]


def _without_copies(labels: Sample) -> Ints:
    """One row of each group, since a group's rows never meet across a split."""
    if labels.groups is None:
        return labels.rows
    one = np.empty(labels.groups.max() + 1, np.int64)
    one[labels.groups[labels.rows]] = labels.rows
    return one[labels.present_groups]


def _balanced_rows(labels: Sample, n_rows: int) -> Ints:
    """Random rows, about as many of each class, so that a rare class counts."""
    rows = _without_copies(labels)
    strata = labels.task.strata(labels.target[rows])
    sizes = np.bincount(strata)
    wanted = max(n_rows / np.count_nonzero(sizes), 4)
    order = permutation(len(rows), 0)
    kept = np.flatnonzero(order < len(rows) * (wanted / sizes[strata]))
    return rows[kept[permutation(len(kept), 1)]]


def _unlikeness(labels: Sample, first: Ints, second: Ints) -> Floats:
    said = labels.target[second.ravel()]
    mistakes = labels.task.mistakes(labels.target[first.ravel()], said[:, None], said)
    return mistakes.reshape(first.shape)


def _by_chance(labels: Sample, rows: Ints) -> float:
    """The unlikeness of two of these rows that are drawn at random."""
    others = np.array([rows[permutation(len(rows), seed)] for seed in range(2, 6)])
    return float(_unlikeness(labels, others[1:], others[:-1]).mean())
