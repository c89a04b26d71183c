"""Turning the columns that plainly hold numbers into floats while a file is still being split.

It spares keeping their text, which is most of the time and memory of a typical upload. It is a
bet: if a later batch shows that a column's text is needed, the file is read once more.
"""

from collections.abc import Callable, Iterable, Iterator, Set
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from app.ingest.numbers import numbers_among, parse_plain
from app.ingest.reading import Reading
from app.ingest.text import holds, is_text, trimmed

Batches: TypeAlias = Callable[[Set[str]], Iterable[pa.RecordBatch]]
"""Reads the file from its start, as text. The columns in the set may come as floats instead."""


def gather_cells(batches: Batches, names: list[str], reading: Reading) -> pa.Table:
    plain = _candidates(names, reading)
    table = _gather(batches, plain, reading)
    # Beside 1,5 a number such as 1.234 is no longer plain, unless the format has typed numbers.
    if plain and reading.read_as.format == "csv" and _has_commas_in_numbers(table, reading):
        return reading.gather(batches(set()))
    return table


def _candidates(names: list[str], reading: Reading) -> set[str]:
    options, read_as = reading.options, reading.read_as
    if read_as.format == "csv" and (options.decimal == "," or read_as.delimiter == ";"):
        return set()
    if options.has_digit_dates:
        return set()
    if reading.expected:
        return set(names) & reading.expected.columns - reading.expected.as_text
    return {name for name in names if options.declared_types.get(name, "numeric") == "numeric"}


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
