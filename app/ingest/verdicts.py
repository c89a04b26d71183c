"""One column's type, spelling and profile."""

from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import convert, dates, numbers
from app.ingest.describe import describe_dates, describe_numbers, describe_strings
from app.ingest.inference import Tally, check_one_reading, date_readings
from app.ingest.messages import counted, listed, quoted, shortened
from app.ingest.numbers import DecimalMark, Readings
from app.ingest.options import STRING_TYPES, ColumnType
from app.ingest.phrases import is_free_text
from app.ingest.profile import Column, ParseFormat
from app.ingest.reading import Reading
from app.ingest.text import Values, holds, is_text, joined

_FIRST_CELLS = 200
_FEW_WORDS = 10
_MOST_MISSING_WORDS = 100


@dataclass(frozen=True)
class Habits:
    """What the file's clear columns show."""

    decimal: DecimalMark | None
    date_formats: frozenset[str]


@dataclass(frozen=True)
class Verdict:
    column: Column
    warnings: list[str] = field(default_factory=list)
    shown_decimal: DecimalMark | None = None


def judge(name: str, cells: Values, reading: Reading, habits: Habits | None) -> Verdict | None:
    """None if the column has two readings and the file's habits are not yet known."""
    options = reading.options
    declared = options.declared_types.get(name)
    spelling = ParseFormat(missing=options.missing)
    if not is_text(cells):
        if pa.types.is_timestamp(cells.type):
            if declared in (None, "datetime"):
                return Verdict(describe_dates(name, cells, cells.null_count, spelling))
        elif declared in (None, "numeric"):
            spelling.decimal = options.decimal
            return Verdict(describe_numbers(name, convert.to_numbers(cells, spelling), spelling))
        cells = convert.to_text(cells, spelling)
    elif declared in (None, "numeric") and (verdict := _plain_numbers(name, cells, reading)):
        return verdict
    return _TextColumn(name, cells, reading, habits).verdict()


def _plain_numbers(name: str, cells: Values, reading: Reading) -> Verdict | None:
    """A short cut past tallying, for bare numbers whose first cells show the decimal mark."""
    options = reading.options
    spelling = ParseFormat(missing=options.missing)
    first = convert.stated(cells[:_FIRST_CELLS], spelling).drop_null()
    if reading.read_as.format != "csv" or options.has_digit_dates or not len(first):
        return None
    if len(numbers.numbers_among(first)) < len(first):
        return None
    shown = Readings.of(first).evident_mark
    mark = options.decimal or shown
    if not mark and holds(cells, "."):
        return None
    pointed = numbers.with_points(cells, mark or ".")
    floats = None if pointed is None else numbers.parse_plain(joined(pointed))
    if floats is None:
        return None
    spelling.decimal = "," if mark == "," else options.decimal
    return Verdict(
        describe_numbers(name, convert.to_numbers(floats, spelling), spelling), [], shown
    )


