"""The two JSON forms of a prediction request, taken apart into rows.

The body is in memory already, so it goes to msgspec, which is several times as fast as a streaming
parser. The rows are counted before any is decoded.
"""

import json
from collections.abc import Iterator
from itertools import count

import msgspec
from msgspec import Raw
from msgspec.json import Decoder

from app.budget import claim
from app.encoding.json_pieces import BAD_JSON, BETWEEN_ROWS, PIECE_BYTES, decode_in_pieces
from app.errors import Invalid
from app.ingest.formats.json_rows import JsonRows, unique_keys
from app.ingest.messages import shortened
from app.ingest.reading import check_prediction_rows

FORMS = 'Send {"rows": [{"name": value}]} or {"columns": ["name"], "data": [[value]]}.'


class Request(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    rows: list[Raw] | None = None
    columns: list[str] | None = None
    data: list[Raw] | None = None
    index: Raw = Raw()
    """The row labels of pandas' `split` form."""


class _Sequel(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A later piece of a long request, which goes on with the rows that were cut off."""

    more: list[Raw]
    columns: list[str] | None = None
    index: Raw = Raw()


_REQUEST, _SEQUEL, _ANY = Decoder(Request), Decoder(_Sequel), Decoder()
_MEMORY_PER_BYTE = 20
_BATCH_BYTES = 1 << 15
"""So little text that its objects stay in the processor's cache."""
_OPENING, _CLOSING = b'{"more":[', b"]}"
_LONGEST_PIECE = 16 * PIECE_BYTES


def parse_request(body: bytes, max_rows: int) -> tuple[list[Raw], tuple[str, ...] | None]:
    """The rows, and if they are lists rather than objects, the names of their columns."""
    claim(len(body))  # The rows point into copies of its pieces.
    try:
        request = _in_pieces(body, max_rows) or _whole(body, max_rows)
    except msgspec.ValidationError as error:
        raise Invalid(f"The body is in neither form: {shortened(str(error))}. {FORMS}") from None
    except BAD_JSON as error:
        raise bad_json("The body", error) from None
    names = request.columns
    rows, stray = (request.rows, request.data) if names is None else (request.data, request.rows)
    if not rows or stray is not None:
        raise Invalid(f"The body needs one or more rows, in one of two forms. {FORMS}")
    check_prediction_rows(len(rows), max_rows)
    return rows, None if names is None else tuple(names)


def decode_rows(rows: list[Raw], columns: tuple[str, ...] | None) -> Iterator[JsonRows]:
    """A few at a time, which bounds the memory and lets other threads run."""
    longest = max(map(len, rows))
    claim(_MEMORY_PER_BYTE * longest)
    height = _BATCH_BYTES // longest + 1
    for first in range(0, len(rows), height):
        text = b"[%b]" % b",".join(rows[first : first + height])
        try:
            batch = _ANY.decode(text)
            decoded = JsonRows(batch, columns, first)
            # The quick decoder keeps the last of a repeated key. That leaves fewer than were sent.
            if columns is None and text.count(b'":') > sum(map(len, batch)):
                json.loads(text, object_pairs_hook=unique_keys)
        except BAD_JSON as error:
            raise bad_json("A row", error) from None
        yield decoded


def bad_json(part: str, error: Exception) -> Invalid:
    return Invalid(
        f"{part} is not valid JSON: {shortened(str(error).removeprefix('JSON is malformed: '))}. "
        "Numbers must be finite, without NaN or Infinity; a missing value is null."
    )


def _in_pieces(body: bytes, max_rows: int) -> Request | None:
    """None if it is odd in any way. Decoding it whole then names the fault and its place."""
    pieces = decode_in_pieces(body, BETWEEN_ROWS, (_OPENING, _CLOSING), _decode_piece)
    try:
        if not isinstance(request := next(pieces), Request):
            return None
        rows = request.rows or request.data or []
        for piece in pieces:
            if not isinstance(piece, _Sequel):
                return None
            rows += piece.more
            if piece.columns is not None:
                request.columns = piece.columns
            check_prediction_rows(len(rows), max_rows)
    except BAD_JSON:
        return None
    return request


def _decode_piece(text: bytes) -> Request | _Sequel | None:
    if len(text) > _LONGEST_PIECE:
        return None
    return _SEQUEL.decode(text) if text.startswith(_OPENING) else _REQUEST.decode(text)


def _whole(body: bytes, max_rows: int) -> Request:
    if len(body) > _LONGEST_PIECE:
        _check_height(body, max_rows)
    return _REQUEST.decode(body)


def _check_height(body: bytes, max_rows: int) -> None:
    """Skim the rows and stop at the limit. Listing millions of tiny ones would take gigabytes."""
    numbers = count(1)

    class Row(msgspec.Struct, gc=False):
        def __post_init__(self) -> None:
            check_prediction_rows(next(numbers), max_rows)

    class ListRow(Row, array_like=True):
        pass

    class Outline(msgspec.Struct):
        rows: list[Row] | None = None
        data: list[ListRow] | None = None

    msgspec.json.decode(body, type=Outline)
