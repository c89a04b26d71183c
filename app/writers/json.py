"""JSON, written in slices so that the interpreter's lock is never held for long."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

ROWS_PER_SLICE = 2048

Document = dict[str, Any]


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, _simplified, orjson.OPT_SERIALIZE_NUMPY)


def joined(parts: Iterable[Document]) -> Iterator[bytes]:
    """One document from several of the same shape, in which each list goes on from the last's.

    Arrays are lists too. Any other value, such as a tuple, is taken from the first part.
    """
    whole: Document = {}
    for part in parts:
        _extend(whole, part)
    return _pieces(whole)


def _extend(whole: Document, part: Document) -> None:
    for name, value in part.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value)
        elif isinstance(value, list | np.ndarray):
            slices = whole.setdefault(name, [])
            for start in range(0, len(value), ROWS_PER_SLICE):
                slices.append(dumps(value[start : start + ROWS_PER_SLICE])[1:-1])
        else:
            whole.setdefault(name, value)


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        yield b"{"
        for place, (name, inner) in enumerate(value.items()):
            yield b"," * (place > 0) + dumps(name) + b":"
            yield from _pieces(inner)
        yield b"}"
    elif isinstance(value, list):
        yield b"[" + b",".join(value) + b"]"
    else:
        yield dumps(value)


def _simplified(value: Any) -> Any:
    return dict(value) if isinstance(value, BaseModel) else np.ascontiguousarray(value)