class _TextColumn:
    def __init__(self, name: str, cells: Values, reading: Reading, habits: Habits | None) -> None:
        self._name, self._cells, self._reading, self._habits = name, cells, reading, habits
        self._declared = reading.options.declared_types.get(name)
        self._spelling = ParseFormat(missing=reading.options.missing)
        self._tally = Tally.of(cells, reading.options.missing)
        self._warnings: list[str] = []

    def verdict(self) -> Verdict | None:
        if self._declared in STRING_TYPES:
            return self._as_strings(self._declared)
        stated = self._tally.stated
        if self._declared == "numeric":
            return self._as_numbers()
        given = self._reading.options.date_format
        if readings := date_readings(stated, given, self._declared == "datetime"):
            return self._as_dates(readings)
        if self._declared == "datetime":
            raise self._holds_no("dates", "Give `date_format`, or another `type`.")
        # Whoever wrote a Parquet column as text meant it as text.
        if self._reading.read_as.format != "parquet" and len(numbers.numbers_among(stated.probes)):
            return self._as_numbers()
        if len(stated.text) > _FEW_WORDS and self._unit:
            self._warn(f"numbers with the unit {quoted(self._unit)}", "numeric", "to drop the unit")
        return self._as_words()

    @cached_property
    def _unit(self) -> str | None:
        return numbers.shared_unit(self._tally.stated.text)

    def _as_words(self) -> Verdict:
        tally = self._tally
        is_free = len(tally.text) and is_free_text(tally.probes, len(tally.text), tally.total)
        return self._as_strings("text" if is_free else "categorical")

    def _as_strings(
        self, kind: ColumnType = "categorical", stray_words: list[str] | None = None
    ) -> Verdict:
        spelling = ParseFormat(missing=self._reading.options.missing)
        column = describe_strings(self._name, kind, self._tally, len(self._cells), spelling)
        column.stray_words = list(map(shortened, stray_words or []))
        return Verdict(column, self._warnings)

    def _as_dates(self, readings: dict[str, Values]) -> Verdict | None:
        stated = self._tally.stated
        (date_format, stamps), *rivals = readings.items()
        words = stated.unread(stamps)
        if words.total and not self._declared:
            self._warn(f"dates and also {_some(words)}", "datetime", "to read those as missing")
            return self._as_strings()
        if rivals:
            if self._habits is None:
                return None
            if len(shown := self._habits.date_formats.intersection(readings)) == 1:
                (date_format,) = shown
            else:
                check_one_reading(self._name, stated, readings)
        self._spelling.date_format = date_format
        self._spelling.utc_offset = dates.usual_offset(stated.probes, date_format)
        self._read_as_missing(words)
        n_missing = len(self._cells) - stated.total + words.total
        column = describe_dates(self._name, readings[date_format], n_missing, self._spelling)
        return Verdict(column, self._warnings)

    def _as_numbers(self) -> Verdict | None:
        stated, given, spelling = self._tally.stated, self._reading.options.decimal, self._spelling
        spelling.unit = self._unit if self._declared else None
        readings = Readings.of(convert.stated(stated.text, spelling))
        mark = given or readings.evident_mark or (self._habits.decimal if self._habits else None)
        values = readings.by_mark[mark or "."]
        words = stated.unread(values)
        if self._declared:
            if words.total == stated.total > 0:
                raise self._holds_no("numbers", "Give another `type`, or mend the values.")
        elif not stated.is_mostly(values) or numbers.are_identifiers(stated.text, values):
            return self._as_words()
        elif words.total:
            remedy = f"to read those as missing, or `type={self._name}:categorical`"
            self._warn(f"numbers and also {_some(words)}", "numeric", remedy)
            are_few = len(words.text) <= _FEW_WORDS or 10 * words.total <= stated.total
            return self._as_strings(stray_words=words.commonest(_FEW_WORDS) if are_few else None)
        if not mark and (doubtful := readings.doubtful(",") or readings.doubtful(".")):
            if self._habits is None:
                return None
            # 1,234 is never clear. 1.234 is, unless it stands beside 567 in a file with semicolons.
            beside_integers = pc.any(pc.ascii_is_decimal(readings.text)).as_py()
            if "," in doubtful or (beside_integers and self._reading.read_as.delimiter == ";"):
                raise numbers.ambiguous_number(self._name, doubtful)
        spelling.decimal = mark if given or mark == "," or holds(readings.text, ",") else None
        self._read_as_missing(words)
        if len(signs := numbers.signs_among(readings.text)) > 1:
            self._warnings.append(
                f"Column {quoted(self._name)} mixes {listed(signs)}. The signs are dropped, and "
                "nothing is converted."
            )
        column = describe_numbers(
            self._name, convert.to_exact_numbers(self._cells, spelling), spelling
        )
        return Verdict(column, self._warnings, readings.evident_mark)

    def _read_as_missing(self, words: Tally) -> None:
        """Words in a column whose type was declared. Predictions take them as missing too."""
        if words.total:
            self._spelling.missing = self._spelling.missing + words.commonest(_MOST_MISSING_WORDS)
            self._warnings.append(f"Column {quoted(self._name)}: read as missing {_some(words)}.")

    def _warn(self, content: str, kind: str, purpose: str) -> None:
        self._warnings.append(
            f"Column {quoted(self._name)} holds {content}, so it is read as categories. Give "
            f"`type={self._name}:{kind}` {purpose}."
        )

    def _holds_no(self, kind: str, remedy: str) -> Invalid:
        held = listed(self._tally.commonest(4), 3) or "nothing"
        return Invalid(f"Column {quoted(self._name)} holds no {kind}, but {held}. {remedy}")


def _some(words: Tally) -> str:
    return f"{listed(words.commonest(6))} in {counted(words.total, 'row')}"
