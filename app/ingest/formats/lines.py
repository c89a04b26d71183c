"""Text to records: splitting lines by a dialect, one record at a time."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from app.errors import Invalid
from app.ingest.formats.source import Source, open_text
from app.ingest.options import WHITESPACE

LONGEST_LINE = 1 << 24
csv.field_size_limit(LONGEST_LINE)

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|([^ \t\r\n]+)')
_PHRASE = re.compile(r'"((?:[^"]|"")*)"(?! ?\S)|([^ \t\r\n]+(?: [^ \t\r\n]+)*)')
QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


class Record(NamedTuple):
    line: int
    """Where it starts, from 1."""
    cells: list[str]
    typed: list[Any] | None = None
    """The same cells, from a format in which they have types."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in map(str.strip, self.cells) if cell]

    @property
    def is_blank(self) -> bool:
        return not any(map(str.strip, self.cells))


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    phrases: bool = False
    """Whether, between aligned columns, a single space is part of a value."""
    quote: str = '"'
    bare_na: bool = False
    """Whether text is always quoted, as R writes it, so that NA without quotes is missing."""

    def split(
        self, lines: Iterable[str], first_line: int = 1, check: bool = True
    ) -> Iterator[Record]:
        if self.delimiter == WHITESPACE:
            cell = _PHRASE if self.phrases else _WORD
            for number, line in enumerate(lines, first_line):
                found = cell.findall(line)
                yield Record(number, [a.replace('""', '"') or self._bare(b) for a, b in found])
            return
        spanned: list[str] = []
        for cells in self._reader(_noted(lines, spanned), first_line):
            if check and (len(spanned) > 1 or (cells and cells[-1].endswith(("\r", "\n")))):
                self._check_quotes(spanned, first_line)
            if self.bare_na and "NA" in cells:
                cells = self._without_bare_na(cells, "".join(spanned))
            yield Record(first_line, cells)
            first_line += len(spanned)
            spanned.clear()

    def _bare(self, cell: str) -> str:
        return "" if self.bare_na and cell == "NA" else cell

    def _without_bare_na(self, cells: list[str], text: str) -> list[str]:
        written = QUOTED.sub('"', text).rstrip("\r\n").split(self.delimiter)
        if len(written) != len(cells):
            return cells
        return ["" if raw == "NA" else cell for raw, cell in zip(written, cells, strict=True)]

    def _reader(
        self, lines: Iterable[str], first_line: int, strict: bool = False
    ) -> Iterator[list[str]]:
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            skipinitialspace=self.delimiter != " ",
            strict=strict,
        )
        read = 0
        try:
            for cells in reader:
                yield cells
                read = reader.line_num
        except csv.Error:
            raise Invalid(
                f"A quote that opens on line {first_line + read:,} is not closed, so the rows "
                'below would be merged into it. Close it, or write a quote in a value as "".'
            ) from None

    def _check_quotes(self, lines: list[str], first_line: int) -> None:
        """A record may span lines only if its quotes are as the standard has them."""
        padded = f"{self.quote} +(?={re.escape(self.delimiter)}|\r|$)"
        unpadded = (re.sub(padded, self.quote, line) for line in lines)
        list(self._reader(unpadded, first_line, strict=True))


def lines_of(source: Source, skip: int = 0) -> Iterator[str]:
    with open_text(source) as file:
        for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE), ""), 1):
            if len(line) == LONGEST_LINE:
                raise Invalid(
                    f"Line {number:,} is longer than the limit of {LONGEST_LINE:,} characters. "
                    "Send a table with one row on each line."
                )
            if number > skip:
                yield line


def _noted(lines: Iterable[str], notes: list[str]) -> Iterator[str]:
    for line in lines:
        notes.append(line)
        yield line
