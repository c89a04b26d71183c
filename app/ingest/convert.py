"""Cells to values of a known type and format. Upload and prediction both go through here."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import dates, numbers
from app.ingest.cells import is_mixed
from app.ingest.messages import quoted
from app.ingest.options import ColumnType
from app.ingest.profile import ParseFormat
from app.ingest.text import GAPS, Values, cleaned, is_text, joined, trimmed, without


def to_text(cells: Values, parse_format: ParseFormat) -> Values:
    if is_mixed(cells):
        return pc.coalesce(*(to_text(field, parse_format) for field in cells.flatten()))
    if pa.types.is_timestamp(cells.type):
        cells = pc.replace_substring(dates.written(cells, dates_only=False), "T00:00:00", "")
    elif not is_text(cells):
        cells = numbers.written(to_numbers(cells, parse_format))
    return without(cleaned(cells), ["", *parse_format.missing])


def to_levels(cells: Values, parse_format: ParseFormat) -> pa.DictionaryArray:
    """The same as `to_text`, as a dictionary. Each different text is cleaned only once."""
    encoded = joined(cells if is_text(cells) else to_text(cells, parse_format)).dictionary_encode()
    levels = to_text(encoded.dictionary, parse_format)
    if levels.equals(encoded.dictionary):
        return encoded
    return levels.dictionary_encode().take(encoded.indices)


def stated(text: Values, parse_format: ParseFormat) -> Values:
    """Trimmed text, with null for whatever means a missing number or date."""
    text = without(trimmed(text), GAPS.union(parse_format.missing))
    return numbers.without_unit(text, parse_format.unit) if parse_format.unit else text


def to_numbers(cells: Values, parse_format: ParseFormat) -> Values:
    """Floats, or integers if the cells are; null for what is missing or is not a number."""
    decimal = parse_format.decimal or "."
    if is_mixed(cells):
        return pc.coalesce(*(to_numbers(field, parse_format) for field in cells.flatten()))
    if pa.types.is_timestamp(cells.type):
        return pa.nulls(len(cells), pa.float64())
    if is_text(cells):
        cells = numbers.parse(stated(cells, parse_format), decimal)
    elif pa.types.is_floating(cells.type) and pc.any(nan := pc.is_nan(cells)).as_py():
        cells = pc.if_else(nan, None, cells)
    if not parse_format.missing:
        return cells
    codes = numbers.parse(pa.array(parse_format.missing), decimal).drop_null()
    if pc.any(pc.is_inf(codes)).as_py():
        codes = pa.concat_arrays([codes, pa.array([float("inf"), float("-inf")])])
    return pc.if_else(pc.is_in(cells.cast(pa.float64(), safe=False), codes), None, cells)


def to_exact_numbers(cells: Values, parse_format: ParseFormat) -> Values:
    """Like `to_numbers`, but integers where floats would merge long ids."""
    values = to_numbers(cells, parse_format)
    has_text = is_text(cells) or is_mixed(cells)
    if has_text and (pc.max(pc.abs(values)).as_py() or 0) >= numbers.EXACT_BELOW:
        digits = pc.if_else(values.is_valid(), to_text(cells, parse_format), None)
        integers = numbers.parse_integers(digits)
        return values if integers is None else integers
    return values


def to_labels(text: Values, parse_format: ParseFormat) -> Values:
    """Numbers as text in which 1.1 and 1.10 stay apart, as versions and section numbers must."""
    text = stated(text, parse_format)
    values = to_numbers(text, parse_format)
    fraction = f"^-?[0-9]+[{parse_format.decimal or '.'}][0-9]*[1-9]0*$"
    is_fraction = pc.and_(pc.match_substring_regex(text, fraction), values.is_valid())
    return pc.if_else(is_fraction, pc.replace_substring(text, ",", "."), numbers.written(values))


def to_timestamps(cells: Values, parse_format: ParseFormat) -> Values:
    """Null for what is missing or is not a date."""
    utc_offset = parse_format.utc_offset
    if is_mixed(cells):
        return pc.coalesce(*(to_timestamps(field, parse_format) for field in cells.flatten()))
    if pa.types.is_timestamp(cells.type):
        return dates.on_clock(cells, utc_offset)
    text = to_levels(cells, parse_format)
    date_format = parse_format.date_format or dates.ISO
    stamps = dates.parse(stated(text.dictionary, parse_format), date_format, utc_offset)
    stamps = stamps.take(text.indices)
    if is_text(cells):
        return stamps
    return pc.coalesce(stamps, dates.on_clock(dates.from_epoch(cells), utc_offset))


def to_zoned_text(cells: Values, parse_format: ParseFormat) -> Values:
    """Times as ISO 8601 text that holds both the clock as written and the instant."""
    instants = to_timestamps(cells, parse_format.model_copy(update={"utc_offset": None}))
    return dates.written_with_offsets(to_timestamps(cells, parse_format), instants)


def to_json(cells: Values) -> list[Any]:
    """Cells as they are, but for dates, which become ISO 8601 text."""
    if is_mixed(cells):
        rows = zip(*map(to_json, cells.flatten()), strict=True)
        return [next((cell for cell in row if cell is not None), None) for row in rows]
    if pa.types.is_timestamp(cells.type):
        cells = to_text(cells, ParseFormat())
    elif pa.types.is_floating(cells.type):
        floats = cells.to_pylist()
        return [int(x) if x is not None and numbers.is_exact_whole(x) else x for x in floats]
    return list(cells.to_pylist())


def strictly(
    cells: Values,
    name: str,
    kind: ColumnType,
    parse_format: ParseFormat,
    rows: Sequence[int] | None = None,
) -> Values:
    """Numbers or timestamps, refusing any cell that is neither that nor missing."""
    values = (to_exact_numbers if kind == "numeric" else to_timestamps)(cells, parse_format)
    if values.null_count == cells.null_count or parse_format.words_are_missing:
        return values
    unread = pc.indices_nonzero(pc.and_(cells.is_valid(), values.is_null()))
    text = stated(to_text(cells.take(unread), parse_format), parse_format)
    if kind == "numeric":
        # -999.0 is a number, though the code -999 makes it missing.
        as_numbers = numbers.parse(text, parse_format.decimal or ".")
        text = pc.if_else(as_numbers.is_null(), text, None)
    place = pc.index(text.is_valid(), True).as_py()
    if place < 0:
        return values
    cell = text[place].as_py()
    unit = numbers.unit_of(cell) if kind == "numeric" else None
    if unit and not parse_format.unit and re.search(rf"[\W_]{re.escape(unit)}\W?$", name):
        # The column's name states this very unit, as `weight_kg` or `Weight (kg)` does.
        return strictly(cells, name, kind, parse_format.model_copy(update={"unit": unit}), rows)
    row = (range(len(cells)) if rows is None else rows)[unread[place].as_py()]
    raise unreadable(name, kind, parse_format, cell, row)


def unreadable(
    name: str, kind: ColumnType, parse_format: ParseFormat, cell: object, row: int
) -> Invalid:
    example = datetime(2024, 1, 31).strftime(parse_format.date_format or dates.ISO)
    wanted = {"numeric": "a number", "datetime": f"a date such as {example}"}.get(kind, "text")
    if kind == "numeric" and (unit := numbers.unit_of(str(cell))):
        known = quoted(parse_format.unit) if parse_format.unit else "not known"
        wanted += f" without the unit {quoted(unit)}, since the column's own unit is {known}"
    return Invalid(
        f"Column {quoted(name)} holds {quoted(cell)} in row {row}. Send {wanted}, or leave the "
        "value missing."
    )
