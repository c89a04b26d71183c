"""JSON records, in an array or one to a line, read a piece at a time."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Set
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from app.errors import Invalid
from app.ingest.formats.layout import column_names
from app.ingest.formats.plain import gather_cells
from app.ingest.formats.source import Source, open_text
from app.ingest.messages import listed, quoted
from app.ingest.reading import Reading

_PIECE = 1 << 20
_LONGEST_VALUE = 1 << 27
_BATCH_ROWS = 1 << 13
_BETWEEN = re.compile(r"[\s,]*")


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((repeated, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise Invalid(f"A record has the key {quoted(repeated)} twice. Keep one of them.")
    return members


# Numbers stay text, so that a long id keeps its digits.
_DECODER = json.JSONDecoder(
    parse_float=str,
    parse_int=str,
    parse_constant=lambda constant: None if constant == "NaN" else constant,
    object_pairs_hook=_members,
)


class _NewKeys(Exception):
    """A later record has keys that the first ones lacked."""


def read_json(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "json"
    try:
        return _read(source, islice(_records(source), _BATCH_ROWS), reading)
    except _NewKeys:
        return _read(source, _records(source), reading)


def _read(source: Source, sample: Iterator[dict[str, Any]], reading: Reading) -> pa.Table:
    found: dict[str, Any] = {}
    for record in sample:
        found |= record
        reading.check_width(len(found))
    keys = list(found)
    names = column_names(keys, reading)
    nested: set[str] = set()

    def batches(_plain: Set[str]) -> Iterator[pa.RecordBatch]:
        records, n_cells = _records(source), 0
        while chunk := list(islice(records, min(_BATCH_ROWS, _PIECE // (len(keys) + 1) + 1))):
            if not found.keys() >= set(chain.from_iterable(chunk)):
                raise _NewKeys
            n_cells += len(chunk) * len(keys)
            reading.check_size(n_cells)
            cells = ([record.get(key) for record in chunk] for key in keys)
            yield pa.record_batch(list(map(_text, cells, names, [nested] * len(keys))), names)

    table = gather_cells(batches, names, reading)
    if len(nested) == len(names):
        raise _not_records()
    if nested:
        reading.warn(f"Set aside columns that hold lists or objects: {listed(sorted(nested))}.")
    return table.drop_columns(list(nested))


def _text(cells: list[Any], name: str, nested: set[str]) -> pa.Array:
    kinds = set(map(type, cells))
    if list in kinds or dict in kinds:
        nested.add(name)
        return pa.nulls(len(cells), pa.string())
    if bool in kinds:
        cells = [str(cell).lower() if isinstance(cell, bool) else cell for cell in cells]
    return pa.array(cells, pa.string())


def _records(source: Source) -> Iterator[dict[str, Any]]:
    values = _values(source)
    first = list(islice(values, 2))
    for value in _unwrapped(first[0]) if len(first) == 1 else chain(first, values):
        if not isinstance(value, dict):
            raise _not_records()
        yield value


def _unwrapped(value: Any) -> list[Any]:
    """The records of a lone object like {"rows": [...]} or {"columns": [...], "data": [[...]]}."""
    match value:
        case {"columns": list(names), "data": list(rows)}:
            if not all(isinstance(name, str) for name in names) or not all(
                isinstance(row, list) and len(row) == len(names) for row in rows
            ):
                raise Invalid(
                    "Each row of `data` must be a list with a value for each of `columns`."
                )
            return [_members(list(zip(names, row, strict=True))) for row in rows]
        case dict():
            tables = [
                v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)
            ]
            if len(tables) == 1:
                return tables[0]
    return [value]


def _values(source: Source) -> Iterator[Any]:
    """The members of the file's array, or without one, the values that follow each other in it."""
    with open_text(source) as file:
        text = file.read(_PIECE)
        in_array = text.lstrip().startswith("[")
        position, line, closed = text.index("[") + 1 if in_array else 0, 1, False
        while True:
            position = _BETWEEN.match(text, position).end()  # type: ignore[union-attr]
            if in_array and not closed and text.startswith("]", position):
                position, closed = position + 1, True
                continue
            try:
                value, position = _DECODER.raw_decode(text, position)
            except json.JSONDecodeError as error:
                more = file.read(max(_PIECE, len(text) - position))
                if not more and position == len(text) and closed == in_array:
                    return
                if not more or (error.pos < len(text) - _PIECE and "Unterminated" not in error.msg):
                    raise Invalid(
                        f"The JSON is not valid on line {line + error.lineno - 1:,}: "
                        f"{error.msg.removesuffix(' at').lower()}. Mend it, or export it again."
                    ) from None
                line += text.count("\n", 0, position)
                text, position = text[position:] + more, 0
                if len(text) > _LONGEST_VALUE:
                    raise _not_records(
                        f"holds an object of over {_LONGEST_VALUE:,} characters"
                    ) from None
            except RecursionError:
                raise _not_records() from None
            else:
                yield value


def _not_records(fault: str = "is not a table") -> Invalid:
    return Invalid(
        f'The JSON {fault}. Send an array of flat objects, as in [{{"a": 1}}, {{"a": 2}}], or '
        "one such object on each line."
    )
