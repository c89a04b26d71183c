"""A file's bytes: opening them, and for text, having them in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, BinaryIO, TextIO, TypeAlias

import chardet
import pyarrow as pa

from app.errors import Invalid
from app.ingest.messages import quoted
from app.ingest.reading import Reading

Source: TypeAlias = Path | bytes
_PIECE = 1 << 17
_LOOKALIKES = ["cp1250", "cp1257", "cp1258", "big5hkscs", "cp874", "tis-620"]
"""A table has too few words to tell these from Windows-1252, which is far commoner."""
_MOST_JUDGED = 128 << 20
"""The detector needs its input in memory, in one piece."""
_WORDS_ALONE = bytes.maketrans(b'0123456789.,;-/"\t\r\n', b" " * 19)
"""The detector knows prose. Among a table's digits and separators, French looks like Japanese."""
_ACCENT = re.compile(rb"[\x80-\xff]")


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


def as_utf8(source: Source, reading: Reading) -> Source:
    encoding = reading.options.encoding or _detected_encoding(source, reading)
    reading.read_as.encoding = encoding = "utf-8" if encoding == "ascii" else encoding.lower()
    if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
        return source
    try:
        with open_bytes(source) as file:
            return saved(map(str.encode, codecs.iterdecode(pieces(file), encoding)), reading)
    except UnicodeError:
        raise Invalid(
            f"The file is not valid {encoding} text. Name its encoding with `encoding`."
        ) from None


def _detected_encoding(source: Source, reading: Reading) -> str:
    reading.claim_briefly(min(size_of(source), _MOST_JUDGED))
    with open_bytes(source) as file, io.BytesIO() as judged:
        for piece in islice(pieces(file), _MOST_JUDGED // _PIECE):
            judged.write(piece.translate(_WORDS_ALONE))
        words = judged.getvalue()
    found = chardet.detect(
        words,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_LOOKALIKES,
        max_bytes=_MOST_JUDGED,
    )
    if found["encoding"] is None:
        raise Invalid(
            "The file is not text, Parquet or a workbook. Save the table in one of those forms, "
            "or name its `encoding`."
        )
    encoding = found["encoding"].lower()
    trained = reading.expected and reading.expected.trained and reading.expected.trained.encoding
    if trained and _is_legacy(trained) and _is_legacy(encoding):
        return trained
    if _is_legacy(encoding) and (accent := _ACCENT.search(words)):
        around = words[max(accent.start() - 20, 0) : accent.start() + 20].split()
        word = next(word for word in around if not word.isascii()).decode(encoding, "ignore")
        reading.warn(f"Read as {encoding}, as in {quoted(word)}. `encoding` overrides this.")
    return encoding


def _is_legacy(encoding: str) -> bool:
    return not codecs.lookup(encoding).name.startswith(("utf", "ascii"))


def saved(content: Iterable[bytes], reading: Reading) -> Path:
    file = reading.scratch_file()
    for piece in content:
        reading.check_size(file.tell() + len(piece))
        file.write(piece)
    file.flush()
    return Path(file.name)
