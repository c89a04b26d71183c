"""A stored table's rows as people and files see them, in pieces of a bounded size."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.budget import claim
from app.ingest import dates
from app.ingest.stored_table import HIDDEN, StoredTable
from app.ingest.text import Values

_LISTED_AT_ONCE = 1024
_LISTED_BYTES = 4 << 20
_PART_BYTES = 16 << 20
_BYTES_PER_CELL = 32


def as_written(group: pa.Table, labels: bool = False) -> pa.Table:
    """Stored rows without hidden columns. Times with offsets are text, and on request labels."""
    names = set(group.column_names)
    columns = {name: group[name] for name in group.column_names if not name.startswith(HIDDEN)}
    for name, values in columns.items():
        if HIDDEN + name in names and (labels or pa.types.is_temporal(values.type)):
            columns[name] = group[HIDDEN + name]
    return pa.table(columns)


def as_cells(values: Values) -> Values:
    """A stored column in the types that `convert` takes."""
    if pa.types.is_dictionary(values.type):
        return values.cast(pa.string())
    return values.cast(dates.TIMESTAMP) if pa.types.is_date(values.type) else values


def read_rows(table: StoredTable, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Rows by position, in the order given, ready for JSON. Those past the end are left out."""
    found = table.take(np.array([row for row in rows if 0 <= row < len(table)], np.int64))
    # In batches, since listing holds the interpreter's lock.
    batches = _for_json(found).to_batches(_LISTED_AT_ONCE)
    return [row for batch in batches for row in batch.to_pylist()]


def stream_rows(table: StoredTable, rows: range) -> Iterator[list[dict[str, Any]]]:
    """Consecutive rows, ready for JSON, a few megabytes at a time."""
    claim(_LISTED_BYTES + table.group_memory())
    for cells in table.groups(rows):
        height = min(_LISTED_BYTES // (4 * _widest_row(cells)) + 1, _LISTED_AT_ONCE)
        for batch in cells.to_batches(height):
            yield _for_json(pa.table(batch)).to_pylist()


def read_groups(table: StoredTable, rows: range | None = None) -> Iterator[pa.Table]:
    """The rows, with the hidden columns, in parts that are small even when spelled out."""
    claim(3 * _PART_BYTES + table.group_memory())
    for cells in table.groups(rows):
        yield from map(pa.table, cells.to_batches(_PART_BYTES // _widest_row(cells) + 1))


def _widest_row(cells: pa.Table) -> int:
    """The most bytes that one row of a group may take when it is spelled out."""
    n_bytes = _BYTES_PER_CELL * cells.num_columns
    for column in cells.columns:
        if pa.types.is_dictionary(column.type):
            longest = (pc.max(pc.binary_length(chunk.dictionary)) for chunk in column.chunks)
            n_bytes += max((length.as_py() or 0 for length in longest), default=0)
    return int(n_bytes)


def _for_json(group: pa.Table) -> pa.Table:
    """A time that had an offset is shown in UTC."""
    shown, columns = as_written(group), {}
    for name, values in zip(shown.column_names, shown.columns, strict=True):
        is_zoned = values.type != group[name].type
        columns[name] = dates_as_text(
            dates.parse(as_cells(values), dates.ISO) if is_zoned else values
        )
    return pa.table(columns)


def dates_as_text(values: Values) -> Values:
    if pa.types.is_temporal(values.type):
        return dates.written(values.cast(dates.TIMESTAMP), pa.types.is_date(values.type))
    return values
