"""The steps of an upload, in order."""

from contextlib import closing
from io import RawIOBase
from pathlib import Path

from app.ingest.formats import read_cells
from app.ingest.options import ReadLimits, ReadOptions
from app.ingest.reading import Reading
from app.ingest.schema_inference import infer_schema
from app.ingest.writing import Written, write_table


def ingest(
    source: Path | bytes,
    destination: Path | RawIOBase,
    options: ReadOptions,
    limits: ReadLimits,
    scratch: Path | None = None,
) -> Written:
    """Read a user's file, and write it to `destination` as typed Parquet."""
    with closing(Reading(options, limits, scratch)) as reading:
        cells = read_cells(source, reading)
        return write_table(cells, infer_schema(cells, reading), destination, reading)
