"""Dates and texts as numbers that can be unusual."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Floats
from core.data.sample import Sample
from core.data.table import Table
from core.ensembles.isolation.space import bulk
from core.features.calendar import DAY, HOUR_OF_DAY, WEEKDAY, Calendar
from core.features.derived import Expansion, Features
from core.runtime.context import Context


@dataclass(frozen=True)
class OddDate(Expansion, tag="odd_date"):
    """How far a date lies from the period of the others, then its time of day and its weekday.

    Every new row is later than training, so a date after the latest counts as in that period.
    """

    column: int
    calendar: Calendar
    start: float
    stop: float
    latest: float

    @classmethod
    def fit(cls, sample: Sample, column: int) -> Self:
        calendar = Calendar.fit(sample, column, "ordered")
        parts = tuple(part for part in calendar.parts if part in (HOUR_OF_DAY, WEEKDAY))
        instants = sample.table.values[sample.rows, column]
        [low], [high] = bulk(instants[None])
        margin, latest = (high - low) / 2 + DAY, np.fmax.reduce(instants, initial=high)
        return cls(column, replace(calendar, parts=parts), low - margin, high + margin, latest)

    @property
    def n_levels(self) -> tuple[int, ...]:
        return self.calendar.n_levels

    def apply(self, table: Table, context: Context) -> Floats:
        values = self.calendar.apply(table, context)
        instants = values[:, 0]
        outside = (instants - instants.clip(self.start, self.stop)) / (self.stop - self.start)
        values[:, 0] = np.where(instants > self.latest, 0, outside)
        return values


@dataclass(frozen=True)
class TextLength(Expansion, tag="text_length"):
    """The logarithm of a text's length."""

    column: int

    @property
    def n_levels(self) -> tuple[int, ...]:
        return (0,)

    def apply(self, table: Table, context: Context) -> Floats:
        cells, strings = table.values[:, self.column], table.texts[self.column].strings
        present, lengths = ~np.isnan(cells), np.full(len(cells), np.nan)
        lengths[present] = list(map(len, strings[cells[present].astype(np.int64)]))
        logarithms: Floats = np.log1p(lengths)
        return logarithms[:, None]


def as_numbers(sample: Sample) -> Features:
    kinds = {column: sample.table.columns[column].kind for column in sample.features.tolist()}
    dates = [OddDate.fit(sample, column) for column, kind in kinds.items() if kind == "date"]
    texts = [TextLength(column) for column, kind in kinds.items() if kind == "text"]
    return Features((*dates, *texts))
