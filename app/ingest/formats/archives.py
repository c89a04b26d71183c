"""The table inside a gzip or zip file."""

import errno
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate

from isal import igzip, igzip_lib

from app.budget import claim
from app.errors import Invalid
from app.ingest.formats.source import Source, first_bytes, open_bytes, pieces, saved, size_of
from app.ingest.messages import listed, quoted
from app.ingest.reading import Reading

_MOST_LAYERS = 3
_BEST_RATIO = 1032
"""Deflate cannot shrink anything further than this."""
_ENTRY_BYTES = 700
_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv|data|parquet|jsonl?|xlsx?|ods|arff)(\.gz)?$")
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.)|/$")
_ZIP_FAULTS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError
_WORKBOOK_PARTS = {"[Content_Types].xml", "xl/workbook.xml", "content.xml"}


def unpacked(source: Source, reading: Reading) -> Source:
    """A workbook is a zip file too, and is left as it is."""
    for _ in range(_MOST_LAYERS + 1):
        start = first_bytes(source, 4)
        if start.startswith(b"\x1f\x8b"):
            source = _from_gzip(source, reading)
        elif start == b"PK\x03\x04" and (member := _from_zip(source, reading)):
            source = member
        else:
            return source
    raise Invalid("The file is archives within archives. Send the table itself.")


@contextmanager
def open_zip(source: Source) -> Iterator[zipfile.ZipFile]:
    try:
        with open_bytes(source) as file, zipfile.ZipFile(file) as archive:
            yield archive
    except _ZIP_FAULTS as error:
        # Seeking to a damaged offset gives EINVAL. Any other number is a fault of the disk.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Invalid(
            "The zip file or workbook is damaged, cut short or encrypted. Save it again."
        ) from None


def _from_gzip(source: Source, reading: Reading) -> Source:
    def content() -> Iterator[bytes]:
        with open_bytes(source) as packed, igzip.GzipFile(fileobj=packed) as file:
            yield from pieces(file)

    try:
        # Measuring first is quick, and spares writing a bomb out as far as the limit.
        if size_of(source) * _BEST_RATIO > reading.limits.max_bytes:
            for n_bytes in accumulate(map(len, content())):
                reading.check_size(n_bytes)
        return saved(content(), reading)
    except (igzip.BadGzipFile, EOFError, igzip_lib.IsalError):  # type: ignore[misc]
        raise Invalid("The gzip file is damaged or cut short. Compress it again.") from None


def _from_zip(source: Source, reading: Reading) -> Source | None:
    with open_bytes(source) as file:
        claim(_ENTRY_BYTES * sum(piece.count(b"PK\x01\x02") for piece in pieces(file)))
    with open_zip(source) as archive:
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return None
        members = [one for one in archive.infolist() if not _CLUTTER.search(one.filename)]
        tables = [one for one in members if _TABLE_NAME.search(one.filename)] or members
        if len(tables) != 1:
            held = listed(one.filename for one in tables) or "no file"
            raise Invalid(f"The zip archive holds {held}. Send one table, zipped or not.")
        (table,) = tables
        if table.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Invalid("The zip archive uses a rare compression. Zip it again, with deflate.")
        if members[1:]:
            reading.warn(f"Read {quoted(table.filename)}, and no other file of the archive.")
        reading.check_size(table.file_size)
        with archive.open(table) as content:
            return saved(pieces(content), reading)
