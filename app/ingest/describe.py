"""The profile of a column whose type is known."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import dates
from app.ingest.messages import quoted, shortened
from app.ingest.options import ColumnType
from app.ingest.profile import Column, ParseFormat
from app.ingest.text import Values
from app.ingest.value_counts import ValueCounts
from core.arrays import Array

MOST_LABELS = 1000
"""A column of more numbers than this is no target of classes, so their spellings are dropped."""
N_COMMONEST = 5


def describe_strings(
    name: str, kind: ColumnType, counts: ValueCounts, n_rows: int, parse_format: ParseFormat
) -> Column:
    lengths = np.asarray(pc.utf8_length(counts.text))
    return Column(
        name=name,
        type=kind,
        n_missing=n_rows - counts.total,
        n_distinct=len(counts.text),
        examples=list(map(shortened, counts.commonest(N_COMMONEST))),
        max_length=int(lengths.max(initial=0)),
        mean_length=round(float(lengths @ counts.counts) / max(counts.total, 1), 1),
        spelling=parse_format,
    )


def describe_numbers(name: str, values: Values, parse_format: ParseFormat) -> Column:
    ordered = _sorted(values)
    landmarks = _landmarks(ordered)
    if np.isinf(landmarks).any():
        raise Invalid(
            f"Column {quoted(name)} is infinite in row {pc.index(pc.is_inf(values), True)}. "
            "Give `missing=inf` to read such values as missing, or replace them."
        )
    whole = all((np.floor(part) == part).all() for part in (landmarks, ordered))
    return Column(
        name=name,
        type="numeric",
        n_missing=values.null_count,
        n_distinct=_n_distinct(ordered),
        min=landmarks[0] if len(ordered) else None,
        max=landmarks[-1] if len(ordered) else None,
        examples=number_examples(landmarks.tolist()),
        whole=whole,
        spelling=parse_format,
    )


def number_examples(values: list[float]) -> list[str]:
    return [repr(value).removesuffix(".0") for value in values]


def describe_dates(name: str, stamps: Values, n_missing: int, parse_format: ParseFormat) -> Column:
    ordered = _sorted(stamps.cast(pa.int64()))
    if len(ordered) and not dates.FIRST <= ordered[0] <= ordered[-1] <= dates.LAST:
        raise Invalid(
            f"Column {quoted(name)} holds a date outside the years 1 to 9999. Mend it, or leave "
            "it missing."
        )
    whole = parse_format.utc_offset is None and not (ordered % dates.DAY).any()
    return Column(
        name=name,
        type="datetime",
        n_missing=n_missing,
        n_distinct=_n_distinct(ordered),
        examples=dates.written(pa.array(_landmarks(ordered), dates.TIMESTAMP), whole).to_pylist(),
        whole=whole,
        spelling=parse_format,
    )


def _sorted(values: Values) -> Array:
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    ordered = np.concatenate([chunk.drop_null().to_numpy() for chunk in chunks])
    ordered.sort()
    return ordered


def _n_distinct(ordered: Array) -> int:
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def _landmarks(ordered: Array) -> Array:
    return np.unique(ordered[[0, len(ordered) // 2, -1]]) if len(ordered) else ordered
