"""Cells to values of a known type and spelling. Upload and prediction both go through here."""

import pyarrow as pa
import pyarrow.compute as pc

from app.ingest import dates, numbers
from app.ingest.profile import ParseFormat
from app.ingest.text import GAPS, Values, is_text, joined, trimmed, without


def to_text(cells: Values, spelling: ParseFormat) -> Values:
    if pa.types.is_timestamp(cells.type):
        cells = dates.written(cells, dates_only=False)
        cells = pc.replace_substring(cells, "T00:00:00", "")
    elif not is_text(cells):
        cells = to_numbers(cells, spelling).cast(pa.string())
    return without(trimmed(cells), ["", *spelling.missing])


def to_levels(cells: Values, spelling: ParseFormat) -> pa.DictionaryArray:
    """The same as `to_text`, as a dictionary. Each different text is cleaned only once."""
    encoded = joined(cells if is_text(cells) else to_text(cells, spelling)).dictionary_encode()
    levels = to_text(encoded.dictionary, spelling)
    if levels.equals(encoded.dictionary):
        return encoded
    return levels.dictionary_encode().take(encoded.indices)


def stated(text: Values, spelling: ParseFormat) -> Values:
    """Trimmed text, with null for whatever means a missing number or date."""
    text = without(trimmed(text), GAPS.union(spelling.missing))
    return numbers.without_unit(text, spelling.unit) if spelling.unit else text


def to_numbers(cells: Values, spelling: ParseFormat) -> Values:
    """Floats, or integers if the cells are; null for what is missing or is not a number."""
    if is_text(cells):
        cells = numbers.parse(stated(cells, spelling), spelling.decimal or ".")
    elif pa.types.is_floating(cells.type) and pc.any(nan := pc.is_nan(cells)).as_py():
        cells = pc.if_else(nan, None, cells)
    if not spelling.missing:
        return cells
    codes = numbers.parse(pa.array(spelling.missing), spelling.decimal or ".").drop_null()
    if pc.any(pc.is_inf(codes)).as_py():
        codes = pa.concat_arrays([codes, pa.array([float("inf"), float("-inf")])])
    return pc.if_else(pc.is_in(cells.cast(pa.float64(), safe=False), codes), None, cells)


def to_timestamps(cells: Values, spelling: ParseFormat) -> Values:
    """Null for what is missing or is not a date."""
    if pa.types.is_timestamp(cells.type):
        return cells
    text = to_levels(cells, spelling)
    stamps = dates.parse(stated(text.dictionary, spelling), spelling.date_format or dates.ISO)
    return stamps.take(text.indices)


def to_exact_numbers(cells: Values, spelling: ParseFormat) -> Values:
    """Like `to_numbers`, but integers where floats would merge long ids."""
    values = to_numbers(cells, spelling)
    if is_text(cells) and (pc.max(pc.abs(values)).as_py() or 0) >= numbers.EXACT_BELOW:
        integers = numbers.parse_integers(pc.if_else(values.is_valid(), trimmed(cells), None))
        return values if integers is None else integers
    return values
