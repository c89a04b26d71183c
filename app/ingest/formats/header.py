"""Where a table starts among a file's first records, and whether it has a header.

The columns that hold numbers or dates tell: a header has words above them, and data has none.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from app.errors import Invalid
from app.ingest.dates import is_date
from app.ingest.formats.lines import Record
from app.ingest.numbers import is_number
from app.ingest.text import GAPS

_MOST_COLUMNS_JUDGED = 40


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdecimal() and 1800 <= int(cell) <= 2100


@dataclass
class Head:
    """The first records of a file that are not blank."""

    records: list[Record]

    @cached_property
    def width(self) -> int:
        widths = Counter(len(record.cells) for record in self.records)
        usual = widths.most_common(2)
        titles_outnumber_rows = usual[0][0] == 1 and len(self.records[-1].cells) > 1
        return usual[-1][0] if titles_outnumber_rows else usual[0][0]

    @cached_property
    def typed(self) -> list[int]:
        """The columns that mostly hold numbers or dates."""
        later = self.records[max(1, len(self.records) // 2) :]
        rows = [record.cells for record in later if len(record.cells) >= self.width][:20]
        half = _MOST_COLUMNS_JUDGED // 2
        typed = []
        for index in sorted({*range(self.width)[:half], *range(self.width)[-half:]}):
            cells = [cell for row in rows if (cell := row[index].strip()) not in GAPS]
            if 2 * sum(map(_is_value, cells)) > len(cells):
                typed.append(index)
        return typed

    def start(self) -> int:
        """The position of the header, or without one, of the first row."""
        found: int | None = None
        fullest = 0
        for position, record in enumerate(self.records[:-1]):
            values, words = self._over_typed(record)
            n_names = len(set(record.filled))
            if len(values) > len(words):
                if found is not None or self._is_dense(record):
                    break
            elif (
                words and self._fits(record) and (n_names > fullest or self._follows_gap(position))
            ):
                found = position
            fullest = max(fullest, n_names)
        return self._first_full_record() if found is None else found

    def is_header(self, position: int) -> bool:
        first, body = self.records[position], self.records[position + 1 :]
        if not body:
            return not any(map(_is_value, first.filled))
        values, words = self._over_typed(first)
        if not values and (words or not self._recurring(first, body)):
            return True
        if not values:
            if 2 * self._recurring(first, body) >= len(first.filled):
                return False
            raise _ambiguous(first)
        return self._numbers_are_names(first, body, values, words)

    def is_units(self, position: int) -> bool:
        """Whether a record below the header is like `,kg,cm` or `(name),(kg)`."""
        record = self.records[position]
        values, words = self._over_typed(record)
        filled = [cell for cell in record.filled if cell not in GAPS]
        bracketed = all(cell[0] + cell[-1] in ("()", "[]") for cell in filled)
        over_numbers_alone = len(words) == len(filled) and len(self.typed) < self.width
        return bool(words) and not values and (bracketed or over_numbers_alone)

    def joined_names(self, position: int) -> list[str]:
        """The names from a header of two records, or none if neither of them needs the other.

        A name in the upper one spans the blanks to its right, as merged cells leave them.
        """
        if position + 2 >= len(self.records):
            return []
        upper, lower = self.records[position : position + 2]
        above, below = ([cell.strip() for cell in record.cells] for record in (upper, lower))
        if lower.line != upper.line + 1 or len(above) != len(below) or not any(above[1:]):
            return []
        (numbers_above, _), (numbers, words) = self._over_typed(upper), self._over_typed(lower)
        pairs = [(a, b) for a, b in zip(above, below, strict=True) if b]
        spans = len({a for a, _ in pairs if a}) < len(pairs)
        are_years = bool(numbers_above) and all(map(_is_year, numbers_above))
        if numbers or len(words) < 2 or (numbers_above and not are_years) or not spans:
            return []
        is_remark = bool(above[0] and below[0])  # Such as `Year,2024` above a whole header.
        if len(set(words)) == len(words) and (is_remark or not are_years):
            return []
        spanned = accumulate(above, _spanning)
        names = [
            f"{a} {b}".strip() if b else own
            for a, b, own in zip(spanned, below, above, strict=True)
        ]
        filled = list(filter(None, names))
        return names if len(set(filled)) == len(filled) else []

    def _numbers_are_names(
        self, first: Record, body: list[Record], values: list[str], words: list[str]
    ) -> bool:
        below = [cell for record in body[:20] for cell in self._over_typed(record)[0]]
        years = all(map(_is_year, values)) and 2 * sum(map(_is_year, below)) < len(below)
        dates = all(map(is_date, values)) and not any(map(is_date, below))
        counting = _count_up(values) and not _count_up(self._over_typed(body[0])[0])
        if len(words) >= len(values) or (words and (years or dates or counting)):
            return True
        if words:
            raise _ambiguous(first)
        if self._recurring(first, body) or len(set(values)) < len(values):
            return False
        if dates or (years and len(values) > 1):
            return True
        if counting and values[0] == "0" and not any(cell.isdecimal() for cell in below):
            return True
        if years or (counting and (len(values) > 3 or values[:3] == ["0", "1", "2"])):
            raise _ambiguous(first)
        return False

    def _over_typed(self, record: Record) -> tuple[list[str], list[str]]:
        """A record's values and its words, in the columns that hold numbers or dates."""
        cells = record.cells
        if len(cells) == self.width - 1 and any(r.cells[-1].strip() for r in self.records[-3:]):
            cells = ["", *cells]
        held = [cells[index].strip() for index in self.typed if index < len(cells)]
        values = [cell for cell in held if _is_value(cell)]
        return values, [cell for cell in held if cell not in GAPS and cell not in values]

    def _recurring(self, first: Record, body: list[Record]) -> int:
        """How many of a record's words come again in their columns."""
        others = [record.cells for record in body if record.cells != first.cells]
        return sum(
            any(cells[index : index + 1] == [cell] for cells in others)
            for index, cell in enumerate(first.cells)
            if cell.strip() and not _is_value(cell.strip())
        )

    def _fits(self, record: Record) -> bool:
        return len(record.cells) >= self.width - 1 and (len(record.filled) > 1 or self.width <= 2)

    def _is_dense(self, record: Record) -> bool:
        return len(record.filled) > min(2, self.width - 1) and len(record.cells) == self.width

    def _follows_gap(self, position: int) -> bool:
        return position > 0 and self.records[position].line > self.records[position - 1].line + 1

    def _first_full_record(self) -> int:
        for position, record in enumerate(self.records[:-1]):
            alone = len(record.filled) == 1 and not _is_value(record.filled[0])
            padded_name = self.width == len(record.cells) == 2 and not record.cells[0].strip()
            remark = record.filled[0].startswith("#") and len(record.cells) != self.width
            short = 2 * len(record.filled) <= self.width and self._follows_gap(position + 1)
            if self.width == 1 or padded_name or not (alone or remark or short):
                return position
        return 0


def _spanning(left: str, cell: str) -> str:
    return cell or left


def _count_up(cells: list[str]) -> bool:
    """Whether they are like 0, 1, 2. A wide table's middle is not judged, so one leap may occur."""
    if len(cells) < 2 or not all(cell.isdecimal() and len(cell) < 9 for cell in cells):
        return False
    steps = [int(b) - int(a) for a, b in pairwise(cells)]
    return min(steps) == 1 and sum(step > 1 for step in steps) <= (len(steps) > 10)


def _ambiguous(record: Record) -> Invalid:
    return Invalid(
        f"Line {record.line:,} may hold the column names or a row of data. Say which with "
        "`header=true` or `header=false`."
    )
