"""For each column, the limits past which a value is far outside the range of training.

The limits lie well beyond the least and greatest value, and further for a heavier tail, so that
ordinary new rows of a skewed column stay inside.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.columns import Kind
from core.data.extremes import extremes
from core.data.table import Table
from core.model.stored import Stored
from core.runtime.context import Context

_SORTED_CELLS, _SORTED_ROWS = 1 << 20, (2000, 20_000)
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
        n_sorted = np.clip(_SORTED_CELLS // table.n_features, *_SORTED_ROWS)
        some = np.array(excerpt[:: 1 + len(excerpt) // n_sorted].T, order="C")
        return cls(*_limits([c.kind for c in table.columns], some, least, most, len(table)))

    @classmethod
    def from_values(cls, columns: Iterable[tuple[Kind, Floats]], n_rows: int) -> Self:
        """A column's values may be few of its `n_rows`, but have the least and the greatest."""
        kinds, values = zip(*columns, strict=True)
        some = np.full((len(kinds), max(1, *map(len, values))), np.nan)
        for row, own in zip(some, values, strict=True):
            row[: len(own)] = own
        return cls(*_limits(kinds, some, np.fmin.reduce(some, 1), np.fmax.reduce(some, 1), n_rows))

    @property
    def nbytes(self) -> int:
        return 2 * self.lows.nbytes

    def outside(self, table: Table) -> Mask:
        """(rows, columns)"""
        return (table.values < self.lows) | (table.values > self.highs)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def _limits(
    kinds: Sequence[Kind], some: Floats, least: Floats, most: Floats, n_rows: int
) -> tuple[Floats, Floats]:
    """`some` is (columns, values), and is sorted here."""
    some.sort()
    n_known, columns = np.count_nonzero(some == some, axis=1), np.arange(len(some))
    median = some[columns, n_known // 2]
    n_below, n_above = (np.count_nonzero(side(some.T, median), 0) for side in (np.less, np.greater))

    def reach(nearest: Ints, step: int, n_values: Ints, furthest: Floats) -> Floats:
        """How far from the median to allow on the side whose values start at `nearest`."""
        near, far = (
            some[columns, (nearest + step * (share * n_values).astype(int)) % some.shape[1]]
            - median
            for share in (0.8, 0.98)
        )
        # far / near is 1.2 for a uniform column, 1.8 for a normal one and 3.6 for a lognormal one.
        times = np.fmax(2, (far / near) ** 2 * 2 / 3) * (1 + _FEW_VALUES / n_values)
        return furthest * np.where(n_values, times, _FEW_VALUES)

    up = reach(n_known - n_above, 1, n_above, most - median)
    down = reach(n_below - 1, -1, n_below, median - least)
    either = np.where(up + down, np.maximum(up, down), 10 * np.maximum(np.abs(median), 1))
    is_date, is_number = (np.equal(kinds, kind) for kind in ("date", "number"))
    lows = median - np.where(down, down, either) - _DATE_MARGIN * is_date
    highs = median + np.where(up, up, either) + _DATE_MARGIN * is_date
    # An age of -5 is near the range, but no amount in training was below 0.
    shows_sign = is_number & (least >= 0) & (n_rows >= _ROWS_THAT_SHOW_A_SIGN)
    lows = np.where(shows_sign, np.maximum(lows, -(median - least) / 20), lows)
    limited = (is_date | is_number) & (n_known > 0)
    return np.where(limited, lows, -np.inf), np.where(limited, highs, np.inf)
