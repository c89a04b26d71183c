"""Weka's ARFF, dense or sparse. Its header declares which columns are numbers."""

import re
from collections.abc import Iterator
from itertools import islice

import arff
import pyarrow as pa

from app.errors import Invalid
from app.ingest.formats.body import BATCH_CELLS
from app.ingest.formats.layout import column_names
from app.ingest.formats.lines import lines_of
from app.ingest.formats.source import Source
from app.ingest.messages import shortened
from app.ingest.reading import Reading

# The library knows no dates, so they are read as text.
_DATE = re.compile(r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""")
_NUMERIC = ("NUMERIC", "REAL", "INTEGER")


def read_arff(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "arff"
    try:
        return reading.gather(_batches(source, reading))
    except (arff.ArffException, ValueError, OverflowError, IndexError) as error:
        if isinstance(error, UnicodeError):
            raise
        line = getattr(error, "line", -1)
        where = f" on line {line:,}" if line > 0 else ""
        fault = shortened(re.sub(r"(?<=[a-z])([A-Z])", r" \1", type(error).__name__).lower())
        raise Invalid(
            f"The ARFF file is not valid{where}: {fault}. Mend it, or save the table as CSV."
        ) from None


def _batches(source: Source, reading: Reading) -> Iterator[pa.RecordBatch]:
    document = arff.load(_lines(source, reading), return_type=arff.DENSE_GEN)
    attributes = document["attributes"]
    names = column_names([name for name, _ in attributes], reading)
    types = [pa.float64() if kind in _NUMERIC else pa.string() for _, kind in attributes]
    n_cells = 0
    while rows := list(islice(document["data"], BATCH_CELLS // max(len(names), 1) + 1)):
        n_cells += len(rows) * len(names)
        reading.check_size(n_cells)
        yield pa.record_batch(list(map(pa.array, zip(*rows, strict=True), types)), names)


def _lines(source: Source, reading: Reading) -> Iterator[str]:
    n_columns = 0
    for line in lines_of(source):
        if line.lstrip()[:10].lower() == "@attribute":
            reading.check_width(n_columns := n_columns + 1)
            line = _DATE.sub(r"\1string", line).replace("\t", " ").lstrip()
        yield line
