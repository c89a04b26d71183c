"""Columns of text, and which of their cells stand for no value."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Values: TypeAlias = Any
"""An Arrow array, chunked or not."""

NO_TEXT = pa.scalar(None, pa.string())
_WORDS = ["na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nil", "missing", "<na>", "nat"]
_SIGNS = ["", "?", "-", "--", "–", "—", ".", "..", "...", "\\N", "NaN", "NaT"]
_SPREADSHEET_ERRORS = [
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"),
    *("#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#N/D", "#¡DIV/0!", "#¡VALOR!"),
]
GAPS = frozenset(
    [case(word) for word in _WORDS for case in (str.lower, str.upper, str.title)]
    + _SIGNS
    + _SPREADSHEET_ERRORS
)
"""Missing among numbers and dates. In a column of text, all but the empty one are values."""


def is_text(values: Values) -> bool:
    return bool(pa.types.is_string(values.type))


def trimmed(text: Values) -> Values:
    return pc.utf8_trim_whitespace(text)


def cleaned(text: Values) -> Values:
    """Trimmed, and with accents composed, so that texts that look the same are the same."""
    text = trimmed(text)
    return text if pc.all(pc.string_is_ascii(text)).as_py() else pc.utf8_normalize(text, "NFC")


def clean(cell: str) -> str:
    """`cleaned`, for one text."""
    return unicodedata.normalize("NFC", cell.strip())


def without(text: Values, unwanted: Iterable[str]) -> Values:
    """The text, with null in place of the unwanted cells."""
    found = pc.is_in(text, options=_lookup(frozenset(unwanted)))
    return pc.if_else(found, NO_TEXT, text) if pc.any(found).as_py() else text


@lru_cache(maxsize=64)
def _lookup(texts: frozenset[str]) -> pc.SetLookupOptions:
    return pc.SetLookupOptions(pa.array(texts, pa.string()))


def holds(text: Values, part: str) -> bool:
    """Searching the raw bytes is many times quicker, and mostly shows that no cell has it."""
    chunks = text.chunks if isinstance(text, pa.ChunkedArray) else [text]
    return any(
        part.encode() in bytes(chunk.buffers()[2] or b"")
        and pc.any(pc.match_substring(chunk, part)).as_py()
        for chunk in chunks
    )


def only_matching(text: Values, pattern: str) -> Values:
    """The text, with null in place of the cells that do not match."""
    return pc.if_else(pc.match_substring_regex(text, pattern), text, NO_TEXT)


def joined(values: Values) -> Values:
    if not isinstance(values, pa.ChunkedArray):
        return values
    return values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
