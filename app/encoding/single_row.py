"""The cells of a JSON request that has one ordinary row, found with far less work than in general.

A row is ordinary if it has every feature under its exact name, and a number wherever one will do.
This only ever declines the rest: `Encoder.from_json` reads them, and names any fault.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import astuple

from app.encoding.json_pieces import BAD_JSON
from app.encoding.schema import Feature

Cells: TypeAlias = tuple[Any, ...]
"""One for each feature, in order."""


class _Request(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    rows: tuple[dict[str, Any]] | None = None
    columns: list[str] | None = None
    data: tuple[list[Any]] | None = None


_REQUEST = msgspec.json.Decoder(_Request)


class SingleRowDecoder:
    def __init__(self, features: Sequence[Feature]) -> None:
        self._names = [feature.name for feature in features]
        fields = [(f"cell{place}", _type_of(feature)) for place, feature in enumerate(features)]
        self._cells = msgspec.defstruct("Cells", fields, array_like=True, gc=False)

    def decode(self, body: bytes) -> Cells | None:
        try:
            cells = self._in_order(_REQUEST.decode(body), body)
            return None if cells is None else astuple(msgspec.convert(cells, self._cells))
        except (*BAD_JSON, KeyError):
            return None

    def _in_order(self, request: _Request, body: bytes) -> list[Any] | None:
        names, data, rows = request.columns, request.data, request.rows
        if names and data and not rows and len(names) == len(data[0]):
            if names == self._names:
                return data[0]
            row, n_sent = dict(zip(names, data[0], strict=True)), len(names)
        elif rows and names is None and not data:
            row, n_sent = rows[0], body.count(b'":') - 1
        else:
            return None
        # A name that was sent twice has left fewer.
        return list(map(row.__getitem__, self._names)) if len(row) == n_sent else None


def _type_of(feature: Feature) -> Any:
    if not feature.is_plain:
        return Any
    return float | None if feature.has_missing else float
