"""One column's type, parse format and profile."""

from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import convert, dates, numbers
from app.ingest.cells import is_mixed, with_numbers
from app.ingest.date_inference import (
    are_epoch_dates,
    check_one_reading,
    date_readings,
    usual_offset,
)
from app.ingest.describe import describe_dates, describe_numbers, describe_strings
from app.ingest.messages import counted, listed, quoted, shortened
from app.ingest.numbers import DecimalMark, Readings
from app.ingest.options import STRING_TYPES, ColumnType
from app.ingest.phrases import is_free_text
from app.ingest.profile import Column, ParseFormat
from app.ingest.reading import Reading
from app.ingest.text import Values, holds, is_text, joined
from app.ingest.value_counts import ValueCounts

_FIRST_CELLS = 200
FEW_WORDS = 10
_MOST_MISSING_WORDS = 100


@dataclass(frozen=True)
class Conventions:
    """What the file's clear columns show."""

    decimal: DecimalMark | None
    date_formats: frozenset[str]


@dataclass(frozen=True)
class Inferred:
    column: Column
    warnings: list[str] = field(default_factory=list)
    shown_decimal: DecimalMark | None = None


def infer_type(
    name: str, cells: Values, reading: Reading, conventions: Conventions | None
) -> Inferred | None:
    """None if the column has two readings and the file's conventions are not yet known."""
    shortcut = _plain_numbers if is_text(cells) else _typed
    if not is_mixed(cells) and (inferred := shortcut(name, cells, reading)):
        return inferred
    return _TextColumn(name, cells, reading, conventions).infer()


def _typed(name: str, cells: Values, reading: Reading) -> Inferred | None:
    """None if the options ask for another type than the cells have."""
    options = reading.options
    declared = options.declared_types.get(name)
    parse_format = ParseFormat(missing=options.missing)
    if pa.types.is_timestamp(cells.type):
        if declared not in (None, "datetime"):
            return None
        parse_format.utc_offset = usual_offset(cells, dates.ISO) if cells.type.tz else None
    elif declared in STRING_TYPES or (not declared and _fit_digit_dates(cells, reading)):
        return None
    elif declared == "datetime":
        if (
            _fit_digit_dates(cells, reading)
            or dates.from_epoch(cells).null_count > cells.null_count
        ):
            return None
    elif declared or reading.read_as.format != "json" or not are_epoch_dates(name, cells):
        parse_format.decimal = options.decimal
        values = convert.to_numbers(cells, parse_format)
        return Inferred(describe_numbers(name, values, parse_format))
    stamps = convert.to_timestamps(cells, parse_format)
    return Inferred(describe_dates(name, stamps, stamps.null_count, parse_format))


def _fit_digit_dates(values: Values, reading: Reading) -> bool:
    if not reading.options.has_digit_dates:
        return False
    digits = numbers.written(values.drop_null()[:_FIRST_CELLS])
    stamps = dates.parse_exactly(digits, reading.options.date_format or dates.ISO)
    return bool(2 * stamps.null_count < len(digits))


def _plain_numbers(name: str, cells: Values, reading: Reading) -> Inferred | None:
    """A short cut past counting, for bare numbers whose first cells show the decimal mark."""
    options = reading.options
    if options.declared_types.get(name, "numeric") != "numeric":
        return None
    parse_format = ParseFormat(missing=options.missing)
    first = convert.stated(cells[:_FIRST_CELLS], parse_format).drop_null()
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
    parse_format.decimal = "," if mark == "," else options.decimal
    values = convert.to_numbers(floats, parse_format)
    return Inferred(describe_numbers(name, values, parse_format), [], shown)


