"""Turning the columns that plainly hold numbers into floats while a file is still being split.

It spares keeping their text, which is most of the time and memory of a typical upload. It is a
bet: if a later batch shows that a column's text is needed, the file is read once more.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from app.ingest.numbers import numbers_among, parse_plain
from app.ingest.reading import Reading
from app.ingest.text import is_text

Batches: TypeAlias = Callable[[], Iterable[pa.RecordBatch]]


def gather_cells(batches: Batches, names: list[str], reading: Reading) -> pa.Table:
    plain = _candidates(names, reading)
    table = _gather(batches, plain, reading)
    # Beside 1,5 a number such as 1.234 is no longer plain, unless the format has typed numbers.
    if plain and reading.read_as.format == "csv" and _has_commas_in_numbers(table, reading):
        return reading.gather(batches())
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
    table = reading.gather(_converted(batches(), plain, lost))
    return reading.gather(_converted(batches(), plain, set())) if lost else table


def _converted(
    batches: Iterable[pa.RecordBatch], plain: set[str], lost: set[str]
) -> Iterator[pa.RecordBatch]:
    """Columns that are not plain leave `plain`, and join `lost` if some of their text is gone."""
    for number, batch in enumerate(batches):
        columns = []
        for name, text in zip(batch.schema.names, batch.columns, strict=True):
            floats = parse_plain(text) if name in plain else None
            if name in plain and (
                floats is None or (not number and floats.null_count == len(text))
            ):
                plain.remove(name)
                lost.update([name] if number else [])
            columns.append(floats if name in plain else text)
        if not lost:
            yield pa.record_batch(columns, batch.schema.names)


def _has_commas_in_numbers(table: pa.Table, reading: Reading) -> bool:
    if reading.options.decimal:
        return False
    for column in filter(is_text, table.columns):
        with_commas = column.filter(pc.match_substring(column, ","))
        found = len(numbers_among(pc.utf8_trim_whitespace(with_commas)))
        reading.release_pages()
        if found:
            return True
    return False
