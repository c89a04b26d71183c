"""A stored table: Parquet parts, one after another, of which only what is asked for is read."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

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
        self.schema: pa.Schema = self._reader().schema_arrow

    def read(self, group: int, names: Sequence[str]) -> pa.Table:
        places = [self.schema.get_field_index(name) for name in names]
        return self._reader().read_row_group(group, places, use_threads=False)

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
        self.schema: pa.Schema = opened[0].schema
        """With the hidden columns."""
        self.names = dict.fromkeys(n for n in self.schema.names if not n.startswith(HIDDEN))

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
        return max(int(3 * g.total_byte_size + 8 * g.num_rows * g.num_columns) for g in groups)

    def _read_group(self, group: int, columns: Sequence[str] | None) -> pa.Table:
        part, number = self._groups[group]
        return part.read(number, self.schema.names if columns is None else columns)

    def _joined(self, pieces: list[pa.Table], columns: Sequence[str] | None) -> pa.Table:
        if pieces:
            return pa.concat_tables(pieces)
        return self.schema.empty_table().select(self.schema.names if columns is None else columns)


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
