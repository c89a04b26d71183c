"""A stored table: Parquet parts, one after another, of which only what is asked for is read."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.ingest import dates, numbers
from app.ingest.ahead import map_ahead
from app.ingest.text import Values
from core.arrays import Ints

HIDDEN = " "
"""Starts the name of a hidden column. A user's names are trimmed, so none can clash."""

Opener = Callable[[], Any]
"""Gives a new seekable file of one part. It must pickle."""


class _Part:
    def __init__(self, open_file: Opener) -> None:
        self._open_file = open_file
        self.metadata: pq.FileMetaData = pq.read_metadata(open_file())
        self._schema = self._reader().schema_arrow
        self.types = dict(zip(self._schema.names, self._schema.types, strict=True))

    def read(self, group: int, fields: list[pa.Field]) -> pa.Table:
        """In the table's types, which may be wider than this part's."""
        sources = [f.name if f.name in self.types else f.name.removeprefix(HIDDEN) for f in fields]
        places = list(map(self._schema.get_field_index, dict.fromkeys(sources)))
        cells = self._reader().read_row_group(group, places, use_threads=False)
        if cells.schema.equals(schema := pa.schema(fields)):
            return cells
        columns = [
            cells[name].cast(field.type, safe=False) if name == field.name else _text(cells[name])
            for name, field in zip(sources, fields, strict=True)
        ]
        return pa.table(columns, schema=schema)

    def _reader(self) -> pq.ParquetReader:
        """A reader serves one thread."""
        reader, every = pq.ParquetReader(), range(self.metadata.num_columns)
        reader.open(self._open_file(), metadata=self.metadata, read_dictionary=every)
        return reader


class _Group(NamedTuple):
    part: _Part
    number: int


class StoredTable:
    """It holds no cells, is safe to share among threads, and pickles as a reference.

    A row group is the least that is decoded, so stretches that end on `edges` cost the least. Ask
    for all the columns that you need at once, since neighbours are fetched together. Text comes as
    dictionaries, one for each row group, because it may be huge when spelled out.
    """

    def __init__(self, parts: Sequence[Opener]) -> None:
        opened = [_Part(part) for part in parts]
        self._groups = [_Group(p, n) for p in opened for n in range(p.metadata.num_row_groups)]
        heights = [part.metadata.row_group(n).num_rows for part, n in self._groups]
        self.edges: Ints = np.cumsum([0, *heights])
        """The first row of each row group, and then the number of rows."""
        self.names = dict.fromkeys(name for name in opened[0].types if not name.startswith(HIDDEN))
        """The first part's columns. Later parts have them all, and may have others."""
        types = {
            name: {part.types[name] for part in opened if name in part.types}
            for name in [*self.names, *(HIDDEN + name for name in self.names)]
        }
        self.schema = pa.schema({name: _widest(found) for name, found in types.items() if found})
        """With the hidden columns."""

    @classmethod
    def of(cls, *parts: bytes) -> Self:
        return cls([partial(pa.BufferReader, part) for part in parts])

    def __len__(self) -> int:
        return int(self.edges[-1])

    def __getitem__(self, name: str) -> Values:
        return self.read(columns=[name])[0]

    def label_column(self, name: str) -> str:
        """Where a column's classes are: its numbers as text, if some differ only in spelling."""
        return HIDDEN + name if self.schema.get_field_index(HIDDEN + name) >= 0 else name

    def read(
        self, rows: range | None = None, columns: Sequence[str] | None = None, threads: int = 1
    ) -> pa.Table:
        """Consecutive rows. By default all rows, and all columns, the hidden ones too."""
        return self._joined(list(self.groups(rows, columns, threads)), columns)

    def groups(
        self, rows: range | None = None, columns: Sequence[str] | None = None, threads: int = 1
    ) -> Iterator[pa.Table]:
        """What `read` gives, a row group at a time. With several threads, a few are read ahead."""
        rows = range(len(self)) if rows is None else rows

        def piece(group: int) -> pa.Table:
            start = int(self.edges[group])
            return self._read_group(group, columns)[max(rows.start - start, 0) : rows.stop - start]

        overlaps = (self.edges[1:] > rows.start) & (self.edges[:-1] < rows.stop) & bool(rows)
        return _map(piece, np.flatnonzero(overlaps).tolist(), threads)

    def take(self, rows: Ints, columns: Sequence[str] | None = None, threads: int = 1) -> pa.Table:
        """Rows by position, in the order given."""
        order = np.argsort(rows, kind="stable")
        cuts = np.searchsorted(rows[order], self.edges)

        def piece(group: int) -> pa.Table:
            own = rows[order[cuts[group] : cuts[group + 1]]] - self.edges[group]
            return _with_own_levels(self._read_group(group, columns).take(own))

        pieces = list(_map(piece, np.flatnonzero(np.diff(cuts)).tolist(), threads))
        return self._joined(pieces, columns).take(np.argsort(order))

    def group_memory(self) -> int:
        """What decoding the largest row group takes."""
        groups = (part.metadata.row_group(number) for part, number in self._groups)
        return max(int(3 * g.total_byte_size + 12 * g.num_rows * g.num_columns) for g in groups)

    def _read_group(self, group: int, columns: Sequence[str] | None) -> pa.Table:
        part, number = self._groups[group]
        return part.read(number, self._fields(columns))

    def _fields(self, columns: Sequence[str] | None) -> list[pa.Field]:
        return list(self.schema if columns is None else map(self.schema.field, columns))

    def _joined(self, pieces: list[pa.Table], columns: Sequence[str] | None) -> pa.Table:
        return pa.concat_tables(pieces or [pa.schema(self._fields(columns)).empty_table()])


def _widest(types: set[pa.DataType]) -> pa.DataType:
    """Parts may differ as whole numbers from floats, and as days from times."""
    if pa.float32() in types:
        return pa.float64()
    return max(types, key=(pa.float64(), dates.TIMESTAMP).__contains__)


def _text(values: Values) -> Values:
    """A hidden column that only other parts needed."""
    if not pa.types.is_temporal(values.type):
        return numbers.written(values.cast(_widest({values.type}))).dictionary_encode()
    stamps = values.cast(dates.TIMESTAMP)
    return dates.written_with_offsets(stamps, stamps).dictionary_encode()


def _map(read: Callable[[int], pa.Table], groups: list[int], threads: int) -> Iterator[pa.Table]:
    return map_ahead(read, groups, threads) if min(threads, len(groups)) > 1 else map(read, groups)


def _with_own_levels(cells: pa.Table) -> pa.Table:
    """A few rows would otherwise keep all the texts of their row group alive."""
    columns = [
        values.cast(pa.string()).dictionary_encode()
        if pa.types.is_dictionary(values.type)
        and sum(len(chunk.dictionary) for chunk in values.chunks) > len(values)
        else values
        for values in cells.columns
    ]
    return pa.table(columns, cells.column_names)
