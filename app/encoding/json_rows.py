"""The rows of a JSON request to their cells.

Rows are decoded one by one, by a decoder made for the model. That checks their numbers on the way,
keeps no object for a number, and lets other threads run beside a large request.
"""

import math
import struct
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeAlias

import msgspec
import numpy as np
from msgspec import Raw
from msgspec.json import Decoder
from msgspec.structs import astuple

from app.encoding.json_pieces import BAD_JSON
from app.encoding.json_request import FORMS, bad_json
from app.errors import Invalid
from app.ingest.messages import counted, listed, quoted
from core.arrays import Floats

Cells: TypeAlias = Sequence[Any]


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
        except BAD_JSON:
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
        except BAD_JSON as error:
            raise bad_json(f"Row {number}", error) from None
        if not isinstance(row, dict if columns is None else list):
            raise Invalid(f"Row {number} is {quoted(row)}. {FORMS}")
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
