"""The records below a header to batches of cells, accounting for every one of them."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

import pyarrow as pa

from app.errors import Invalid
from app.ingest.formats.layout import Layout
from app.ingest.formats.lines import Record
from app.ingest.messages import counted, listed, quoted
from app.ingest.numbers import is_number
from app.ingest.reading import Reading

BATCH_CELLS = 1 << 18
MOST_NOTES = 20
_NOTE = re.compile(
    r"(?i)(?:(?:data )?sources?|notes?|quelle|fuente|fonte)\s*:|# |\*+ ?\w|©|```|\x1a$"
    r"|(?:generated|exported|downloaded|last updated|copyright)\b.* |\(\d+ rows?( affected)?\)$"
)


def _text_column(cells: Sequence[Any]) -> pa.Array:
    return pa.array(cells, pa.string())


def record_batches(
    records: Iterable[Record],
    layout: Layout,
    reading: Reading,
    column: Callable[[Sequence[Any]], pa.Array] = _text_column,
) -> Iterator[pa.RecordBatch]:
    width = len(layout.names)
    rows = _rows(_without_notes(records, layout, reading), layout, reading)
    while chunk := list(islice(rows, max(BATCH_CELLS // width, 256))):
        yield pa.record_batch(list(map(column, zip(*chunk, strict=True))), layout.names)


def may_be_note(cells: list[str]) -> bool:
    filled = Record(0, cells).filled
    return len(filled) <= 1 or _NOTE.match(filled[0]) is not None


def _without_notes(records: Iterable[Record], layout: Layout, reading: Reading) -> Iterator[Record]:
    """Hold the last records back, to see whether they are notes below the table."""
    last: deque[Record] = deque()
    for record in records:
        last.append(record)
        if len(last) > 2 * MOST_NOTES:
            yield last.popleft()
    tail = list(last)
    end = len(tail)
    for position in range(len(tail) - 1, 0, -1):
        record, above = tail[position], tail[position - 1]
        if not record.filled:
            continue
        if not _is_prose(record, layout):
            break
        if _NOTE.match(record.filled[0]) or not above.filled or _stands_out(record, above):
            end = position
    if notes := [" ".join(record.filled) for record in tail[end:] if record.filled]:
        reading.warn(f"Set aside below the table: {listed(notes)}.")
    while end and not tail[end - 1].cells:
        end -= 1
    yield from tail[:end]


def _is_prose(record: Record, layout: Layout) -> bool:
    first, *rest = record.filled
    in_words = len(first.split()) >= 3
    if _NOTE.match(first):
        # A sentence's own commas may happen to give it the table's width.
        is_sentence = not rest or (in_words and ":" in first)
        return len(record.cells) != len(layout.names) or (layout.n_named > 1 and is_sentence)
    is_short = not rest or len(record.cells) < layout.n_named
    return in_words and is_short and layout.n_named > 1 and record.cells[0].strip() == first


def _stands_out(record: Record, above: Record) -> bool:
    """Whether a line of words cannot be a row like the one above with its last fields lost."""
    first_above = above.cells[0].strip()
    longer = len(record.filled[0].split()) > len(first_above.split()) + 2
    return is_number(first_above) or (longer and len(record.cells) != len(above.cells))


def _rows(records: Iterable[Record], layout: Layout, reading: Reading) -> Iterator[list[Any]]:
    """A prediction answers row for row, so there an empty or skipped line keeps its place."""
    width, ragged = len(layout.names), reading.options.ragged
    keeps_places, no_values = reading.expected is not None, [""] * width
    n_empty = n_skipped = n_blank = 0
    skipped_lines: list[int] = []
    blank_lines: list[int] = []
    # Blank lines count only between rows, though in a lone column one is a missing value anywhere.
    counts_blanks, n_waiting = width == 1, 0
    for record in records:
        line, cells, row = record.line, record.cells, record.typed or record.cells
        if record.is_blank and not (keeps_places and len(cells) == width):
            n_waiting += keeps_places and counts_blanks and not layout.is_double_spaced
            n_empty += not keeps_places and (len(cells) > 1 or width == 1)
            continue
        if blanks := range(line - n_waiting, line + (record.is_blank and width > 1)):
            yield from repeat(no_values, n_waiting)
            blank_lines += blanks[: max(10 - n_blank, 0)]
            n_blank += len(blanks)
        counts_blanks, n_waiting = True, 0
        if len(cells) == width:
            yield row
        elif len(cells) > width and not any(map(str.strip, cells[width:])):
            yield row[:width]
        elif len(cells) < width and (len(cells) >= layout.n_named or ragged == "pad"):
            yield row + no_values[len(cells) :]
        elif layout.n_used <= len(cells) < width and cells[-1].strip():
            # Some writers leave out the fields of last columns that are always empty.
            yield row + no_values[len(cells) :]
        elif ragged == "skip":
            n_skipped += 1
            skipped_lines += [line] if n_skipped < 10 else []
            yield from [no_values] * keeps_places
        else:
            raise _ragged(record, layout.n_named)
    place = " Each keeps its place, and is answered as a row of missing values." * keeps_places
    if n_empty:
        reading.warn(f"Set aside {counted(n_empty, 'empty row')}.")
    if n_blank:
        reading.warn(f"Found {counted(n_blank, 'blank line')}: line {listed(blank_lines)}.{place}")
    if n_skipped:
        lines = listed(skipped_lines)
        reading.warn(f"Skipped {counted(n_skipped, 'ragged row')}: line {lines}.{place}")


def _ragged(record: Record, width: int) -> Invalid:
    remedy = "`ragged=pad` to fill it with missing values or " if len(record.cells) < width else ""
    return Invalid(
        f"Line {record.line:,}, which starts with {quoted(record.filled[0])}, has "
        f"{counted(len(record.cells), 'field')} where the table has {width:,}. Mend it, or give "
        f"{remedy}`ragged=skip` to leave it out. If the table starts lower, give `skip_rows`."
    )
