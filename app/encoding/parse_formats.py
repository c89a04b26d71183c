"""How to read new values: as training's were written, unless they show otherwise."""

from collections.abc import Sequence

from app.encoding.schema import Feature
from app.errors import Invalid
from app.ingest import dates
from app.ingest.cells import is_mixed, text_among
from app.ingest.convert import stated
from app.ingest.date_inference import check_one_reading, date_readings
from app.ingest.messages import quoted
from app.ingest.numbers import DecimalMark, Readings, ambiguous_number, shared_mark
from app.ingest.profile import ParseFormat
from app.ingest.reading import Reading
from app.ingest.text import Values, holds, is_text
from app.ingest.value_counts import ValueCounts


def format_in_request(feature: Feature, cells: Values) -> ParseFormat:
    """A few rows may show a new format, but not overturn training's order of day and month."""
    trained = feature.spelling
    if readings := _readings(feature, cells):
        return trained.model_copy(update={"decimal": _mark(feature, readings)})
    if feature.type != "datetime" or trained.date_format in dates.RIVAL_FORMATS:
        return trained
    first = stated(text_among(cells[:1]), trained)
    if dates.parse(first, trained.date_format or dates.ISO).null_count == first.null_count:
        return trained
    return trained.model_copy(update={"date_format": _date_format(feature, cells)})


def formats_in_file(
    features: Sequence[Feature], columns: Sequence[Values], reading: Reading
) -> list[ParseFormat]:
    options, trained = reading.options, reading.expected and reading.expected.trained
    pairs = list(zip(features, columns, strict=True))
    readings = [None if options.decimal else _readings(*pair) for pair in pairs]
    shown = shared_mark(one.evident_mark for one in readings if one)
    delimiter = reading.read_as.delimiter
    has_new_commas = delimiter == "," and not (trained and trained.delimiter == ",")
    formats = []
    for (feature, cells), its_readings in zip(pairs, readings, strict=True):
        if trained and trained.format in ("xls", "ods"):
            _check_no_new_percentages(feature, cells)
        mark = its_readings and _mark(feature, its_readings, shown, delimiter, has_new_commas)
        changes = {
            "decimal": mark or options.decimal,
            "date_format": options.date_format or _date_format(feature, cells),
            "missing": feature.spelling.missing + options.missing,
        }
        formats.append(feature.spelling.model_copy(update=changes))
    return formats


def _readings(feature: Feature, cells: Values) -> Readings | None:
    if feature.type != "numeric" or not (is_text(cells) or is_mixed(cells)):
        return None
    return Readings.of(stated(text_among(cells), feature.spelling))


def _mark(
    feature: Feature,
    readings: Readings,
    shown: DecimalMark | None = None,
    delimiter: str | None = None,
    has_new_commas: bool = False,
) -> DecimalMark | None:
    if mark := readings.evident_mark or shown:
        return mark
    trained = feature.spelling.decimal
    if trained is None and readings.doubtful(","):
        return readings.mark_between(delimiter, feature.name)
    # Commas between fields suggest decimal points, whatever training had.
    if trained == "," and has_new_commas and (doubtful := readings.doubtful(".")):
        raise ambiguous_number(feature.name, doubtful)
    return trained


def _check_no_new_percentages(feature: Feature, cells: Values) -> None:
    if feature.type == "numeric" and not feature.spelling.percent and holds(text_among(cells), "%"):
        raise Invalid(
            f"Column {quoted(feature.name)} holds percentages, but was learnt from a workbook's "
            "plain numbers, in which 45% is 0.45. Send such numbers, or train on xlsx or CSV."
        )


def _date_format(feature: Feature, cells: Values) -> str | None:
    trained = feature.spelling.date_format
    if feature.type != "datetime":
        return trained
    counts = ValueCounts.of(text_among(cells), feature.spelling.missing).stated
    if not dates.parse(counts.text, trained or dates.ISO).null_count:
        return trained
    readings = date_readings(counts, None, declared=False)
    complete = {one: stamps for one, stamps in readings.items() if not stamps.null_count}
    check_one_reading(feature.name, counts, complete)
    return next(iter(complete), trained)