class _TextColumn:
    """A column that holds text, or that is to be read as the text of its typed cells."""

    def __init__(
        self, name: str, cells: Values, reading: Reading, conventions: Conventions | None
    ) -> None:
        self._name, self._cells, self._reading = name, cells, reading
        self._conventions = conventions
        self._declared = reading.options.declared_types.get(name)
        self._format = ParseFormat(missing=reading.options.missing)
        self._counts = self._count(cells)
        self._warnings: list[str] = []

    def infer(self) -> Inferred | None:
        if self._declared in STRING_TYPES:
            return self._as_strings(self._declared)
        stated = self._counts.stated
        if self._declared == "numeric":
            return self._as_numbers(self._unit)
        given = self._reading.options.date_format
        if readings := date_readings(stated, given, self._declared == "datetime"):
            return self._as_dates(readings)
        if self._declared == "datetime" and not stated.total:
            no_dates = pa.nulls(len(self._cells), dates.TIMESTAMP)
            return Inferred(describe_dates(self._name, no_dates, len(no_dates), self._format))
        if self._declared == "datetime":
            raise self._holds_no("dates", "Give `date_format`, or another `type`.")
        # Whoever declared a column of Parquet or ARFF as text meant it as text.
        is_declared_text = self._reading.read_as.format in ("parquet", "arff")
        if not is_declared_text and len(numbers.numbers_among(stated.probes)):
            return self._as_numbers()
        # A few values such as 3A and 4A are codes, and `1 star` to `5 star` may well be classes.
        if len(stated.text) > FEW_WORDS and self._unit:
            if not is_declared_text:
                return self._as_numbers(self._unit)
            self._warn(f"numbers with the unit {quoted(self._unit)}", "numeric", "to drop the unit")
        return self._as_words()

    def _count(self, cells: Values) -> ValueCounts:
        text = cells if is_text(cells) else convert.to_text(cells, self._format)
        return ValueCounts.of(text, self._format.missing)

    @cached_property
    def _unit(self) -> str | None:
        return numbers.shared_unit(self._counts.stated.text)

    def _as_words(self) -> Inferred:
        counts = self._counts
        is_free = len(counts.text) and is_free_text(counts.probes, len(counts.text), counts.total)
        return self._as_strings("text" if is_free else "categorical")

    def _as_strings(
        self, kind: ColumnType = "categorical", stray_words: list[str] | None = None
    ) -> Inferred:
        parse_format = ParseFormat(missing=self._reading.options.missing)
        column = describe_strings(self._name, kind, self._counts, len(self._cells), parse_format)
        column.stray_words = list(map(shortened, stray_words or []))
        return Inferred(column, self._warnings)

    def _as_dates(self, readings: dict[str, Values]) -> Inferred | None:
        stated = self._counts.stated
        (date_format, stamps), *rivals = readings.items()
        words = stated.unread(stamps)
        if words.total and not self._declared:
            self._warn(f"dates and also {_some(words)}", "datetime", "to read those as missing")
            return self._as_strings()
        if rivals:
            if self._conventions is None:
                return None
            if len(shown := self._conventions.date_formats.intersection(readings)) == 1:
                (date_format,) = shown
            elif self._name in self._reading.byte_columns and not self._declared:
                # Even that they are text is our own reading, which is no ground for a refusal.
                self._warn("bytes that may be dates", "datetime", "to read them as such")
                return self._as_strings()
            else:
                check_one_reading(self._name, stated, readings)
        self._format.date_format = date_format
        self._format.utc_offset = usual_offset(stated.text, date_format)
        self._read_as_missing(words)
        n_missing = len(self._cells) - stated.total + words.total
        column = describe_dates(self._name, readings[date_format], n_missing, self._format)
        return Inferred(column, self._warnings)

    def _as_numbers(self, unit: str | None = None) -> Inferred | None:
        stated, given = self._stated_numbers(), self._reading.options.decimal
        parse_format, conventions = self._format, self._conventions
        parse_format.unit = unit
        readings = Readings.of(convert.stated(stated.text, parse_format))
        mark = given or readings.evident_mark or (conventions.decimal if conventions else None)
        values = readings.by_mark[mark or "."]
        words = stated.unread(values)
        if self._declared:
            if words.total == stated.total > 0:
                raise self._holds_no("numbers", "Give another `type`, or mend the values.")
        elif not stated.is_mostly(values) or numbers.are_identifiers(readings.text, values):
            return self._as_words()
        elif words.total:
            remedy = f"to read those as missing, or `type={self._name}:categorical`"
            self._warn(f"numbers and also {_some(words)}", "numeric", remedy)
            are_few = len(words.text) <= FEW_WORDS or 10 * words.total <= stated.total
            return self._as_strings(stray_words=words.commonest(FEW_WORDS) if are_few else None)
        if not mark and (readings.doubtful(",") or readings.doubtful(".")):
            if conventions is None:
                return None
            mark = readings.mark_between(self._reading.read_as.delimiter, self._name)
        parse_format.decimal = mark if given or mark == "," or holds(readings.text, ",") else None
        self._read_as_missing(words)
        if unit and not self._declared:
            self._warnings.append(
                f"Column {quoted(self._name)} is read as numbers, without the unit {quoted(unit)}. "
                f"Give `type={self._name}:categorical` if they are codes."
            )
        signs = numbers.signs_among(readings.text)
        parse_format.percent = "%" in signs
        if len(signs) > 1:
            self._warnings.append(
                f"Column {quoted(self._name)} mixes {listed(signs)}. The signs are dropped, and "
                "nothing is converted."
            )
        values = convert.to_exact_numbers(self._cells, parse_format)
        column = describe_numbers(self._name, values, parse_format)
        return Inferred(column, self._warnings, readings.evident_mark)

    def _stated_numbers(self) -> ValueCounts:
        """Each typed number counts as a 0: it is a number, and says nothing of decimal marks."""
        if not is_mixed(self._cells):
            return self._counts.stated
        zeros = pc.if_else(self._cells.flatten()[1].is_valid(), 0.0, None)
        return self._count(with_numbers(self._cells, zeros)).stated

    def _read_as_missing(self, words: ValueCounts) -> None:
        """Words in a column whose type was declared. Predictions take them as missing too."""
        if words.total:
            self._format.missing = self._format.missing + words.commonest(_MOST_MISSING_WORDS)
            self._format.words_are_missing = len(words.text) > _MOST_MISSING_WORDS
            self._warnings.append(f"Column {quoted(self._name)}: read as missing {_some(words)}.")

    def _warn(self, content: str, kind: str, purpose: str) -> None:
        self._warnings.append(
            f"Column {quoted(self._name)} holds {content}, so it is read as categories. Give "
            f"`type={self._name}:{kind}` {purpose}."
        )

    def _holds_no(self, kind: str, remedy: str) -> Invalid:
        held = listed(self._counts.commonest(4), 3) or "nothing"
        return Invalid(f"Column {quoted(self._name)} holds no {kind}, but {held}. {remedy}")


def _some(words: ValueCounts) -> str:
    return f"{listed(words.commonest(6))} in {counted(words.total, 'row')}"
