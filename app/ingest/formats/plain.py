"""Turning the columns that plainly hold numbers into floats while a file is still being split.

It spares keeping their text, which is most of the time and memory of a typical upload. It is a
bet: if a later batch shows that a column's text is needed, the file is read once more.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from itertools import zip_longest
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from app.ingest.formats.layout import Layout
from app.ingest.numbers import numbers_among, parse_plain
from app.ingest.reading import Reading
from app.ingest.text import holds, is_text, trimmed

_FEW_LABELS = 40

Batches: TypeAlias = Callable[[Set[str]], Iterable[pa.RecordBatch]]
"""Reads the file from its start, as text. The columns in the set may come as floats instead."""


def gather_cells(batches: Batches, layout: Layout, reading: Reading) -> pa.Table:
    plain = _candidates(layout, reading)
    table = _gather(batches, plain, reading)
    # Beside 1,5 a number such as 1.234 is no longer plain.
    if plain and _has_commas_in_numbers(table, reading):
        return reading.gather(batches(set()))
    return table


def _candidates(layout: Layout, reading: Reading) -> set[str]:
    options, names = reading.options, layout.names
    if options.decimal == "," or reading.read_as.delimiter == ";" or options.has_digit_dates:
        return set()
    if reading.expected:
        return set(names) & reading.expected.columns - reading.expected.as_text
    numeric = {name for name in names if options.declared_types.get(name, "numeric") == "numeric"}
    first_cells = zip(names, zip_longest(*layout.first_rows, fillvalue=""), strict=False)
    return numeric - {name for name, cells in first_cells if _may_be_labels(cells)}


def _may_be_labels(cells: Sequence[str]) -> bool:
    """Fractions that repeat may be classes, and as such 1.1 and 1.10 differ by their text."""
    distinct = set(cells)
    return len(distinct) <= _FEW_LABELS and any("." in cell for cell in distinct)


def _gather(batches: Batches, plain: set[str], reading: Reading) -> pa.Table:
    lost: set[str] = set()
    table = reading.gather(_converted(batches(plain), plain, lost))
    return reading.gather(_converted(batches(plain), plain, set())) if lost else table


def _converted(
    batches: Iterable[pa.RecordBatch], plain: set[str], lost: set[str]
) -> Iterator[pa.RecordBatch]:
    """Columns that are not plain leave `plain`, and join `lost` if some of their text is gone."""
    for number, batch in enumerate(batches):
        columns = []
        for name, cells in zip(batch.schema.names, batch.columns, strict=True):
            if name in plain and is_text(cells):
                floats = parse_plain(cells)
                if floats is not None and (number or floats.null_count < len(cells)):
                    cells = floats
                else:
                    plain.remove(name)
                    lost.update([name] if number else [])
            elif name not in plain and not is_text(cells):
                lost.add(name)
            columns.append(cells)
        if not lost:
            yield pa.record_batch(columns, batch.schema.names)


def _has_commas_in_numbers(table: pa.Table, reading: Reading) -> bool:
    if reading.options.decimal:
        return False
    for column in filter(is_text, table.columns):
        if holds(column, ","):
            with_commas = column.filter(pc.match_substring(column, ","))
            if len(numbers_among(trimmed(with_commas))):
                return True
        reading.release_pages()
    return False
