"""CSV and its kin.

Arrow splits a tidy file, many times faster than Python does. At the first sign of anything else,
such as a ragged or empty row or a line break in a value, the file is read record by record, which
can name the line and tell a note from a row.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from app.ingest.ahead import ahead
from app.ingest.formats.body import may_be_note, text_batches
from app.ingest.formats.layout import HEAD_RECORDS, Layout, find_layout
from app.ingest.formats.lines import (
    LONGEST_LINE,
    Dialect,
    announced_delimiter,
    find_dialect,
    lines_of,
)
from app.ingest.formats.plain import gather_cells
from app.ingest.formats.source import Source, open_bytes, open_native, pieces, size_of
from app.ingest.formats.trimming import without_empty_margin
from app.ingest.reading import Reading
from app.ingest.text import trimmed

SMALL_FILE = 1 << 14
"""Below this size, setting Arrow up takes longer than it saves."""


class _Untidy(Exception):
    pass


def read_delimited(source: Source, reading: Reading) -> pa.Table:
    skip = reading.options.skip_rows or 0
    lines = _first_lines(lines_of(source, skip))
    dialect = find_dialect(lines, reading.options)
    reading.read_as.delimiter = dialect.delimiter
    if lines and announced_delimiter(lines[0]):
        lines, skip = lines[1:], skip + 1
    layout = find_layout(dialect.split(lines, skip + 1, check=False), reading)

    def by_records() -> Iterator[pa.RecordBatch]:
        top = reading.read_as.skip_rows or 0
        records = dialect.split(lines_of(source, top), top + 1)
        return text_batches((r for r in records if r.line > layout.lines_above), layout, reading)

    try:
        if (
            size_of(source) < SMALL_FILE
            or len(dialect.delimiter.encode()) > 1
            or layout.n_named < 2
        ):
            raise _Untidy
        table = gather_cells(lambda: _by_arrow(source, dialect, layout), layout.names, reading)
    except (_Untidy, pa.ArrowInvalid):
        table = gather_cells(by_records, layout.names, reading)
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


def _by_arrow(source: Source, dialect: Dialect, layout: Layout) -> Iterator[pa.RecordBatch]:
    has_quotes, last = _has_quotes(source), None
    block_size = min(max(1 << 20, len(layout.names) << 15), 1 << 25)
    with open_native(source) as file:
        reader = csv.open_csv(
            file,
            csv.ReadOptions(
                column_names=layout.names,
                skip_rows=layout.lines_above,
                block_size=block_size,
                use_threads=False,
            ),
            csv.ParseOptions(delimiter=dialect.delimiter, newlines_in_values=has_quotes),
            csv.ConvertOptions(
                column_types=dict.fromkeys(layout.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        with closing(ahead(reader)) as batches:
            for batch in batches:
                if _has_empty_row(batch) or (has_quotes and _has_odd_quotes(batch)):
                    raise _Untidy
                last = batch if len(batch) else None
                yield batch
    if last is None or may_be_note([column[-1].as_py() or "" for column in last.columns]):
        raise _Untidy


def _has_quotes(source: Source) -> bool:
    with open_bytes(source) as file:
        return any(b'"' in piece for piece in pieces(file))


def _has_empty_row(batch: pa.RecordBatch) -> bool:
    empty = True
    for column in batch.columns:
        empty = pc.and_(empty, pc.equal(trimmed(column), "").fill_null(True))
        if not pc.any(empty).as_py():
            return False
    return True


def _has_odd_quotes(batch: pa.RecordBatch) -> bool:
    """Whether a value holds a line break, or a quote after a space, which Arrow keeps as text."""
    contents = (column.buffers()[2].to_pybytes() for column in batch.columns)
    suspects = (
        column
        for column, content in zip(batch.columns, contents, strict=True)
        if b"\n" in content or b"\r" in content or b' "' in content
    )
    return any(pc.any(pc.match_substring_regex(one, '[\r\n]|^ +"')).as_py() for one in suspects)
