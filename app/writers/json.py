"""JSON of any length. It is written in slices, which bounds both its memory and how long the
interpreter's lock is held.

A document's lists may grow side by side, so the file holds its pieces in no useful order. The
document is the returned spans of that file, read one after another.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel

ROWS_PER_SLICE = 2048

Document = dict[str, Any]


class Appendable(Protocol):
    def append(self, data: bytes) -> range:
        """Write at the end, and give the positions of what was written."""


class LongList:
    def __init__(self, file: Appendable) -> None:
        self._file = file
        self.spans: list[range] = []

    def extend(self, values: list[Any] | NDArray[Any]) -> None:
        for start in range(0, len(values), ROWS_PER_SLICE):
            items = dumps(values[start : start + ROWS_PER_SLICE])[1:-1]
            self.spans.append(self._file.append(b"," + items if self.spans else items))


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, _simplified, orjson.OPT_SERIALIZE_NUMPY)


def joined(parts: Iterable[Document], file: Appendable) -> list[range]:
    """One document from several of the same shape, in which each list goes on from the last's.

    Arrays are lists too. Any other value, such as a tuple, is taken from the first part.
    """
    whole: Document = {}
    for part in parts:
        _extend(whole, part, file)
    return spans_of(whole, file)


def spans_of(document: Document, file: Appendable) -> list[range]:
    """Finish a document that has a `LongList` in places."""
    spans, text = [], b""
    for piece in _pieces(document):
        if isinstance(piece, bytes):
            text += piece
        else:
            spans += [file.append(text), *piece.spans]
            text = b""
    return [*spans, file.append(text)]


def _extend(whole: Document, part: Document, file: Appendable) -> None:
    for name, value in part.items():
        if isinstance(value, dict):
            _extend(whole.setdefault(name, {}), value, file)
        elif isinstance(value, list | np.ndarray):
            whole.setdefault(name, LongList(file)).extend(value)
        else:
            whole.setdefault(name, value)


def _pieces(value: Any) -> Iterator[bytes | LongList]:
    if isinstance(value, LongList):
        yield from (b"[", value, b"]")
    elif isinstance(value, dict):
        yield b"{"
        for place, (name, inner) in enumerate(value.items()):
            yield b"," * (place > 0) + dumps(name) + b":"
            yield from _pieces(inner)
        yield b"}"
    elif isinstance(value, list):
        yield b"["
        for place, inner in enumerate(value):
            yield b"," * (place > 0)
            yield from _pieces(inner)
        yield b"]"
    else:
        yield dumps(value)


def _simplified(value: Any) -> Any:
    return dict(value) if isinstance(value, BaseModel) else np.ascontiguousarray(value)
