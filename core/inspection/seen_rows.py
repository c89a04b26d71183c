"""Which rows of a table a model was trained on, told from one number for each row."""

import math
from hashlib import blake2b

import numpy as np

from core.arrays import Floats, Ints, Mask, Words
from core.data.repeats import hash_columns
from core.data.sample import Sample
from core.data.table import Table
from core.runtime.context import Context


def fingerprints(table: Table, context: Context) -> Words:
    """Equal for rows with equal cells, also in another table of the same columns."""

    def cells(column: int) -> Floats:
        values = table.values[:, column]
        if column not in table.texts:
            return values
        used, places = np.unique(np.nan_to_num(values, nan=-1), return_inverse=True)
        texts = (table.texts[column].strings[int(at)] if at >= 0 else "" for at in used.tolist())
        digests = (blake2b(text.encode(), digest_size=8).digest() for text in texts)
        return np.frombuffer(b"".join(digests))[places]

    return hash_columns(map(cells, range(table.n_features)), len(table))


def find_seen(
    training: Sample,
    trained: Ints,
    target: Floats,
    prints: Words,
    positions: Ints,
    context: Context,
) -> tuple[Mask, int]:
    """Which rows training had too, and how many of those may only coincide with its rows.

    The rows have this `target`, these `fingerprints` and these `positions` in their dataset.
    `trained` has the training rows' positions in theirs.
    """
    known = np.concatenate(training.table.map_stretches(fingerprints, context))
    # A table that has the training rows in their own places is that dataset, or a revision of it.
    places = positions.searchsorted(trained).clip(max=len(positions) - 1)
    is_shared = positions[places] == trained
    if is_shared.any() and (known == prints[places])[is_shared].all():
        return np.isin(positions, trained, kind="table"), 0
    own, others = (
        hash_columns([features.view(np.float64), its_target.astype(np.float64)], len(features))
        for features, its_target in ((known, training.target), (prints, target))
    )
    return _beyond_chance(own, training.groups, others)


def _beyond_chance(own: Words, groups: Ints | None, others: Words) -> tuple[Mask, int]:
    """None is marked unless more match than chance would give, as it does in a coarse table.

    Chance is told from how often a training row equals one in another group.
    """
    distinct, first, kind = np.unique(own, True, True)
    groups = np.arange(len(own)) if groups is None else groups
    share = float(np.mean(np.bincount(kind, groups != groups[first[kind]])[kind] > 0))
    found = distinct[distinct.searchsorted(others).clip(max=len(distinct) - 1)] == others
    by_chance = share * len(others)
    variance = by_chance * (1 - share) * (1 + 2 * len(others) / len(own))
    is_beyond_chance = np.count_nonzero(found) > by_chance + 3 * math.sqrt(variance)
    return found & is_beyond_chance, round(by_chance)
