"""How to read new values: as training's were written, unless they show otherwise."""

import pyarrow as pa

from app.encoding.schema import Feature
from app.ingest import dates
from app.ingest.convert import stated
from app.ingest.inference import Tally, check_one_reading, date_readings
from app.ingest.numbers import DecimalMark, Readings, ambiguous_number, shared_mark
from app.ingest.profile import ParseFormat
from app.ingest.reading import Reading
from app.ingest.text import Values, is_text


def spelling_in_json(feature: Feature, text: Values) -> ParseFormat:
    mark = _mark(feature, Readings.of(stated(text, feature.spelling)), None)
    return feature.spelling.model_copy(update={"decimal": mark})


def spellings_in_file(
    features: list[Feature], cells: pa.Table, reading: Reading
) -> list[ParseFormat]:
    options = reading.options
    readings = {
        feature.name: Readings.of(stated(cells[feature.name], feature.spelling))
        for feature in features
        if feature.type == "numeric" and is_text(cells[feature.name]) and not options.decimal
    }
    shown = shared_mark(one.evident_mark for one in readings.values())
    between_commas = reading.read_as.delimiter == ","
    return [
        ParseFormat(
            decimal=_mark(feature, readings[feature.name], shown, between_commas)
            if feature.name in readings
            else options.decimal,
            date_format=options.date_format or _date_format(feature, cells[feature.name]),
            unit=feature.spelling.unit,
            missing=feature.spelling.missing + options.missing,
        )
        for feature in features
    ]


def _mark(
    feature: Feature, readings: Readings, shown: DecimalMark | None, between_commas: bool = False
) -> DecimalMark | None:
    if mark := readings.evident_mark or shown:
        return mark
    trained = feature.spelling.decimal
    if trained is None and (doubtful := readings.doubtful(",")):
        raise ambiguous_number(feature.name, doubtful)
    # Commas between fields suggest decimal points, whatever training had.
    if trained == "," and between_commas and (doubtful := readings.doubtful(".")):
        raise ambiguous_number(feature.name, doubtful)
    return trained


def _date_format(feature: Feature, cells: Values) -> str | None:
    trained = feature.spelling.date_format
    if feature.type != "datetime" or not is_text(cells):
        return trained
    tally = Tally.of(cells, feature.spelling.missing).stated
    if not dates.parse(tally.text, trained or dates.ISO).null_count:
        return trained
    readings = date_readings(tally, None, declared=False)
    complete = {one: stamps for one, stamps in readings.items() if not stamps.null_count}
    check_one_reading(feature.name, tally, complete)
    return next(iter(complete), trained)
