"""Every column's type, parse format and profile, decided from the whole table.

A column that fits two readings takes the one that the file's other columns show. If they show none,
the file is refused: nothing is guessed.
"""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import convert
from app.ingest.date_inference import may_be_serials
from app.ingest.dates import RIVAL_FORMATS
from app.ingest.describe import MOST_LABELS
from app.ingest.messages import listed, quoted
from app.ingest.numbers import shared_mark
from app.ingest.profile import Column
from app.ingest.reading import Reading
from app.ingest.text import Values, is_text
from app.ingest.type_inference import Conventions, Inferred, infer_type

_BYTES_PER_ROW = 18
_SIDE_BY_SIDE = 256 << 20
"""Columns that take more memory than this together are profiled in turn."""


def infer_schema(table: pa.Table, reading: Reading) -> list[Column]:
    names, options = table.column_names, reading.options
    if unknown := sorted(options.declared_types.keys() - names):
        raise Invalid(
            f"`type` names {listed(unknown)}, which the file lacks. Its columns are "
            f"{listed(names, 20)}."
        )

    def look(name: str, conventions: Conventions | None = None) -> Inferred | None:
        inferred = infer_type(name, table[name], reading, conventions)
        if inferred:
            inferred.column.n_labels = _n_labels(inferred.column, table[name])
        reading.release_pages()
        return inferred

    longest = max(map(_memory, table.columns))
    n_threads = min(reading.threads, len(names), max(_SIDE_BY_SIDE // longest, 1))
    reading.claim_beside_table(n_threads * longest)
    with ThreadPoolExecutor(n_threads) as pool:
        first_looks = list(pool.map(look, names))
    clear = list(filter(None, first_looks))
    conventions = Conventions(
        options.decimal or shared_mark(inferred.shown_decimal for inferred in clear),
        frozenset(filter(None, (inferred.column.spelling.date_format for inferred in clear))),
    )
    columns = []
    for name, first_look in zip(names, first_looks, strict=True):
        inferred = first_look or look(name, conventions)
        assert inferred, "with the conventions known, a column is settled or refused"
        column = inferred.column
        if column.type == "numeric" and conventions.decimal == "," and not inferred.shown_decimal:
            column.spelling.decimal = ","
        column.spelling.percent |= name in reading.percent_columns
        column.spelling.quoted = reading.quotes_text and column.holds_strings
        may_be_index = column.whole or column.n_distinct == len(table)
        column.row_labels = name in reading.index_columns or (
            name == reading.unnamed_column and may_be_index
        )
        reading.warnings += inferred.warnings
        if name not in options.declared_types and may_be_serials(column):
            reading.warn(
                f"Column {quoted(name)} is read as numbers, but may hold dates as a spreadsheet "
                f"counts them. If so, give `type={name}:datetime`."
            )
        columns.append(column)
    date_formats = filter(None, (column.spelling.date_format for column in columns))
    reading.read_as.decimal = conventions.decimal or "."
    reading.read_as.date_format = options.date_format or max(
        date_formats, key=RIVAL_FORMATS.__contains__, default=None
    )
    return columns


def _memory(cells: Values) -> int:
    """What profiling takes: the column's values sorted, or its text counted."""
    return _BYTES_PER_ROW * len(cells) + (int(cells.nbytes) if is_text(cells) else 0)


def _n_labels(column: Column, cells: Values) -> int | None:
    if column.type != "numeric" or column.whole or column.n_distinct > MOST_LABELS:
        return None
    if not is_text(cells) or len(texts := cells.unique().drop_null()) == column.n_distinct:
        return None
    count = pc.count_distinct(convert.to_labels(texts, column.spelling)).as_py()
    return count if count > column.n_distinct else None
