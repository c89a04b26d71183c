"""Slices of a table as one Parquet file, though a column's type may show only in a late slice."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from io import RawIOBase
from pathlib import Path
from typing import IO, Protocol

import pyarrow as pa
import pyarrow.parquet as pq

from app.writers.json import Appendable
from app.writers.spreadsheet import Column

GROUP_BYTES = 8 << 20


class Spill(Appendable, Protocol):
    def read_span(self, span: range) -> bytes: ...


class SpillFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def append(self, data: bytes) -> range:
        start = self._file.seek(0, os.SEEK_END)
        return range(start, start + self._file.write(data))

    def read_span(self, span: range) -> bytes:
        self._file.seek(span.start)
        return self._file.read(len(span))


def as_table(columns: Mapping[str, Column]) -> pa.Table:
    return pa.table({name: _as_array(cells) for name, cells in columns.items()})


class Slices:
    """Slices of a table, which wait in `spill` until every column's type is known."""

    def __init__(self, slices: Iterable[pa.Table], spill: Spill) -> None:
        self._spill, self._spans = spill, list[range]()
        kinds = dict[str, set[pa.DataType]]()
        for table in slices:
            for field in table.schema:
                kinds.setdefault(field.name, set()).add(field.type)
            with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as stream:
                stream.write_table(table)
            self._spans.append(spill.append(sink.getvalue().to_pybytes()))
        self.schema = pa.schema({name: _common_type(seen) for name, seen in kinds.items()})

    def runs(self, n_bytes: int, spans: list[range] | None = None) -> Iterator[list[range]]:
        """The slices, or those among `spans`, in runs of about this size."""
        run, size = [], 0
        for span in spans or self._spans:
            run.append(span)
            if (size := size + len(span)) >= n_bytes:
                yield run
                run, size = [], 0
        if run:
            yield run

    def write(self, destination: Path | RawIOBase, spans: list[range] | None = None) -> None:
        """A Parquet file of all the slices, or of one of their `runs`."""
        texts = [field.name for field in self.schema if field.type == pa.string()]
        options = {"compression": "none", "use_dictionary": texts, "write_statistics": False}
        with pq.ParquetWriter(destination, self.schema, **options) as writer:
            for run in self.runs(GROUP_BYTES, spans):
                writer.write_table(pa.concat_tables(map(self._read, run)))

    def _read(self, span: range) -> pa.Table:
        table = pa.ipc.open_stream(self._spill.read_span(span)).read_all()
        return table.cast(self.schema, safe=False)


def write_parquet(slices: Iterable[pa.Table], destination: Path | RawIOBase, spill: Spill) -> None:
    Slices(slices, spill).write(destination)


def _as_array(cells: Column) -> pa.Array:
    """NaN is missing. Cells of mixed types become text."""
    if isinstance(cells, pa.Array):
        return cells
    try:
        array = pa.array(cells, from_pandas=True)
        if not pa.types.is_nested(array.type):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    texts = [c if c is None or isinstance(c, str) else json.dumps(c) for c in cells]
    return pa.array(texts, pa.string())


def _common_type(kinds: set[pa.DataType]) -> pa.DataType:
    kinds = kinds - {pa.null()}
    if len(kinds) == 1:
        return kinds.pop()
    return pa.float64() if kinds <= {pa.int64(), pa.float64()} else pa.string()
