"""A stored table as a file to download."""

from abc import ABC, abstractmethod
from io import BytesIO, RawIOBase
from itertools import pairwise, starmap

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.ingest import StoredTable
from app.ingest.stored import as_written, dates_as_text, read_groups
from app.ingest.text import Values
from app.writers.spreadsheet import Column, csv_header, csv_lines

STRETCH_GROUPS = 8


class Download(ABC):
    """Written a stretch of rows at a time, between which it holds no cells."""

    def __init__(self, table: StoredTable) -> None:
        self._table = table
        edges = [*table.edges[:-1:STRETCH_GROUPS].tolist(), len(table)]
        self.stretches = list(starmap(range, pairwise(edges)))

    @abstractmethod
    def write(self, rows: range, file: RawIOBase) -> None:
        """The file's next bytes. Each of `stretches` is to be written once, in order."""


class CsvDownload(Download):
    def write(self, rows: range, file: RawIOBase) -> None:
        if not rows.start:
            file.write(csv_header(self._table.names))
        # A lone column's gap is written as "", since a blank line would be no row.
        gap = "" if len(self._table.names) == 1 else None
        for group in read_groups(self._table, rows):
            cells = (_cells(values, gap) for values in as_written(group, labels=True).columns)
            file.writelines(csv_lines(dict(zip(self._table.names, cells, strict=True))))


class ParquetDownload(Download):
    def __init__(self, table: StoredTable) -> None:
        super().__init__(table)
        self._written = BytesIO()
        schema = as_written(table.schema.empty_table()).schema
        self._writer = pq.ParquetWriter(self._written, schema, store_schema=False)

    def write(self, rows: range, file: RawIOBase) -> None:
        for group in read_groups(self._table, rows):
            self._writer.write_table(as_written(group))
            self._hand_over(file)
        if rows.stop == len(self._table):
            self._writer.close()
            self._hand_over(file)

    def _hand_over(self, file: RawIOBase) -> None:
        """The writer counts its own offsets, so its buffer may be emptied."""
        file.write(self._written.getvalue())
        self._written.seek(0)
        self._written.truncate()


def _cells(values: Values, gap: str | None) -> Column:
    if pa.types.is_floating(values.type) and gap is None:
        return np.asarray(values)
    return [gap if cell is None else cell for cell in dates_as_text(values).to_pylist()]
