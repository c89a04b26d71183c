"""A column's rows in segments: by value where it has few, and otherwise by range or period."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.encoding import Label
from app.encoding.labels import as_floats
from app.encoding.levels import distinct_values
from app.errors import Invalid
from app.ingest.messages import quoted
from app.ingest.text import Values
from core.arrays import Array, Floats, Ints

MAX_SEGMENTS = 1000
_MAX_NUMBERS, _MAX_WHOLE_NUMBERS, _N_RANGES, _MAX_PERIODS = 20, 200, 10, 36


def segments_of(name: str, column: Values, rows: Ints) -> list[tuple[Label | None, Ints]]:
    """Each segment's value and its places in `rows`, in the values' order, with missing last."""
    names: list[Label | None]
    if pa.types.is_dictionary(column.type):
        distinct, places = distinct_values(column)
        order = pc.sort_indices(distinct).to_numpy()
        names = distinct.take(order).to_pylist()
        numbers = np.append(np.argsort(order), len(order))[places[rows]]
    else:
        values = as_floats(column)[rows]
        is_known = ~np.isnan(values)
        divide = _periods if pa.types.is_temporal(column.type) else _ranges
        names, known = divide(values[is_known])
        numbers = np.full(len(rows), len(names))
        numbers[is_known] = known
    present, sizes = np.unique(numbers, return_counts=True)
    if len(present) > MAX_SEGMENTS:
        raise Invalid(
            f"{quoted(name)} has {len(present):,} different values, and 'by' takes at most "
            f"{MAX_SEGMENTS:,}. Choose a coarser column."
        )
    parts = np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes)[:-1])
    names.append(None)
    return [(names[number], part) for number, part in zip(present.tolist(), parts, strict=True)]


def _ranges(values: Floats) -> tuple[list[Label | None], Array]:
    distinct, places = np.unique(values, return_inverse=True)
    are_whole = bool((distinct % 1 == 0).all())
    if len(distinct) <= (_MAX_WHOLE_NUMBERS if are_whole else _MAX_NUMBERS):
        return [int(v) if are_whole and abs(v) < 2**53 else v for v in distinct.tolist()], places
    lasts = np.unique(np.sort(places)[np.arange(1, _N_RANGES + 1) * len(places) // _N_RANGES - 1])
    ends = zip(distinct[np.append(0, lasts[:-1] + 1)], distinct[lasts], strict=True)
    return [f"{low:.10g} to {high:.10g}" for low, high in ends], lasts.searchsorted(places)


def _periods(milliseconds: Floats) -> tuple[list[Label | None], Array]:
    """By day, month or year: the finest that gives few enough."""
    moments = milliseconds.astype(np.int64).astype("datetime64[ms]")
    for unit in "DMY":
        periods, places = np.unique(moments.astype(f"datetime64[{unit}]"), return_inverse=True)
        if len(periods) <= _MAX_PERIODS:
            break
    return periods.astype(str).tolist(), places
