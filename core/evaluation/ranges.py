"""For each column, the limits past which a value is far outside the range of training.

The limits lie well beyond the least and greatest value, and further for a heavier tail, so that
ordinary new rows of a skewed column stay inside.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Mask
from core.data.columns import Kind
from core.data.extremes import extremes
from core.data.table import Table
from core.model.stored import Stored
from core.runtime.context import Context

_MOST_SORTED = 20_000
_FEW_VALUES = 30
_ROWS_THAT_SHOW_A_SIGN = 50
_DATE_MARGIN = 30 * 365 * 86_400_000
"""A date that is merely later or earlier is ordinary. One in 1900 or 9999 is not."""


@dataclass(frozen=True, eq=False)
class Ranges(Stored, tag="ranges"):
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, table: Table, context: Context) -> Self:
        least, most, _ = extremes(table, context)
        excerpt = table.excerpt(context).values
        some = excerpt[:: 1 + len(excerpt) // _MOST_SORTED].T
        kinds = (column.kind for column in table.columns)
        return cls._of(zip(kinds, some, least, most, strict=True), len(table))

    @classmethod
    def from_values(cls, columns: Iterable[tuple[Kind, Floats]], n_rows: int) -> Self:
        """A column's values may be few of its `n_rows`, but have the least and the greatest."""
        spans = (
            (kind, some, some.min(initial=np.inf), some.max(initial=-np.inf))
            for kind, values in columns
            for some in [values[~np.isnan(values)]]
        )
        return cls._of(spans, n_rows)

    @classmethod
    def _of(cls, columns: Iterable[tuple[Kind, Floats, float, float]], n_rows: int) -> Self:
        with np.errstate(over="ignore", invalid="ignore"):
            limits = np.array([_limits(*column, n_rows) for column in columns])
        return cls(*limits.T.copy())

    @property
    def nbytes(self) -> int:
        return 2 * self.lows.nbytes

    def outside(self, table: Table) -> Mask:
        """(rows, columns)"""
        return (table.values < self.lows) | (table.values > self.highs)


def _limits(
    kind: Kind, values: Floats, least: float, most: float, n_rows: int
) -> tuple[float, float]:
    if kind not in ("number", "date"):
        return -np.inf, np.inf
    some = np.sort(values)
    if not len(some := some[: some.searchsorted(np.nan)]):
        return -np.inf, np.inf
    median = some[len(some) // 2]
    up = _reach(some[some.searchsorted(median, "right") :] - median, most - median)
    down = _reach(median - some[: some.searchsorted(median)][::-1], median - least)
    either = max(up, down) or 10 * max(abs(median), 1)
    low, high = median - (down or either), median + (up or either)
    if kind == "date":
        return low - _DATE_MARGIN, high + _DATE_MARGIN
    # An age of -5 is near the range, but no amount in training was below 0.
    if n_rows >= _ROWS_THAT_SHOW_A_SIGN and least >= 0:
        low = max(low, -(median - least) / 20)
    return low, high


def _reach(distances: Floats, furthest: float) -> float:
    """How far from the median to allow on one side, given that side's sorted distances from it."""
    if not len(distances):
        return furthest * _FEW_VALUES
    # The growth is 1.2 for a uniform column, 1.8 for a normal one and 3.6 for a lognormal one.
    growth = distances[int(0.98 * len(distances))] / distances[int(0.8 * len(distances))]
    return float(furthest * max(2, growth**2 * 2 / 3) * (1 + _FEW_VALUES / len(distances)))
