"""A typed table as Parquet: text, floats, integers, dates and timestamps, with null for missing.

Where typed values lose something, the text is kept beside them in a hidden column: the offsets of
times, and numbers such as 1.1 and 1.10, which are one amount but two classes.
"""

import threading
from collections.abc import Iterator, Sequence
from io import RawIOBase
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.budget import claim
from app.ingest import convert, dates
from app.ingest.ahead import map_ahead
from app.ingest.profile import Column
from app.ingest.reading import Reading
from app.ingest.text import Values

StoredTable: TypeAlias = bytes | memoryview | Path | BinaryIO

_GROUP_CELLS = 1 << 21
"""A row group is what is converted at a time, and what is decoded to show one row."""

_LISTED_AT_ONCE = 1024
_LISTED_BYTES = 4 << 20
_PART_BYTES = 16 << 20
_BYTES_PER_CELL = 32
_HIDDEN = " "
"""Starts the name of a hidden column. A user's names are trimmed, so none can clash."""


def write_table(
    cells: pa.Table, columns: list[Column], destination: Path | RawIOBase, reading: Reading
) -> None:
    types = [_stored_type(column, cells[column.name]) for column in columns]
    lossy = [column for column in columns if column.keeps_text]
    hidden = [(_HIDDEN + column.name, pa.string()) for column in lossy]
    schema = pa.schema([*zip(cells.column_names, types, strict=True), *hidden])
    texts = {column.name for column in columns if column.holds_strings} | dict(hidden).keys()
    integers = {field.name for field in schema if field.type == pa.int64()}
    repetitive = {column.name for column in columns if 8 * column.n_distinct < len(cells)}
    height = max(_GROUP_CELLS // len(columns), 1024)

    def typed_group(start: int) -> pa.Table:
        group = cells.slice(start, height)
        values = map(_typed, group.columns, columns, types)
        return pa.table([*values, *(_text(group[c.name], c) for c in lossy)], schema=schema)

    writer = pq.ParquetWriter(
        destination,
        schema,
        use_dictionary=list(texts | repetitive - integers),
        column_encoding=dict.fromkeys(integers, "DELTA_BINARY_PACKED"),
        # Floats hardly compress, and it would take longer than all the rest of the writing.
        compression={name: "lz4" if name in texts else "none" for name in schema.names},
        write_statistics=False,
        store_schema=False,
    )
    with writer:
        for group in map_ahead(typed_group, range(0, len(cells), height), reading.threads):
            writer.write_table(group)
            reading.release_pages()


def _stored_type(column: Column, cells: Values) -> pa.DataType:
    if column.holds_strings:
        return pa.dictionary(pa.int32(), pa.string())
    if column.type == "datetime":
        return pa.date32() if column.whole else dates.TIMESTAMP
    if column.has_long_numbers:
        return convert.to_exact_numbers(cells, column.spelling).type
    return pa.int64() if column.whole else pa.float64()


def _typed(cells: Values, column: Column, kind: pa.DataType) -> Values:
    if column.holds_strings:
        return convert.to_levels(cells, column.spelling)
    if column.type == "datetime":
        return convert.to_timestamps(cells, column.spelling).cast(kind, safe=False)
    return convert.to_exact_numbers(cells, column.spelling).cast(kind, safe=False)


def _text(cells: Values, column: Column) -> Values:
    write = convert.to_labels if column.type == "numeric" else convert.to_zoned_text
    return write(cells, column.spelling)


def as_written(group: pa.Table, labels: bool = False) -> pa.Table:
    """Stored rows without hidden columns. Times with offsets are text, and on request labels."""
    names = set(group.column_names)
    columns = {name: group[name] for name in group.column_names if not name.startswith(_HIDDEN)}
    for name, values in columns.items():
        if _HIDDEN + name in names and (labels or pa.types.is_temporal(values.type)):
            columns[name] = group[_HIDDEN + name]
    return pa.table(columns)


def as_cells(values: Values) -> Values:
    """A stored column in the types that `convert` takes."""
    if pa.types.is_dictionary(values.type):
        return values.cast(pa.string())
    return values.cast(dates.TIMESTAMP) if pa.types.is_date(values.type) else values


class StoredColumns:
    """A stored table's columns, read one at a time from any thread. Text comes as dictionaries."""

    def __init__(self, table: StoredTable) -> None:
        if not isinstance(table, bytes | memoryview | Path):
            table.seek(0)
            table = table.read()
        self._table = table
        with _opened(table) as file:
            self._metadata = file.metadata
            self._places = {name: place for place, name in enumerate(file.schema_arrow.names)}
        self.names = {name: None for name in self._places if not name.startswith(_HIDDEN)}.keys()
        self._local = threading.local()

    def __getitem__(self, name: str) -> Values:
        if not hasattr(self._local, "file"):
            self._local.file = _opened(
                self._table, metadata=self._metadata, read_dictionary=list(self._places.values())
            )
        return self._local.file.reader.read_column(self._places[name])

    def labels(self, name: str) -> Values:
        """A column as classes: its numbers as text, if some differ only in how they are written."""
        return self[_HIDDEN + name if _HIDDEN + name in self._places else name]


def _opened(table: StoredTable, **options: object) -> pq.ParquetFile:
    source = pa.BufferReader(table) if isinstance(table, bytes | memoryview) else table
    return pq.ParquetFile(source, pre_buffer=False, **options)


def read_rows(table: StoredTable, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Rows by position, in the order given, ready for JSON. Those past the end are left out."""
    with _opened(table) as file:
        heights = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        starts = np.cumsum([0, *heights])
        n_rows = int(starts[-1])
        wanted = np.array([row for row in rows if 0 <= row < n_rows], np.int64)
        if not len(wanted):
            return []
        groups = np.searchsorted(starts, wanted, side="right") - 1
        parts = [
            file.read_row_group(group, use_threads=False).take(
                wanted[groups == group] - starts[group]
            )
            for group in np.unique(groups).tolist()
        ]
    found = pa.concat_tables(parts).take(np.argsort(np.argsort(groups, kind="stable")))
    shown = _for_json(found)
    # In batches, since listing holds the interpreter's lock.
    return [row for batch in shown.to_batches(_LISTED_AT_ONCE) for row in batch.to_pylist()]


def stream_rows(table: StoredTable, rows: range) -> Iterator[list[dict[str, Any]]]:
    """Consecutive rows, ready for JSON, a few megabytes at a time."""
    with open_by_groups(table) as file:
        claim(_LISTED_BYTES + group_memory(file))
        stop = 0
        for group in range(file.num_row_groups):
            start, stop = stop, stop + file.metadata.row_group(group).num_rows
            if wanted := range(max(start, rows.start) - start, min(stop, rows.stop) - start):
                cells = file.read_row_group(group, use_threads=False)[wanted.start : wanted.stop]
                height = min(_LISTED_BYTES // (4 * widest_row(cells)) + 1, _LISTED_AT_ONCE)
                for batch in cells.to_batches(height):
                    yield _for_json(pa.table(batch)).to_pylist()


def read_groups(table: StoredTable) -> Iterator[pa.Table]:
    """All the rows, with the hidden columns, in parts that are small even when spelled out."""
    with open_by_groups(table) as file:
        claim(2 * _PART_BYTES + group_memory(file))
        for group in range(file.num_row_groups):
            cells = file.read_row_group(group, use_threads=False)
            yield from map(pa.table, cells.to_batches(_PART_BYTES // widest_row(cells) + 1))


def open_by_groups(table: StoredTable) -> pq.ParquetFile:
    """Text comes as dictionaries, since a row group of it may be huge when spelled out."""
    with _opened(table) as file:
        metadata = file.metadata
    return _opened(table, metadata=metadata, read_dictionary=range(metadata.num_columns))


def group_memory(file: pq.ParquetFile) -> int:
    """What decoding the largest row group takes."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return max(int(3 * g.total_byte_size + 8 * g.num_rows * g.num_columns) for g in groups)


def widest_row(cells: pa.Table) -> int:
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
