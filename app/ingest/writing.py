"""Writing a table as Parquet: text, floats, integers, dates and times, with null for missing.

Where typed values lose something, the text is kept beside them in a hidden column: the offsets of
times, and numbers such as 1.1 and 1.10, which are one amount but two classes.
"""

from io import RawIOBase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.ingest import convert, dates
from app.ingest.ahead import map_ahead
from app.ingest.profile import Column, Profile
from app.ingest.reading import Reading
from app.ingest.sketch import Sketch
from app.ingest.stored_table import HIDDEN
from app.ingest.text import Values

GROUP_CELLS = 1 << 21
"""A row group is what is converted at a time, and what is decoded to show one row."""


class Written(NamedTuple):
    profile: Profile
    sketch: Sketch
    """Empty unless it is worth storing."""


def write_table(
    cells: pa.Table, columns: list[Column], destination: Path | RawIOBase, reading: Reading
) -> Written:
    types = [_stored_type(column, cells[column.name]) for column in columns]
    lossy = [column for column in columns if column.keeps_text]
    hidden = [(HIDDEN + column.name, pa.string()) for column in lossy]
    schema = pa.schema([*zip(cells.column_names, types, strict=True), *hidden])
    texts = {column.name for column in columns if column.holds_strings} | dict(hidden).keys()
    integers = {field.name for field in schema if field.type == pa.int64()}
    repetitive = {column.name for column in columns if 8 * column.n_distinct < len(cells)}
    height = max(GROUP_CELLS // len(columns), 1024)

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
    sketch = Sketch(len(cells), len(columns))
    in_flight = 8 * len(columns) * min(len(cells), (reading.threads + 2) * height)
    reading.claim_beside_table(in_flight + sketch.memory * sketch.is_worth_storing)
    with writer:
        for group in map_ahead(typed_group, range(0, len(cells), height), reading.threads):
            writer.write_table(group)
            if sketch.is_worth_storing:
                sketch.add(group)
            reading.release_pages()
    warnings, read_as = reading.warnings, reading.read_as
    profile = Profile(n_rows=len(cells), columns=columns, warnings=warnings, read_as=read_as)
    return Written(profile, sketch)


def _stored_type(column: Column, cells: Values) -> pa.DataType:
    if column.holds_strings:
        return pa.dictionary(pa.int32(), pa.string())
    if column.type == "datetime":
        return pa.date32() if column.whole else dates.TIMESTAMP
    if column.has_long_numbers:
        return convert.to_exact_numbers(cells, column.spelling).type
    if column.whole:
        return pa.int64()
    return pa.float32() if _are_singles(cells[:64]) and _are_singles(cells) else pa.float64()


def _are_singles(cells: Values) -> bool:
    """Such floats are stored in half the room, and a `StoredTable` gives them back as they came."""
    if not pa.types.is_float64(cells.type):
        return False
    chunks = map(np.asarray, cells.chunks)
    with np.errstate(over="ignore"):
        return all(((x.astype(np.float32) == x) | np.isnan(x)).all() for x in chunks)


def _typed(cells: Values, column: Column, kind: pa.DataType) -> Values:
    if column.holds_strings:
        return convert.to_levels(cells, column.spelling)
    if column.type == "datetime":
        return convert.to_timestamps(cells, column.spelling).cast(kind, safe=False)
    return convert.to_exact_numbers(cells, column.spelling).cast(kind, safe=False)


def _text(cells: Values, column: Column) -> Values:
    write = convert.to_labels if column.type == "numeric" else convert.to_zoned_text
    return write(cells, column.spelling)
