"""A table's column names and first line, from a file's first records."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from app.errors import Invalid
from app.ingest.formats.header import Head
from app.ingest.formats.lines import Record
from app.ingest.messages import listed, quoted
from app.ingest.names import folded
from app.ingest.reading import Reading

HEAD_RECORDS = 100
_INDEX_NAME = re.compile(r"|Unnamed: 0|__index_level_0__|\.\.\.1")


@dataclass(frozen=True)
class Layout:
    names: list[str]
    n_named: int
    """Columns after these come of trailing separators, unless they turn out to hold something."""
    lines_above: int
    """The lines above the first row of data."""
    first_rows: list[list[str]]
    is_double_spaced: bool
    """Whether a blank line follows every line, and so stands for no row."""

    @cached_property
    def n_used(self) -> int:
        """Columns after these have fields in the first rows, but never a value."""
        has_whole_rows = sum(len(cells) == len(self.names) for cells in self.first_rows) > 1
        return max(map(_filled_width, self.first_rows)) if has_whole_rows else len(self.names)


def find_layout(records: Iterable[Record], reading: Reading) -> Layout:
    head = Head(list(islice((record for record in records if not record.is_blank), HEAD_RECORDS)))
    if not head.records:
        raise Invalid("The file has no rows of data. Send a table with at least one row.")
    reading.check_width(head.width, spare=1)  # The last may come of a trailing separator.
    start, n_header = _locate(head, reading)
    first, body = head.records[start], head.records[start + n_header :]
    if titles := [" ".join(record.filled) for record in head.records[:start]]:
        reading.warn(f"Set aside above the table: {listed(titles)}. `skip_rows` overrides this.")
    reading.read_as.header, reading.read_as.skip_rows = n_header > 0, first.line - 1
    lines = [record.line for record in head.records[start:]]
    is_double_spaced = len(lines) > 1 and all(b - a > 1 for a, b in pairwise(lines))
    if not n_header:
        if reading.options.header is None and not reading.expected:
            reading.warn(
                "No header was found, so the columns are numbered. `header` overrides this."
            )
        names = [f"column_{number + 1}" for number in range(len(first.cells))]
        n_named = min(max(_filled_width(record.cells) for record in body), len(names))
        reading.check_width(n_named)
        return Layout(names, n_named, first.line - 1, [r.cells for r in body], is_double_spaced)
    last_above = head.records[start + n_header - 1]
    cells = head.joined_names(start) if n_header == 2 else _header_cells(first, body)
    if len(body) > 1 and head.is_units(start + n_header):
        reading.warn(f"Set aside line {body[0].line:,} as units: {listed(body[0].filled)}.")
        last_above, body = body[0], body[1:]
    n_named = _filled_width(cells)
    reading.check_width(n_named)
    n_breaks = len(re.findall("\r\n|\r|\n", " ".join(last_above.cells)))
    lines_above = last_above.line + (n_breaks if last_above.typed is None else 0)
    names = column_names(cells, reading)
    return Layout(names, n_named, lines_above, [r.cells for r in body], is_double_spaced)


def column_names(written: list[str], reading: Reading) -> list[str]:
    """Names that are trimmed, different from each other, and never empty."""
    written = [name.replace("\0", "").strip() for name in written]
    taken = set(written)
    names: dict[str, None] = {}
    repeats = []
    for position, given in enumerate(written, 1):
        name = given
        if not given or given in names:
            name = f"{given or 'column'}_{position}"
            while name in taken:
                name += "_"
            taken.add(name)
            repeats += [f"{quoted(given)} to {quoted(name)}"] if given else []
        if given == "__index_level_0__" or (position == 1 and _INDEX_NAME.fullmatch(given)):
            reading.unnamed_column = name
        names[name] = None
    if repeats:
        reading.warn(f"Repeated column names were changed: {', '.join(repeats[:10])}.")
    return list(names)


def _locate(head: Head, reading: Reading) -> tuple[int, int]:
    """The position of the table's first record, and how many records its header has."""
    options, expected = reading.options, reading.expected
    if expected and options.header is not False:
        wanted = set(map(folded, expected.columns))
        for position, record in enumerate(head.records):
            has_all = _n_among(wanted, [record]) == len(wanted)
            by_height = {1: record.cells, 2: [] if has_all else head.joined_names(position)}
            found = {n: len(wanted.intersection(map(folded, by_height[n]))) for n in by_height}
            below = head.records[position + 1 : position + 2]
            if 2 * max(found.values()) > max(len(wanted), 2 * _n_among(wanted, below) - 1):
                return position, max(found, key=found.__getitem__)
    start = head.start() if options.skip_rows is None else 0
    if options.header is not False:
        for top in range(max(start - 1, 0), start + 1):
            if head.joined_names(top):
                return top, 2
    if options.header is not None:
        return start, options.header
    if expected:
        return start, not all(re.fullmatch(r"column_\d+", name) for name in expected.columns)
    return start, head.is_header(start)


def _n_among(wanted: set[str], records: list[Record]) -> int:
    return len(wanted.intersection(folded(cell) for record in records for cell in record.cells))


def _header_cells(header: Record, body: list[Record]) -> list[str]:
    """A header that is one field short lacks the name of a trailing separator or of row labels."""
    if not any(len(record.cells) == len(header.cells) + 1 for record in body):
        return header.cells
    rows = [record.cells for record in body if len(record.filled) > 1]
    if not rows or any(len(cells) != len(header.cells) + 1 for cells in rows[:-1] or rows):
        return header.cells
    if not any(cells[-1].strip() for cells in rows):
        return [*header.cells, ""]
    if len({cells[0] for cells in rows}) == len(rows):
        return ["", *header.cells]
    return header.cells


def _filled_width(cells: list[str]) -> int:
    return max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
