"""Decoding a long JSON array a piece at a time, since a decoder holds the interpreter's lock.

Where to cut is a guess. It is proved by the piece before it being valid JSON once it is closed.
"""

import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec

Piece = TypeVar("Piece")

PIECE_BYTES = 1 << 18
BAD_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

BETWEEN_ROWS = re.compile(rb",(?=\s*[\[{])")
BETWEEN_VALUES = re.compile(rb",")


def decode_in_pieces(
    text: bytes | memoryview,
    comma: re.Pattern[bytes],
    brackets: tuple[bytes, bytes],
    decode: Callable[[bytes], Piece],
) -> Iterator[Piece]:
    """`brackets` are what opens a piece that follows a cut, and what closes one before a cut."""
    start, opening, span = 0, b"", PIECE_BYTES
    while start + 2 * span < len(text):
        cut = comma.search(text, start + span, start + 2 * span)
        span *= 2
        if cut is None:
            continue
        try:
            piece = decode(b"".join([opening, text[start : cut.start()], brackets[1]]))
        except BAD_JSON:
            continue
        yield piece
        start, opening, span = cut.end(), brackets[0], PIECE_BYTES
    yield decode(b"".join([opening, text[start:]]))
