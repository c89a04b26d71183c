"""The quick way to split a tidy CSV: stretches of whole lines, each parsed by Arrow on a thread."""

import io
import re
from collections.abc import Iterator, Set
from contextlib import closing
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from app.budget import claim
from app.ingest.ahead import map_ahead
from app.ingest.formats.body import may_be_note
from app.ingest.formats.layout import Layout
from app.ingest.formats.lines import Dialect
from app.ingest.formats.source import Source, open_bytes, size_of
from app.ingest.numbers import are_exact
from app.ingest.reading import Reading
from app.ingest.text import GAPS, holds, is_text, trimmed

_FIRST_ROWS = 8
_LONGEST_STRETCH = 1 << 25
_WIDE = 1000
_PARSER_PER_COLUMN = 6 << 10
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]*[1-9]0*")
_DIGITS = re.compile(r"-?[0-9.]+")


class Untidy(Exception):
    """The file has a ragged or empty row, a line break in a value, or a note at its end."""


@dataclass(frozen=True)
class _Stretch:
    content: bytes
    length: int
    """Up to the end of the last whole line."""
    lines_above: int
    floats: Set[str]


def tidy_batches(
    source: Source, dialect: Dialect, layout: Layout, reading: Reading, plain: Set[str]
) -> Iterator[pa.RecordBatch]:
    """Columns come as text, or as floats if they are `plain` and their first rows agree."""
    n_threads, last = reading.threads, None
    # Parsing would drop the leading zero of a code, which matters only until a column has a type.
    sign = _DIGITS if reading.expected else _FRACTION
    numeric = {
        name
        for row in layout.first_rows[:_FIRST_ROWS]
        for name, cell in zip(layout.names, row, strict=False)
        if sign.fullmatch(cell)
    }
    size = _stretch_bytes(source, layout, n_threads)
    n_threads = min(n_threads, _LONGEST_STRETCH // size)
    claim(_memory(min(size, size_of(source)), layout, n_threads))
    stretches = (
        _Stretch(content, length, 0 if number else layout.lines_above, numeric & plain)
        for number, (content, length) in enumerate(_whole_lines(source, size))
    )
    counts_blanks = reading.expected is not None and not layout.is_double_spaced
    parsed = map_ahead(
        lambda one: _parsed(one, dialect, layout.names, counts_blanks), stretches, n_threads
    )
    with closing(parsed):
        for batches in parsed:
            for last in filter(len, batches):
                yield last
    if last is None or may_be_note([_last_cell(column) for column in last.columns]):
        raise Untidy


def _stretch_bytes(source: Source, layout: Layout, n_threads: int) -> int:
    """An even share for each thread, but enough to repay setting up each column."""
    least, share = len(layout.names) << 14, size_of(source) // n_threads + (1 << 12)
    return min(max(min(share, 1 << 22), least), _LONGEST_STRETCH)


def _memory(stretch_bytes: int, layout: Layout, n_threads: int) -> int:
    """For a stretch on each thread, with the parser's copy and offsets, and one that is parsed."""
    lengths = [len(cell) + 1 for row in layout.first_rows[:_FIRST_ROWS] for cell in row]
    n_cells = stretch_bytes * len(lengths) // max(sum(lengths), 1)
    parser = stretch_bytes + 4 * n_cells + _PARSER_PER_COLUMN * len(layout.names)
    return n_threads * parser + (n_threads + 1) * (stretch_bytes + 8 * n_cells)


def _whole_lines(source: Source, size: int) -> Iterator[tuple[bytes, int]]:
    with open_bytes(source) as file:
        while len(content := file.read(size)) == size:
            length = content.rfind(b"\n") + 1 or content.rfind(b"\r") + 1
            if not length:
                raise Untidy
            file.seek(length - size, io.SEEK_CUR)
            yield content, length
        if content:
            yield content, len(content)


def _parsed(
    stretch: _Stretch, dialect: Dialect, names: list[str], counts_blanks: bool
) -> list[pa.RecordBatch]:
    has_quotes = dialect.quote.encode() in stretch.content
    # Arrow builds a table of the gaps for each column. One that it does not know makes it text.
    gaps = ["NA", ""] if dialect.bare_na or len(names) > _WIDE else list(GAPS)

    def read(floats: Set[str]) -> pa.Table | None:
        types = {name: pa.float64() if name in floats else pa.string() for name in names}
        try:
            table = csv.read_csv(
                pa.BufferReader(memoryview(stretch.content)[: stretch.length]),
                csv.ReadOptions(
                    column_names=names,
                    skip_rows=stretch.lines_above,
                    block_size=stretch.length,
                    use_threads=False,
                ),
                csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=dialect.quote,
                    newlines_in_values=has_quotes,
                    ignore_empty_lines=not counts_blanks,
                ),
                csv.ConvertOptions(
                    column_types=types,
                    null_values=gaps,
                    strings_can_be_null=dialect.bare_na,
                    quoted_strings_can_be_null=not dialect.bare_na,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table if all(are_exact(table[name]) for name in floats) else None

    table = read(stretch.floats)
    if table is None and stretch.floats:
        table = read(set())
    if table is None:
        raise Untidy
    batches: list[pa.RecordBatch] = table.to_batches()
    if any(
        _has_empty_row(batch) or (has_quotes and _has_odd_quotes(batch, dialect.quote))
        for batch in batches
    ):
        raise Untidy
    return batches


def _last_cell(column: pa.Array) -> str:
    cell = column[-1].as_py()
    return "" if cell is None else str(cell)


def _has_empty_row(batch: pa.RecordBatch) -> bool:
    empty = True
    for column in batch.columns:
        blank = (
            pc.equal(trimmed(column), "").fill_null(True) if is_text(column) else column.is_null()
        )
        empty = pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return False
    return True


def _has_odd_quotes(batch: pa.RecordBatch, quote: str) -> bool:
    """Whether a value holds a line break, or a quote after a space, which Arrow keeps as text."""
    return any(
        any(holds(column, sign) for sign in ("\n", "\r", f" {quote}"))
        and pc.any(pc.match_substring_regex(column, f"[\r\n]|^ +{quote}")).as_py()
        for column in filter(is_text, batch.columns)
    )
