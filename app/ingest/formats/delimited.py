"""CSV and its kin.

Arrow splits a tidy file, many times faster than Python does. At the first sign of anything else,
such as a ragged or empty row or a line break in a value, the file is read record by record, which
can name the line and tell a note from a row.
"""

from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import partial

import pyarrow as pa

from app.ingest.formats.body import record_batches
from app.ingest.formats.dialect_inference import announced_delimiter, find_dialect
from app.ingest.formats.layout import HEAD_RECORDS, find_layout
from app.ingest.formats.lines import LONGEST_LINE, lines_of
from app.ingest.formats.plain import gather_cells
from app.ingest.formats.source import Source, size_of
from app.ingest.formats.tidy import Untidy, tidy_batches
from app.ingest.formats.trimming import without_empty_margin
from app.ingest.reading import Reading

SMALL_FILE = 1 << 14
"""Below this size, setting Arrow up takes longer than it saves."""


def read_delimited(source: Source, reading: Reading) -> pa.Table:
    skip = reading.options.skip_rows or 0
    lines = _first_lines(lines_of(source, skip))
    dialect = find_dialect(lines, reading)
    reading.read_as.delimiter = dialect.delimiter
    reading.quotes_text = dialect.bare_na
    if lines and announced_delimiter(lines[0]):
        lines, skip = lines[1:], skip + 1
    layout = find_layout(dialect.split(lines, skip + 1, check=False), reading)

    def by_records(_plain: Set[str]) -> Iterator[pa.RecordBatch]:
        top = reading.read_as.skip_rows or 0
        records = dialect.split(lines_of(source, top), top + 1)
        return record_batches((r for r in records if r.line > layout.lines_above), layout, reading)

    table = None
    suits_arrow = len(dialect.delimiter.encode()) == 1 and layout.n_named > 1
    if suits_arrow and size_of(source) >= SMALL_FILE:
        by_arrow = partial(tidy_batches, source, dialect, layout, reading)
        with suppress(Untidy):
            table = gather_cells(by_arrow, layout, reading)
    if table is None:
        table = gather_cells(by_records, layout, reading)
    return without_empty_margin(table, layout, reading)


def _first_lines(lines: Iterable[str]) -> list[str]:
    first: list[str] = []
    n_characters = n_filled = 0
    for line in lines:
        first.append(line)
        n_characters += len(line)
        n_filled += not line.isspace()
        if n_filled == HEAD_RECORDS or n_characters > LONGEST_LINE // 4:
            break
    return first
