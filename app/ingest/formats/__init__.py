"""A file of any format to a table of cells.

A column of the result is text, unless the format has types of its own or it plainly holds numbers.
The format is told from the content: names and media types are too often wrong.
"""

import re

import pyarrow as pa

from app.errors import Invalid
from app.ingest.formats.archives import unpacked
from app.ingest.formats.arff import read_arff
from app.ingest.formats.delimited import read_delimited
from app.ingest.formats.json_file import read_json
from app.ingest.formats.parquet import read_parquet
from app.ingest.formats.source import Source, as_utf8, first_bytes, size_of
from app.ingest.formats.workbook import read_workbook, workbook_format
from app.ingest.reading import Reading

_PARQUET = re.compile(rb"(?s)PAR[1E](?:\x15|...\0)")
"""Then comes a page's header or, if that is encrypted, its length. A CSV has neither."""
_JSON = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:(?://|```).*\n)*\s*"
    rb'(?:\[\s*[\[\]{]|\{\s*(?:\}|"(?:[^"\\]|\\.)*"\s*:))'
)
_ARFF = re.compile(rb"(?i)(?:\xef\xbb\xbf)?(?:\s*%.*\n)*\s*@relation\s")
_MARKUP = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml)")
_OTHER_FORMATS = {
    b"%PDF-": "a PDF document",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"ARROW1": "an Arrow file",
}


def read_cells(source: Source, reading: Reading) -> pa.Table:
    reading.check_size(size_of(source))
    source = unpacked(source, reading)
    start = first_bytes(source, 8)
    if not start:
        raise Invalid("The file is empty. Send a table with at least one row.")
    if _PARQUET.match(start):
        return read_parquet(source, reading)
    if kind := workbook_format(source):
        reading.read_as.format = kind
        return read_workbook(source, reading)
    for signature, description in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise _unsupported(description)
    source = as_utf8(source, reading)
    start = first_bytes(source, 1 << 16)
    if _MARKUP.match(start):
        raise _unsupported("a web page or XML")
    try:
        if _ARFF.match(start):
            return read_arff(source, reading)
        if _JSON.match(start) and not reading.options.delimiter:
            return read_json(source, reading)
        return read_delimited(source, reading)
    except UnicodeError:
        raise Invalid(
            "Part of the file is not valid UTF-8 text. Name its encoding, as in "
            "`encoding=windows-1252`."
        ) from None


def _unsupported(description: str) -> Invalid:
    return Invalid(f"The file is {description}. Save the table as CSV, Parquet, JSON or xlsx.")
