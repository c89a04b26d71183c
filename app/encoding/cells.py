"""A table's cells back as the values that a user would recognise."""

import numpy as np

from app.encoding.schema import Feature, Label
from core.arrays import Ints
from core.data.table import Table

MAX_TEXT = 200
NEW_LEVEL = "(not seen in training)"


def cells_of(feature: Feature, table: Table, column: int, rows: Ints) -> list[Label | None]:
    """None for a missing value, a date in ISO form, and only the start of a long text."""
    values, kind = table.values[rows, column], table.columns[column].kind
    is_known = ~np.isnan(values)
    known, cells = values[is_known], np.full(len(values), None, object)
    if kind == "category":
        # The code of an unseen level is -1.
        cells[is_known] = np.array([*feature.levels, NEW_LEVEL], object)[known.astype(np.int64)]
    elif kind == "text":
        strings = table.texts[column].strings[known.astype(np.int64)]
        cells[is_known] = [text[:MAX_TEXT] for text in strings]
    elif kind == "date":
        moments = known.astype(np.int64).astype("datetime64[ms]")
        cells[is_known] = np.datetime_as_string(moments, unit="auto").tolist()
    else:
        cells[is_known] = known.tolist()
    listed: list[Label | None] = cells.tolist()
    return listed
