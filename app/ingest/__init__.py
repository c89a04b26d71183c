"""A user's file, in any format, to a typed table.

`formats` splits a file into cells, `schema_inference` decides from whole columns what they mean,
`convert` applies that decision, `writing` stores the result as Parquet, and `stored_table` reads
it. Prediction shares all but the inference, whose answers it takes from training. `appending` joins
two stored tables without touching their cells, and `revision` writes cells again.
"""

from app.ingest.options import ColumnType, ReadAs, ReadLimits, ReadOptions
from app.ingest.profile import Column, Profile
from app.ingest.stored import read_rows
from app.ingest.stored_table import StoredTable
from app.ingest.upload import ingest

__all__ = [
    "Column",
    "ColumnType",
    "Profile",
    "ReadAs",
    "ReadLimits",
    "ReadOptions",
    "StoredTable",
    "ingest",
    "read_rows",
]
