"""Drift: how far some rows' columns, and a model's outputs on them, have moved since training.

A change counts when it is both large and unlikely to be chance. Size alone would flag any small
sample, and significance alone any large one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Floats, Ints, Mask
from core.data.randomness import permutation, scattered
from core.data.sample import Sample
from core.data.table import UNSEEN, Table
from core.ensembles.isolation.forest import Isolation
from core.features.calendar import DAY
from core.inspection import two_sample
from core.inspection.two_sample import Difference
from core.model.learner import Model
from core.model.stored import Stored
from core.runtime.context import Context

LEAST_DISTANCE = 0.05
FALSE_ALARMS = 0.001
"""The chance that a whole report flags anything in a fresh sample of the same population."""
NOVEL_IN_TRAINING = 0.01

_MOST_ROWS = 100_000
_MOST_CELLS = 16_000_000
_MOST_TEXTS = 20_000
_MOST_OUTPUTS = 20
_MOST_PREDICTED = 30_000
_WORD = re.compile(r"\w+")


@dataclass(frozen=True, eq=False)
class Drift(Stored, tag="drift"):
    """Each array has an entry for each column, and a last one for the outputs."""

    distances: Floats
    p_values: Floats
    drifted: Mask
    novel_share: float

    @classmethod
    def of(cls, comparisons: list[list[Difference]], novel_share: float) -> Self:
        """A column that is compared in several ways shows the largest change that counts."""
        level = FALSE_ALARMS / sum(map(len, comparisons))

        def counts(found: Difference) -> bool:
            return bool(found.distance >= LEAST_DISTANCE and found.p_value < level)

        shown = [max(ways, key=lambda way: (counts(way), way.distance)) for ways in comparisons]
        distances, p_values = np.array(shown).T
        return cls(distances, p_values, np.array(list(map(counts, shown))), novel_share)


def measure_drift(
    model: Model,
    novelty: Isolation,
    training: Sample,
    held_out: Table | None,
    rows: Table,
    time: str | None,
    context: Context,
) -> Drift:
    """`held_out` are rows like the training rows that the model did not see, other than `rows`."""
    # The rows of a group are not independent, so the tests get only as many rows as groups.
    share = len(training.present_groups) / len(training.rows)
    excerpt = training.table.excerpt(context.inner()).held()
    n_before = round(share * len(training.table))
    before, after = _some(excerpt, n_before), _some(rows, round(share * len(rows)))
    counts = _level_counts(training.table, context)

    def compare(column: int) -> list[Difference]:
        return list(_compare_column(before, after, column, time, counts.get(column)))

    comparisons = context.map(compare, range(before.n_features))
    context.advance(0.5)

    def predict(table: Table) -> Floats:
        return model.predict(table.take(slice(_MOST_PREDICTED)), context)

    # A model is surer of its training rows than of any others, but their mean output is fair.
    outputs = predict(after)
    of_outputs = [two_sample.of_means(predict(before), outputs, training.n_classes > 0)]
    if held_out is not None:
        unseen = predict(_some(held_out, round(share * len(held_out))))
        of_outputs += map(two_sample.of_numbers, unseen.T[:_MOST_OUTPUTS], outputs.T)
    known = novelty.predict(_some(excerpt, len(excerpt)), context)
    is_novel = novelty.predict(rows, context) > np.quantile(known, 1 - NOVEL_IN_TRAINING)
    return Drift.of([*comparisons, of_outputs], float(is_novel.mean()))


def most_rows(n_features: int) -> int:
    """More would add nothing: so many show a change that is a fraction of `LEAST_DISTANCE`."""
    return min(_MOST_ROWS, _MOST_CELLS // n_features)


def _some(table: Table, most: int) -> Table:
    """In random order, so that the first few are a fair sample too."""
    most = max(min(most, most_rows(table.n_features)), 1)
    some = table.take(scattered(len(table), most)).held()
    return some.take(permutation(len(some), 0))


def _level_counts(table: Table, context: Context) -> dict[int, Ints]:
    """For each category, the rows of each of its levels."""
    columns = np.flatnonzero([column.kind == "category" for column in table.columns])
    counts = {at: np.zeros(table.n_levels[at] + 1, np.int64) for at in columns.tolist()}
    for rows in table.stretches() if counts else []:
        context.check()
        for own, codes in zip(
            counts.values(), table.take(slice(*rows)).read(columns).T, strict=True
        ):
            np.add.at(own, codes[codes >= 0].astype(np.int64), 1)
    return counts


def _compare_column(
    before: Table, after: Table, column: int, time: str | None, level_counts: Ints | None
) -> Iterator[Difference]:
    old, new = before.values[:, column], after.values[:, column]
    yield two_sample.of_shares(np.isnan(old), np.isnan(new))
    old, new = old[~np.isnan(old)], new[~np.isnan(new)]
    if not (len(old) and len(new)):
        return
    kind, is_time = before.columns[column].kind, before.columns[column].name == time
    if level_counts is not None:
        yield two_sample.of_levels(old, new, UNSEEN)
        # New levels are expected as often as training has a level only once (Good and Turing).
        is_new = (old == UNSEEN) | (level_counts[old.astype(np.int64)] == 1)
        yield two_sample.of_shares(is_new, new == UNSEEN)
    elif kind == "text":
        strings = before.texts[column].strings, after.texts[column].strings
        yield from _compare_texts(
            *(
                texts[cells[:_MOST_TEXTS].astype(np.int64)]
                for texts, cells in zip(strings, (old, new), strict=True)
            )
        )
    elif kind == "date" and (is_time or np.median(new) > old.max()):
        yield from _compare_clocks(old, new)
    elif not is_time:
        yield two_sample.of_numbers(old, new)


def _compare_clocks(old: Floats, new: Floats) -> Iterator[Difference]:
    """Time moves on, which is no drift. Its hours and weekdays can change, given enough days."""
    if min(np.ptp(old), np.ptp(new)) >= 7 * DAY:
        yield two_sample.of_numbers(old % DAY, new % DAY)
        yield two_sample.of_levels(np.unique(old // DAY) % 7, np.unique(new // DAY) % 7)


def _compare_texts(old: Array, new: Array) -> Iterator[Difference]:
    """By length, words and characters. Drawing one from each text keeps the draws independent."""
    yield two_sample.of_numbers(*(np.fromiter(map(len, texts), float) for texts in (old, new)))
    random = np.random.default_rng(0)
    for pieces_of in (_WORD.findall, str):
        drawn = [
            [pieces[random.integers(len(pieces))] for text in texts if (pieces := pieces_of(text))]
            for texts in (old, new)
        ]
        yield two_sample.of_levels(*(np.array(each, "U20") for each in drawn))
