"""Columns from formats in which each cell has a type of its own: workbooks and JSON.

A typed value is never read again as text. While a file is read, such a column is a struct with a
field for each type, and it stays one only if it does hold several.
"""

from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

from app.ingest.dates import TIMESTAMP
from app.ingest.numbers import EXACT_BELOW
from app.ingest.text import Values, is_text, joined

MIXED = pa.struct([("text", pa.string()), ("number", pa.float64()), ("moment", TIMESTAMP)])


def mixed_column(cells: Sequence[Any]) -> pa.StructArray:
    """Each cell goes in one of the fields, or in none if it is missing."""
    kinds = set(map(type, cells)) - {type(None)}
    fields = [pa.nulls(len(cells), field.type) for field in MIXED]
    if kinds == {str}:
        fields[0] = pa.array(cells, pa.string())
    elif kinds == {float}:
        fields[1] = pa.array(cells, pa.float64())
    elif kinds:
        by_field = zip(*map(_by_field, cells), strict=True)
        fields = [pa.array(part, field.type) for part, field in zip(by_field, MIXED, strict=True)]
    return pa.StructArray.from_arrays(fields, fields=MIXED)


def _by_field(cell: Any) -> tuple[str | None, float | None, datetime | None]:
    if isinstance(cell, bool):
        return str(cell).lower(), None, None
    # A long id goes as its digits, which a float would round.
    if isinstance(cell, float | Decimal) or (isinstance(cell, int) and abs(cell) < EXACT_BELOW):
        return None, float(cell), None
    if isinstance(cell, date):
        return None, None, cell if isinstance(cell, datetime) else datetime.combine(cell, time())
    return None if cell is None else str(cell), None, None


def is_mixed(cells: Values) -> bool:
    return bool(cells.type == MIXED)


def narrowed(cells: Values) -> Values:
    """A mixed column as a plain one, if its cells turn out to have one type."""
    if not is_mixed(cells):
        return cells
    fields = cells.flatten()
    used = [field for field in fields if field.null_count < len(field)] or fields[:1]
    return cells if used[1:] else used[0]


def narrowed_table(table: pa.Table) -> pa.Table:
    return pa.table(list(map(narrowed, table.columns)), table.column_names)


def text_among(cells: Values) -> Values:
    """The cells that are text, with null for the others."""
    if is_mixed(cells):
        return cells.flatten()[0]
    return cells if is_text(cells) else pa.nulls(len(cells), pa.string())


def with_numbers(cells: Values, numbers: Values) -> Values:
    """A mixed column with other numbers in place of its own."""
    text, _, moments = map(joined, cells.flatten())
    return pa.StructArray.from_arrays([text, joined(numbers), moments], fields=MIXED)
