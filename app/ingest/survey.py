"""Each column's type, spelling and profile, decided from the whole table.

A column that fits two readings takes the one that the file's other columns show. If they show none,
the file is refused: nothing is guessed.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import convert, dates, numbers
from app.ingest.describe import describe_dates, describe_numbers, describe_text
from app.ingest.inference import Evidence, Tally
from app.ingest.messages import counted, listed, quoted, shortened
from app.ingest.profile import Column, Spelling
from app.ingest.reading import Reading
from app.ingest.text import Values, is_text

_FEW_WORDS = 10
_MOST_MISSING_WORDS = 100


class _Undecided(Exception):
    """Carries the refusal to raise if no other column settles the matter."""

    def __init__(self, refusal: Invalid) -> None:
        self.refusal = refusal


@dataclass
class _Verdict:
    column: Column
    warnings: list[str] = field(default_factory=list)
    shown_decimal: numbers.DecimalMark | None = None


@dataclass(frozen=True)
class _Habits:
    """What the file's clear columns show."""

    decimal: numbers.DecimalMark | None
    date_formats: frozenset[str]


def survey(table: pa.Table, reading: Reading) -> list[Column]:
    names, options = table.column_names, reading.options
    if unknown := [name for name in options.declared_types if name not in names]:
        raise Invalid(
            f"`type` names {listed(unknown)}, which the file lacks. Its columns are {listed(names, 20)}."
        )

    def first_look(name: str) -> _Verdict | None:
        try:
            return _judge(name, table[name], reading, None)
        except _Undecided:
            return None
        finally:
            reading.release_pages()

    with ThreadPoolExecutor(2) as pool:
        looks = list(pool.map(first_look, names))
    clear = [verdict for verdict in looks if verdict]
    habits = _Habits(
        options.decimal or numbers.shared_mark(verdict.shown_decimal for verdict in clear),
        frozenset(filter(None, (verdict.column.spelling.date_format for verdict in clear))),
    )
    try:
        verdicts = [
            look or _judge(name, table[name], reading, habits)
            for name, look in zip(names, looks, strict=True)
        ]
    except _Undecided as undecided:
        raise undecided.refusal from None
    for verdict in verdicts:
        column = verdict.column
        reading.warnings += verdict.warnings
        if column.type == "numeric" and habits.decimal == "," and not verdict.shown_decimal:
            column.spelling.decimal = ","
        column.row_labels = column.name == reading.row_labels and (
            column.whole or column.n_distinct == len(table)
        )
    formats = [verdict.column.spelling.date_format for verdict in verdicts]
    reading.read_as.decimal = habits.decimal or "."
    reading.read_as.date_format = options.date_format or max(
        filter(None, formats), key=dates.RIVAL_FORMATS.__contains__, default=None
    )
    return [verdict.column for verdict in verdicts]


def _judge(name: str, cells: Values, reading: Reading, habits: _Habits | None) -> _Verdict:
    options = reading.options
    declared = options.declared_types.get(name)
    spelling = Spelling(missing=options.missing)
    is_timestamp = pa.types.is_timestamp(cells.type)
    if is_timestamp and declared in (None, "datetime"):
        return _Verdict(describe_dates(name, cells, spelling))
    if not is_text(cells) and not is_timestamp and declared in (None, "numeric"):
        spelling.decimal = options.decimal
        return _Verdict(describe_numbers(name, convert.to_numbers(cells, spelling), spelling))
    text = cells if is_text(cells) else convert.to_text(cells, spelling)
    # Whoever wrote a Parquet column as text meant it as text.
    evidence = Evidence.of(text, declared, options, reading.read_as.format != "parquet")
    verdict = _Verdict(describe_text(name, evidence.tally, len(cells), spelling))
    if evidence.as_dates:
        return _as_dates(verdict, text, evidence, reading, habits)
    if evidence.as_numbers:
        return _as_numbers(verdict, text, evidence, reading, habits)
    if declared == "datetime":
        raise _not_of_type(name, evidence.tally, "dates", "Give `date_format`, or another `type`.")
    return verdict


