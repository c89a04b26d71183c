"""Weka's ARFF, dense or sparse. Its header declares which columns are numbers.

liac-arff is old, but so is the format, and scikit-learn carries the same reader. SciPy's takes no
strings or sparse rows, and holds the whole file in memory.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import arff
import pyarrow as pa

from app.errors import Invalid
from app.ingest.formats.body import BATCH_CELLS
from app.ingest.formats.layout import column_names
from app.ingest.formats.lines import lines_of
from app.ingest.formats.source import Source
from app.ingest.reading import Reading

# The library knows no dates, so they are read as text.
_DATE = re.compile(r"""(?i)^(\s*@attribute\s+(?:'[^']*'|"[^"]*"|\S+)\s+)date\b.*""")
_NUMERIC = ("NUMERIC", "REAL", "INTEGER")


def read_arff(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "arff"
    number = 0

    def lines() -> Iterator[str]:
        nonlocal number
        n_columns = 0
        for line in lines_of(source):
            number += 1
            if line.lstrip()[:10].lower() == "@attribute":
                reading.check_width(n_columns := n_columns + 1)
                line = _DATE.sub(r"\1string", line).replace("\t", " ").lstrip()
            yield line

    try:
        return reading.gather(_batches(arff.load(lines(), return_type=arff.DENSE_GEN), reading))
    except UnicodeError:
        raise
    except (arff.ArffException, ValueError, OverflowError, LookupError, TypeError):
        raise Invalid(
            f"The ARFF file is not valid on line {number:,}. Mend it, or save the table as CSV."
        ) from None


def _batches(document: dict[str, Any], reading: Reading) -> Iterator[pa.RecordBatch]:
    attributes = document["attributes"]
    names = column_names([name for name, _ in attributes], reading)
    types = [pa.float64() if kind in _NUMERIC else pa.string() for _, kind in attributes]
    n_cells = 0
    while rows := list(islice(document["data"], BATCH_CELLS // max(len(names), 1) + 1)):
        n_cells += len(rows) * len(names)
        reading.check_size(n_cells)
        yield pa.record_batch(list(map(pa.array, zip(*rows, strict=True), types)), names)
