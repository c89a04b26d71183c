"""What only a pass over every cell can tell of a table's columns."""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Mask
from core.data.table import Table
from core.runtime.context import Context


class Extremes(NamedTuple):
    least: Floats
    """NaN for a column without values."""
    most: Floats
    has_missing: Mask


def extremes(table: Table, context: Context) -> Extremes:
    """The table keeps them."""

    def find() -> Extremes:
        least, most, has_missing = zip(*table.map_stretches(_of_stretch, context), strict=True)
        return Extremes(np.fmin.reduce(least), np.fmax.reduce(most), np.any(has_missing, axis=0))

    return table.derived(Extremes, find)


def _of_stretch(table: Table, context: Context) -> Extremes:
    # These are quicker than the two that pass over NaN, and show where those are needed.
    least, most = table.values.min(axis=0), table.values.max(axis=0)
    has_missing = np.isnan(least)
    gappy = table.values[:, has_missing]
    least[has_missing], most[has_missing] = np.fmin.reduce(gappy), np.fmax.reduce(gappy)
    return Extremes(least, most, has_missing)
