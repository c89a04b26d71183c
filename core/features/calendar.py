"""A date's features: the instant, and its place in the day, week, month and year."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import permutation
from core.data.sample import Sample
from core.data.table import Table
from core.features.derived import Expansion
from core.features.trends import Cycle, start_of_present, years_differ
from core.model.learner import Reads
from core.runtime.context import Context
from core.runtime.jit import kernel

DAY = 86_400_000
MAX_PARTS = 4
HOUR_OF_DAY, WEEKDAY, DAY_OF_MONTH, DAY_OF_YEAR = range(MAX_PARTS)

_PERIOD_DAYS = np.array([1, 7, 30.44, 365.25])
_N_VALUES = (24, 7, 31, 366)
_STEPS = (1, 1, 1, 30.5)
"""The phases in which a part's effect is measured: hours, days, days and months."""
_REPEATS = 1.5
"""In fewer periods, most of a part's values occur once, and so only repeat the instant."""
_YEARLY_HARMONICS = 3
_PROBE_ROWS = 10_000


def calendar_parts(milliseconds: float) -> tuple[float, float, float, float]:
    """The four parts, each from 0. Monday is first, and 1 March is day 60 of every year.

    It uses nothing but arithmetic, so that the ONNX export can trace it into a graph.
    """
    days = milliseconds // DAY
    # The calendar repeats every 400 years. Years here start in March, to end on the leap day.
    of_era = (days + 719_468) % 146_097
    year = (of_era - of_era // 1460 + of_era // 36_524 - of_era // 146_096) // 365
    since_march = of_era - (year * 365 + year // 4 - year // 100)
    month = (since_march * 5 + 2) // 153
    return (
        milliseconds % DAY / 3_600_000,
        (days + 3) % 7,
        since_march - (month * 153 + 2) // 5,
        (since_march + 60) % 366,
    )


@dataclass(frozen=True)
class Calendar(Expansion, tag="calendar"):
    column: int
    parts: tuple[int, ...]
    """Those of `calendar_parts` that vary and repeat in the training rows."""
    smooth: bool
    """For a model that cannot cut a number: the year is waves, and the rest are categories."""
    latest: float | None = None
    """Later instants count as this one. See `core.features.trends.start_of_present`."""

    @classmethod
    def fit(cls, sample: Sample, column: int, reads: Reads) -> Self:
        smooth = reads != "ordered"
        rows = sample.rows[~np.isnan(sample.table.values[sample.rows, column])]
        if not len(rows):
            return cls(column, (), smooth)
        instants, *found = _parts_of(sample.table.values[rows, column], np.arange(MAX_PARTS)).T
        periods = (instants - instants.min()) / DAY / _PERIOD_DAYS[:, None]
        parts = [p for p in range(MAX_PARTS) if periods[p].max() >= _REPEATS and np.ptp(found[p])]
        forecasts = reads == "ordered" and sample.times is not None
        if not sample.task.has_target or not (forecasts or reads == "kernel"):
            return cls(column, tuple(parts), smooth)
        some = permutation(len(rows), 0)[:_PROBE_ROWS]
        outputs = sample.task.ideal_outputs(sample.target[rows[some]])

        def helps(part: int) -> bool:
            if forecasts and part == DAY_OF_YEAR:
                return not years_differ(periods[part, some], outputs)
            cycle = Cycle.fit(found[part][some] // _STEPS[part], periods[part, some], outputs)
            return not cycle.is_outrun if forecasts else cycle.beats_chance

        latest = start_of_present(instants[some], outputs) if forecasts else None
        return cls(column, tuple(filter(helps, parts)), smooth, latest)

    @cached_property
    def n_levels(self) -> tuple[int, ...]:
        if not self.smooth:
            return (0,) * (1 + len(self.parts))
        categories = [_N_VALUES[part] for part in self.parts if part != DAY_OF_YEAR]
        return (0, *categories, *[0] * (2 * _YEARLY_HARMONICS * (DAY_OF_YEAR in self.parts)))

    def apply(self, table: Table, context: Context) -> Floats:
        values = _parts_of(table.values[:, self.column].copy(), np.array(self.parts, np.int64))
        if self.latest is not None:
            np.minimum(values[:, 0], self.latest, out=values[:, 0])
        if not self.smooth:
            return values
        np.floor(values[:, 1:], out=values[:, 1:])
        if DAY_OF_YEAR not in self.parts:
            return values
        turns = values[:, -1:] / _N_VALUES[DAY_OF_YEAR] * np.arange(1, _YEARLY_HARMONICS + 1)
        return np.hstack([values[:, :-1], np.sin(2 * np.pi * turns), np.cos(2 * np.pi * turns)])


_calendar_parts = kernel(calendar_parts)


@kernel
def _parts_of(instants: Floats, parts: Ints) -> Floats:
    """(rows, 1 + parts): the instant, and then the parts."""
    values = np.empty((len(instants), 1 + len(parts)))
    for row in range(len(instants)):
        values[row, 0] = instants[row]
        found = _calendar_parts(instants[row] // 1)
        for place in range(len(parts)):
            values[row, 1 + place] = found[parts[place]]
    return values
