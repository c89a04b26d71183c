"""A stored table as a file to download."""

from collections.abc import Iterable
from io import RawIOBase
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.ingest import StoredTable
from app.ingest.stored import as_written, dates_as_text, read_groups
from app.ingest.text import Values
from app.writers.spreadsheet import Column, csv_header, csv_lines


def dataset_as_csv(table: StoredTable, file: RawIOBase) -> None:
    for group in read_groups(table):
        shown = as_written(group, labels=True)
        if not file.tell():
            file.write(csv_header(shown.column_names))
        # A lone column's gap is written as "", since a blank line would be no row.
        gap = "" if shown.num_columns == 1 else None
        cells = (_cells(values, gap) for values in shown.columns)
        file.writelines(csv_lines(dict(zip(shown.column_names, cells, strict=True))))


def dataset_as_parquet(table: StoredTable, file: RawIOBase) -> None:
    groups: Iterable[pa.Table] = map(as_written, read_groups(table))
    first = next(iter(groups))
    with pq.ParquetWriter(file, first.schema, store_schema=False) as writer:
        for group in chain([first], groups):
            writer.write_table(group)


def _cells(values: Values, gap: str | None) -> Column:
    if pa.types.is_floating(values.type) and gap is None:
        return np.asarray(values)
    return [gap if cell is None else cell for cell in dates_as_text(values).to_pylist()]
