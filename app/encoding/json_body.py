"""The two JSON forms of a prediction request, checked without a step for each cell."""

from collections import Counter
from typing import Any

import orjson

from app.errors import Invalid
from app.ingest.messages import counted, listed

_FORMS = 'Send {"rows": [{"name": value}]} or {"columns": ["name"], "data": [[value]]}.'


def parse_body(body: bytes) -> tuple[list[Any], list[str] | None]:
    """The rows, and if they are lists rather than objects, the names of their columns."""
    try:
        request = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Invalid(
            f"The body is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "JSON has no NaN or Infinity; a missing value is null."
        ) from None
    if not isinstance(request, dict):
        raise Invalid(f"The body is not a JSON object. {_FORMS}")
    if len(request) == 1 and "rows" in request:
        return _list_of(dict, request["rows"], "rows", "objects"), None
    if request.keys() != {"columns", "data"}:
        unknown = [key for key in request if key not in ("rows", "columns", "data")]
        fault = f"has the unknown field {listed(unknown)}" if unknown else "is in neither form"
        raise Invalid(f"The body {fault}. {_FORMS}")
    names = _list_of(str, request["columns"], "columns", "names")
    rows = _list_of(list, request["data"], "data", "lists")
    if len(set(names)) < len(names):
        repeated = (name for name, count in Counter(names).items() if count > 1)
        raise Invalid(f"`columns` repeats {listed(repeated)}. Name each column once.")
    if set(map(len, rows)) != {len(names)}:
        row = next(row for row, cells in enumerate(rows) if len(cells) != len(names))
        raise Invalid(
            f"Row {row} of `data` has {counted(len(rows[row]), 'value')} for "
            f"{counted(len(names), 'column')}. Give one for each, with null where it is missing."
        )
    return rows, names


def _list_of(kind: type, value: Any, field: str, noun: str) -> list[Any]:
    if not isinstance(value, list) or set(map(type, value)) != {kind}:
        raise Invalid(f"`{field}` must be a list of one or more {noun}. {_FORMS}")
    return value
