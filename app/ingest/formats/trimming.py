"""What a spreadsheet leaves around a table: unnamed empty columns, and a row of totals."""

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from app.ingest import convert, numbers
from app.ingest.cells import text_among
from app.ingest.formats.layout import Layout
from app.ingest.messages import quoted
from app.ingest.profile import ParseFormat
from app.ingest.reading import Reading
from app.ingest.text import Values, is_text, trimmed

_TOTAL = re.compile(r"(?i)(?:grand )?totals?:?|sum(?:me)?:?|gesamt:?")


def without_empty_margin(table: pa.Table, layout: Layout, reading: Reading) -> pa.Table:
    unnamed = [*layout.names[layout.n_named :], *filter(None, [reading.unnamed_column])]
    table = table.drop_columns([name for name in set(unnamed) if _is_empty(table[name])])
    reading.check_width(table.num_columns)
    return _without_totals(table, reading)


def _is_empty(column: Values) -> bool:
    return is_text(column) and not pc.any(pc.not_equal(trimmed(column), "")).as_py()


def _without_totals(table: pa.Table, reading: Reading) -> pa.Table:
    """A last row counts as totals only if it says so and some column adds up."""
    labels = [(text_among(column[-1:])[0].as_py() or "").strip() for column in table.columns]
    label = next(filter(_TOTAL.fullmatch, labels), None)
    if label is None or len(table) < 3 or not any(map(_adds_up, table.columns)):
        return table
    reading.warn(f"Set aside the last row, {quoted(label)}, which holds the sums of those above.")
    return table.slice(0, len(table) - 1)


def _adds_up(column: Values) -> bool:
    for mark in numbers.MARKS:
        values = convert.to_numbers(column, ParseFormat(decimal=mark))
        total, above = values[-1].as_py(), pc.sum(values[:-1]).as_py()
        if total and above and math.isclose(total, above, rel_tol=1e-3):
            return True
    return False