def _as_dates(
    as_text: _Verdict, text: Values, evidence: Evidence, reading: Reading, habits: _Habits | None
) -> _Verdict:
    name, spelling = as_text.column.name, as_text.column.spelling.model_copy()
    (date_format, stamps), *rivals = evidence.as_dates.items()
    words = evidence.unread(stamps)
    if words.total and name not in reading.options.declared_types:
        as_text.warnings.append(
            f"Column {quoted(name)} holds dates and also {listed(words.commonest(6))}, so it is "
            f"read as text. Give `type={name}:datetime` to read those as missing."
        )
        return as_text
    if rivals:
        shown = [f for f in evidence.as_dates if habits and f in habits.date_formats]
        if len(shown) != 1:
            differing = evidence.stated.text.filter(pc.not_equal(stamps, rivals[0][1]))
            if len(differing) or not habits:
                raise _Undecided(_ambiguous_date(name, differing, list(evidence.as_dates)))
        date_format = shown[0] if len(shown) == 1 else date_format
    spelling.date_format = date_format
    warnings = _read_as_missing(name, words, spelling)
    return _Verdict(describe_dates(name, convert.to_timestamps(text, spelling), spelling), warnings)


def _as_numbers(
    as_text: _Verdict, text: Values, evidence: Evidence, reading: Reading, habits: _Habits | None
) -> _Verdict:
    assert evidence.as_numbers
    name, spelling = as_text.column.name, as_text.column.spelling.model_copy()
    readings, declared = evidence.as_numbers, name in reading.options.declared_types
    mark = reading.options.decimal or readings.evident_mark or (habits and habits.decimal)
    values = readings.by_mark[mark or "."]
    words = evidence.unread(values)
    if declared and words.total == evidence.stated.total > 0:
        raise _not_of_type(name, words, "numbers", "Give another `type`, or mend the values.")
    if not declared and (not evidence.mostly(values) or _are_identifiers(readings.text, values)):
        return as_text
    if words.total and not declared:
        return _with_stray_words(as_text, words, evidence.stated.total)
    if not mark:
        _check_clear(name, readings, reading, habits)
    has_commas = pc.any(pc.match_substring(readings.text, ",")).as_py()
    spelling.decimal = mark if mark == "," or has_commas or reading.options.decimal else None
    warnings = _read_as_missing(name, words, spelling)
    column = describe_numbers(name, convert.to_exact_numbers(text, spelling), spelling)
    return _Verdict(column, warnings, readings.evident_mark)


def _check_clear(
    name: str, readings: numbers.Readings, reading: Reading, habits: _Habits | None
) -> None:
    """1,234 is never clear. 1.234 is, unless it stands beside 567 in a file with semicolons."""
    with_comma, with_point = readings.doubtful(","), readings.doubtful(".")
    beside_integers = pc.any(pc.ascii_is_decimal(readings.text)).as_py()
    suspect = reading.read_as.delimiter == ";" and beside_integers
    if with_comma or (with_point and (suspect or not habits)):
        raise _Undecided(numbers.ambiguous_number(name, with_comma or with_point or ""))


def _are_identifiers(text: Values, values: Values) -> bool:
    """Whether numbers would lose something: a leading zero, or the last digits of a long id."""
    if numbers.has_codes(text, values):
        return True
    inexact = pc.any(pc.greater_equal(pc.abs(values), float(numbers.EXACT_BELOW))).as_py()
    all_digits = inexact and pc.all(pc.match_substring_regex(text, "^-?[0-9]+$")).as_py()
    return bool(all_digits) and numbers.parse_integers(text) is None


def _with_stray_words(as_text: _Verdict, words: Tally, n_values: int) -> _Verdict:
    name, commonest = as_text.column.name, words.commonest(_FEW_WORDS)
    if len(words.text) <= _FEW_WORDS or 10 * words.total <= n_values:
        as_text.column.stray_words = list(map(shortened, commonest))
    as_text.warnings.append(
        f"Column {quoted(name)} holds numbers and also {listed(commonest)}, in "
        f"{counted(words.total, 'row')}. Give `type={name}:numeric` to read those as missing, or "
        f"`type={name}:categorical` to read it all as text."
    )
    return as_text


def _read_as_missing(name: str, words: Tally, spelling: Spelling) -> list[str]:
    """Words in a column whose type was declared. Predictions take them as missing too."""
    if not words.total:
        return []
    commonest = words.commonest(_MOST_MISSING_WORDS)
    spelling.missing = [*spelling.missing, *commonest]
    return [
        f"Column {quoted(name)}: read {listed(commonest)} as missing, in {counted(words.total, 'row')}."
    ]


def _ambiguous_date(name: str, differing: Values, formats: list[str]) -> Invalid:
    return Invalid(
        f"Column {quoted(name)} holds {listed(differing[:1].to_pylist())}, where the day or the "
        f"month may come first. Give `date_format={formats[0]}` or `date_format={formats[1]}`."
    )


def _not_of_type(name: str, tally: Tally, kind: str, remedy: str) -> Invalid:
    return Invalid(
        f"Column {quoted(name)} holds no {kind}, but {listed(tally.commonest(4), 3) or 'nothing'}. {remedy}"
    )
