"""The two JSON forms of a prediction request.

Rows are decoded one by one, by a decoder made for the model. That checks their numbers on the way,
keeps no object for a number, and lets other threads run beside a large request.
"""

import math
import struct
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import count
from operator import itemgetter
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Raw
from msgspec.json import Decoder
from msgspec.structs import astuple

from app.errors import Invalid
from app.ingest.messages import counted, listed, quoted, shortened
from app.ingest.reading import check_prediction_rows
from core.arrays import Floats

_FORMS = 'Send {"rows": [{"name": value}]} or {"columns": ["name"], "data": [[value]]}.'
_BAD_JSON = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

Cells: TypeAlias = Sequence[Any]


class Request(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    rows: list[Raw] | None = None
    columns: list[str] | None = None
    data: list[Raw] | None = None


_REQUEST = Decoder(Request)


def parse_request(body: bytes, max_rows: int) -> tuple[list[Raw], tuple[str, ...] | None]:
    """The rows, and if they are lists rather than objects, the names of their columns."""
    try:
        if len(body) > 2 * max_rows and body.count(b",") >= max_rows:
            _check_height(body, max_rows)
        request = _REQUEST.decode(body)
    except msgspec.ValidationError as error:
        raise Invalid(f"The body is in neither form: {shortened(str(error))}. {_FORMS}") from None
    except _BAD_JSON as error:
        raise _bad_json("The body", error) from None
    names = request.columns
    rows, stray = (request.rows, request.data) if names is None else (request.data, request.rows)
    if not rows or stray is not None:
        raise Invalid(f"The body needs one or more rows, in one of two forms. {_FORMS}")
    check_prediction_rows(len(rows), max_rows)
    return rows, None if names is None else tuple(names)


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


class RowDecoder:
    """Gives the `numeric` features as one block, and the `others` as they were sent."""

    def __init__(self, numeric: list[str], others: list[str]) -> None:
        self._names = numeric + others
        self._n_numeric = len(numeric)
        self._types: dict[str, Any] = dict.fromkeys(numeric, float | None)
        self._pack = struct.Struct(f"{len(numeric)}d").pack
        self._strict_decoder = lru_cache(maxsize=8)(self._make_strict_decoder)

    def decode(
        self, rows: list[Raw], columns: tuple[str, ...] | None
    ) -> tuple[Floats, bool, list[Cells]] | None:
        """The block, whether it has a null, and the rows' other cells. None if a row is odd."""
        strict = self._strict_decoder(columns)
        if strict is None:
            return None
        (decode, pick), pack, width = strict, self._pack, self._n_numeric
        packed, others, has_null = bytearray(), [], False
        try:
            for row in rows:
                cells = pick(decode(row))
                try:
                    packed += pack(*cells[:width])
                except struct.error:
                    packed += pack(*[math.nan if cell is None else cell for cell in cells[:width]])
                    has_null = True
                others.append(cells[width:])
        except _BAD_JSON:
            return None
        return np.ndarray((len(rows), width), np.float64, packed), has_null, others

    def _make_strict_decoder(
        self, columns: tuple[str, ...] | None
    ) -> tuple[Callable[[Raw], Any], Callable[[Any], Cells]] | None:
        if columns is not None:
            places = _places(columns, self._names)
            kinds = tuple(self._types.get(name, Any) for name in columns)
            pick = (
                itemgetter(*places)
                if len(places) > 1
                else itemgetter(slice(places[0], places[0] + 1))
            )
            return Decoder(tuple[kinds]).decode, pick  # type: ignore[valid-type]
        renamed = {f"f{index}": name for index, name in enumerate(self._names)}
        fields = [(field, self._types.get(name, Any)) for field, name in renamed.items()]
        try:
            return Decoder(
                msgspec.defstruct("Row", fields, rename=renamed, gc=False)
            ).decode, astuple
        except ValueError:
            # A field's name cannot hold a quote, a backslash or a control character.
            return None


def decode_loosely(
    rows: list[Raw], columns: tuple[str, ...] | None, names: list[str]
) -> list[Cells]:
    """Each row's cells for these names, whatever their types. This is where faults are named."""
    keys: list[Any] = names if columns is None else _places(columns, names)
    picked: list[Cells] = []
    for number, raw in enumerate(rows):
        try:
            row = msgspec.json.decode(raw)
        except _BAD_JSON as error:
            raise _bad_json(f"Row {number}", error) from None
        if not isinstance(row, dict if columns is None else list):
            raise Invalid(f"Row {number} is {quoted(row)}. {_FORMS}")
        if columns is None:
            check_present(names, row, f"Row {number}")
        elif len(row) != len(columns):
            raise Invalid(
                f"Row {number} of `data` has {counted(len(row), 'value')} for "
                f"{counted(len(columns), 'column')}. Give one for each, null where it is missing."
            )
        picked.append([row[key] for key in keys])
    return picked


def check_present(names: list[str], given: Collection[str], holder: str = "The request") -> None:
    if absent := [name for name in names if name not in given]:
        alike = {name.strip().casefold(): name for name in given}.get(absent[0].casefold())
        hint = f" Names must match exactly, and it has {quoted(alike)}." if alike else ""
        raise Invalid(
            f"{holder} lacks {listed(absent, 20)}.{hint} Give every feature of the model, with "
            "null or an empty cell where a value is missing."
        )


def _places(columns: tuple[str, ...], names: list[str]) -> list[int]:
    places = {name: place for place, name in enumerate(columns)}
    if len(places) < len(columns):
        repeated = (name for name, times in Counter(columns).items() if times > 1)
        raise Invalid(f"`columns` repeats {listed(repeated)}. Name each column once.")
    check_present(names, places)
    return [places[name] for name in names]


def _bad_json(part: str, error: Exception) -> Invalid:
    return Invalid(
        f"{part} is not valid JSON: {shortened(str(error).removeprefix('JSON is malformed: '))}. "
        "Numbers must be finite, without NaN or Infinity; a missing value is null."
    )
