"""A JSON file: records in an array or one to a line, which are streamed, or one object that holds
the table, as APIs and pandas write."""

import codecs
import mmap
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import ijson
import pyarrow as pa

from app.budget import claim
from app.errors import Invalid
from app.ingest.cells import MIXED, mixed_column, narrowed_table
from app.ingest.formats.json_rows import JsonRows, not_a_table, repeated
from app.ingest.formats.layout import column_names
from app.ingest.formats.source import Source, first_bytes, open_bytes, saved
from app.ingest.messages import listed, shortened
from app.ingest.reading import Reading

_BATCH_ROWS = 1 << 12
_BATCH_BYTES = 1 << 20
_LONGEST_VALUE = 1 << 27
_MEMORY_PER_BYTE = 20
_DEEPEST = 100
_MOST_DIGITS = 4300
"""Python refuses a longer integer. ijson's parser misses that refusal, and crashes the process."""
_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_OPENINGS = {"start_map": dict, "start_array": list}
_CLOSINGS = {"end_map", "end_array"}
_FAULTS = (ijson.JSONError, ArithmeticError, ValueError)
_LENIENCY = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity|,(?=\s*+[\]}])|(?://|```).*)')
_STRICT_FORM = {b"NaN": b"null", b"Infinity": b'"inf"', b"-Infinity": b'"-inf"'}


class _NewNames(Exception):
    """A later row has keys that the first ones lacked."""


def read_json(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "json"
    with suppress(*_FAULTS):
        return _read(source, reading)
    source = saved(_made_strict(source), reading)
    try:
        return _read(source, reading)
    except UnicodeError:
        raise
    except _FAULTS as error:
        cause = error.args[0] if isinstance(error, ijson.JSONError) else "a number is too long"
        cause = cause.decode(errors="replace") if isinstance(cause, bytes) else cause
        fault = shortened(cause.splitlines()[0].rpartition(" error: ")[2].rstrip("."))
        raise Invalid(
            f"The JSON is not valid on line {_faulty_line(source):,}: {fault}. Mend it, or export "
            "it again."
        ) from None


def _read(source: Source, reading: Reading) -> pa.Table:
    batches = _batches(source)
    first = list(islice(batches, 1))
    with suppress(_NewNames):
        return _table(chain(first, batches), _names(first, reading), reading)
    return _table(_batches(source), _names(_batches(source), reading), reading)


def _names(batches: Iterable[JsonRows], reading: Reading) -> Collection[str]:
    found: dict[str, None] = {}
    for rows in batches:
        found |= dict.fromkeys(rows.names)
        reading.check_width(len(found))
    return found


def _table(batches: Iterable[JsonRows], keys: Collection[str], reading: Reading) -> pa.Table:
    names = column_names(list(keys), reading)
    nested: set[str] = set()

    def column(name: str, rows: JsonRows, key: str) -> pa.Array:
        cells = rows.cells([key])
        if {list, dict}.isdisjoint(map(type, cells)):
            return mixed_column(cells)
        nested.add(name)
        return pa.nulls(len(cells), MIXED)

    def record_batches() -> Iterator[pa.RecordBatch]:
        n_cells = 0
        for rows in batches:
            if not all(key in keys for key in rows.names):
                raise _NewNames
            n_cells += len(rows) * len(keys)
            reading.check_size(n_cells)
            columns = [column(name, rows, key) for name, key in zip(names, keys, strict=True)]
            yield pa.record_batch(columns, names)

    table = reading.gather(record_batches())
    if len(nested) == len(names):
        raise not_a_table()
    if nested:
        reading.warn(f"Set aside columns that hold lists or objects: {listed(sorted(nested))}.")
    return narrowed_table(table.drop_columns(list(nested)))


def _batches(source: Source) -> Iterator[JsonRows]:
    with open_bytes(source) as file:
        meter, in_array = _Meter(file), _skip_to_start(source, file)
        values = _values(ijson.basic_parse(meter, multiple_values=not in_array), in_array)
        first, columns = list(islice(values, 2)), None
        if len(first) == 1 and not (in_array and isinstance(first[0], list)):
            first, columns = _unwrapped(first[0])
        batch, n_rows = [], 0
        for row in chain(first, values):
            batch.append(row)
            if len(batch) == _BATCH_ROWS or meter.held > _BATCH_BYTES:
                yield JsonRows(batch, columns, n_rows)
                batch, n_rows, meter.held = [], n_rows + len(batch), 0
        if batch:
            yield JsonRows(batch, columns, n_rows)


def _unwrapped(value: Any) -> tuple[list[Any], list[str] | None]:
    """The rows of a lone object, and if they are lists, their columns."""
    match value:
        case {"columns": list(names), "data": list(rows)}:
            return rows, list(map(str, names))
        case dict() if value and all(isinstance(inner, dict) for inner in value.values()):
            labels = dict.fromkeys(chain.from_iterable(value.values()))
            if all(map(str.isdecimal, value)) and not all(map(str.isdecimal, labels)):
                return list(value.values()), None
            # pandas' default: each column is an object, whose keys label the rows.
            if any(column.keys() != labels.keys() for column in value.values()):
                raise not_a_table()
            return [[column[row] for column in value.values()] for row in labels], list(value)
        case dict():
            tables = [
                v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)
            ]
            if len(tables) == 1:
                return tables[0], None
    return [value], None


def _values(events: Iterable[tuple[str, Any]], in_array: bool) -> Iterator[Any]:
    """The members of the file's array, or without one, the values that follow each other in it.

    `ijson.items` would do this, but it allows a key twice, and its cost is the square of the depth.
    """
    top: list[Any] = []
    outer: list[tuple[Any, Any]] = []
    inner: Any = top
    key = None
    for event, value in islice(events, in_array, None):
        if event == "map_key":
            if (key := value) in inner:
                raise repeated(key)
            continue
        if event in _OPENINGS:
            if len(outer) == _DEEPEST:
                raise not_a_table()
            outer.append((inner, key))
            inner, key = _OPENINGS[event](), None
            continue
        if event in _CLOSINGS:
            if not outer:
                continue
            value, (inner, key) = inner, outer.pop()
        if inner is top:
            yield value
        elif key is None:
            inner.append(value)
        else:
            inner[key] = value


class _Meter:
    """A file that counts the bytes whose values are still held, and claims memory for them."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.held = self._most = 0
        self._tail = b""

    def read(self, size: int) -> bytes:
        piece = self._file.read(size)
        digits = self._tail + piece.translate(_AS_ZEROS)
        self._tail = digits[-_MOST_DIGITS:]
        if b"0" * _MOST_DIGITS in digits:
            raise not_a_table(f"has a number of {_MOST_DIGITS:,} digits or more")
        self.held += len(piece)
        if self.held > _LONGEST_VALUE:
            raise not_a_table(f"holds an object of over {_LONGEST_VALUE:,} bytes")
        if self.held > self._most:
            claim(_MEMORY_PER_BYTE * (self.held - self._most))
            self._most = self.held
        return piece


def _skip_to_start(source: Source, file: IO[bytes]) -> bool:
    """Pass over a byte-order mark, and say whether an array follows."""
    start = first_bytes(source, 1 << 16)
    file.seek(len(codecs.BOM_UTF8) if start.startswith(codecs.BOM_UTF8) else 0)
    return start[file.tell() :].lstrip().startswith(b"[")


def _made_strict(source: Source) -> Iterator[bytes]:
    """Without Python's NaN and Infinity, trailing commas, comment lines or Markdown's fences."""
    with open_bytes(source) as file:
        is_file = isinstance(source, Path)
        text: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_file else source
    start = 0
    for found in _LENIENCY.finditer(text):
        if found[1] or found.end() - start > _BATCH_BYTES:
            yield text[start : found.start()] + (
                _STRICT_FORM.get(found[1], b"") if found[1] else found[0]
            )
            start = found.end()
    yield text[start:]


def _faulty_line(source: Source) -> int:
    events: list[Any] = ijson.sendable_list()
    line = 1
    with open_bytes(source) as file, suppress(*_FAULTS):
        parser = ijson.basic_parse_coro(events, multiple_values=not _skip_to_start(source, file))
        for piece in iter(lambda: file.readline(1 << 16), b""):
            parser.send(piece)
            events.clear()
            line += piece.endswith(b"\n")
    return line
