"""A file's bytes: decompressed, and for text, in UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, BinaryIO, TextIO, TypeAlias

import chardet
import pyarrow as pa

from app.errors import Invalid
from app.ingest.messages import quoted
from app.ingest.reading import Reading

Source: TypeAlias = Path | bytes
_PIECE = 1 << 17
_LOOKALIKES = ["cp1250", "cp1257", "big5hkscs"]
"""A table has too few words to tell these from Windows-1252, which is far commoner."""
_ACCENTED = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")


def open_bytes(source: Source) -> BinaryIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def open_text(source: Source) -> TextIO:
    return io.TextIOWrapper(open_bytes(source), "utf-8-sig", newline="")


def open_native(source: Source) -> pa.NativeFile:
    """A file that Arrow reads without the GIL."""
    return pa.OSFile(str(source)) if isinstance(source, Path) else pa.BufferReader(source)


def size_of(source: Source) -> int:
    return source.stat().st_size if isinstance(source, Path) else len(source)


def first_bytes(source: Source, count: int) -> bytes:
    with open_bytes(source) as file:
        return file.read(count)


def pieces(file: IO[bytes] | io.BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: file.read(_PIECE), b"")


def decompressed(source: Source, reading: Reading) -> Source:
    if first_bytes(source, 2) != b"\x1f\x8b":
        return source
    try:
        with open_bytes(source) as packed, gzip.GzipFile(fileobj=packed) as file:
            return _saved(pieces(file), reading)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise Invalid("The gzip file is damaged or cut short. Compress it again.") from None


def as_utf8(source: Source, reading: Reading) -> Source:
    encoding = reading.options.encoding or _detected_encoding(source, reading)
    reading.read_as.encoding = encoding = "utf-8" if encoding == "ascii" else encoding.lower()
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return source
    try:
        with open_bytes(source) as file:
            return _saved(map(str.encode, codecs.iterdecode(pieces(file), encoding)), reading)
    except UnicodeError:
        raise Invalid(
            f"The file is not valid {encoding} text. Name its encoding with `encoding`."
        ) from None


def _detected_encoding(source: Source, reading: Reading) -> str:
    """Judged where the first accent is, which may be far into the file."""
    with open_bytes(source) as file:
        sample = next((piece for piece in pieces(file) if not piece.isascii()), b"")
        sample = sample + file.read(_PIECE) or first_bytes(source, 1024)
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_LOOKALIKES,
        max_bytes=len(sample),
        prefer_superset=not sample.isascii(),
    )
    if found["encoding"] is None:
        raise Invalid(
            "The file is not text, Parquet or xlsx. Save the table in one of those forms, or name "
            "its `encoding`."
        )
    encoding = found["encoding"].lower()
    if not encoding.startswith("utf") and (
        word := _ACCENTED.search(sample.decode(encoding, "ignore"))
    ):
        reading.warn(f"Read as {encoding}, as in {quoted(word[0])}. `encoding` overrides this.")
    return encoding


def _saved(content: Iterable[bytes], reading: Reading) -> Path:
    file = reading.scratch_file()
    for piece in content:
        reading.check_size(file.tell() + len(piece))
        file.write(piece)
    file.flush()
    return Path(file.name)
