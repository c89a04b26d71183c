"""Every column's type, spelling and profile, decided from the whole table.

A column that fits two readings takes the one that the file's other columns show. If they show none,
the file is refused: nothing is guessed.
"""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from app.errors import Invalid
from app.ingest.dates import RIVAL_FORMATS
from app.ingest.messages import listed
from app.ingest.numbers import shared_mark
from app.ingest.profile import Column
from app.ingest.reading import Reading
from app.ingest.verdicts import Habits, Verdict, judge


def survey(table: pa.Table, reading: Reading) -> list[Column]:
    names, options = table.column_names, reading.options
    if unknown := sorted(options.declared_types.keys() - names):
        raise Invalid(
            f"`type` names {listed(unknown)}, which the file lacks. Its columns are "
            f"{listed(names, 20)}."
        )

    def look(name: str, habits: Habits | None = None) -> Verdict | None:
        verdict = judge(name, table[name], reading, habits)
        reading.release_pages()
        return verdict

    with ThreadPoolExecutor(reading.threads) as pool:
        first_looks = list(pool.map(look, names))
    clear = list(filter(None, first_looks))
    habits = Habits(
        options.decimal or shared_mark(verdict.shown_decimal for verdict in clear),
        frozenset(filter(None, (verdict.column.spelling.date_format for verdict in clear))),
    )
    columns = []
    for name, first_look in zip(names, first_looks, strict=True):
        verdict = first_look or look(name, habits)
        assert verdict, "with the habits known, a column is settled or refused"
        column = verdict.column
        if column.type == "numeric" and habits.decimal == "," and not verdict.shown_decimal:
            column.spelling.decimal = ","
        is_index = column.whole or column.n_distinct == len(table)
        column.row_labels = name == reading.row_labels and is_index
        reading.warnings += verdict.warnings
        columns.append(column)
    date_formats = filter(None, (column.spelling.date_format for column in columns))
    reading.read_as.decimal = habits.decimal or "."
    reading.read_as.date_format = options.date_format or max(
        date_formats, key=RIVAL_FORMATS.__contains__, default=None
    )
    return columns
