"""A small record of each column's different values, by which two tables' profiles are merged.

Each value has a hash, and a sketch keeps the values with the lowest hashes, and their counts. That
is all of them if they are few. Otherwise it is a fair sample of the different values, and how low
the hashes are tells how many there are (the "k minimum values" estimate).
"""

import zlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.ingest import dates
from app.ingest.numbers import EXACT_BELOW
from app.ingest.stored_table import HIDDEN
from app.ingest.text import Values, joined
from core.arrays import Array

EXACT_CELLS = 1 << 21
"""A table this small is quickly read again, so it stores no sketch and is counted in full."""

_FEWEST_KEPT, _MOST_KEPT = 256, 4096
_BYTES_PER_ENTRY = 32
_NO_CEILING = 2**64 - 1
_KEPT_CHARACTERS = 81
"""One more than a profile shows, so that it can tell that a text was longer."""


class Kept(NamedTuple):
    entries: pa.Table
    """Each value's `hash`, `count` and `value`, in order of first appearance."""
    ceiling: int
    """It has every value whose hash is no higher."""

    @property
    def n_distinct(self) -> int:
        """Exact if nothing was left out. Otherwise the relative error is 1/sqrt(entries)."""
        return round(len(self.entries) * _NO_CEILING / self.ceiling)


class ColumnSketch:
    def __init__(self, size: int) -> None:
        self._size, self._ceiling = size, _NO_CEILING
        self._pending: list[pa.Table] = []

    def add(self, values: Values) -> None:
        """Stored values, or plain text."""
        values = joined(values).drop_null()
        if pa.types.is_temporal(values.type):
            values = values.cast(dates.TIMESTAMP).cast(pa.int64())
        elif pa.types.is_floating(values.type):
            values = values.cast(pa.float64())
        elif pa.types.is_dictionary(values.type):
            self._count(values)
            return
        # The first values bring the ceiling down, so that most of the rest need no counting.
        first = 3 * self._size
        is_cut = self._ceiling == _NO_CEILING and len(values) > first
        for piece in (values[:first], values[first:]) if is_cut else (values,):
            if self._ceiling < _NO_CEILING:
                piece = piece.take(np.flatnonzero(_hashes(piece) <= self._ceiling))
            self._count(piece.dictionary_encode())

    def _count(self, values: pa.DictionaryArray) -> None:
        distinct, hashes = values.dictionary, _hashes(values.dictionary)
        counts = np.bincount(values.indices.to_numpy(), minlength=len(distinct))
        if pa.types.is_string(distinct.type):
            distinct = pc.utf8_slice_codeunits(distinct, 0, _KEPT_CHARACTERS)
        found = pa.table({"hash": hashes, "count": counts, "value": distinct})
        self.absorb(Kept(found.filter((hashes <= self._ceiling) & (counts > 0)), self._ceiling))

    def absorb(self, kept: Kept) -> None:
        self._ceiling = min(self._ceiling, kept.ceiling)
        self._pending.append(kept.entries)
        if sum(map(len, self._pending)) > 2 * self._size:
            self.kept()

    def kept(self) -> Kept:
        kinds = {each["value"].type for each in self._pending}
        found = pa.concat_tables(
            each.set_column(2, "value", each["value"].cast(pa.float64(), safe=False))
            if len(kinds) > 1
            else each
            for each in self._pending
        )
        hashes, first, places = np.unique(found["hash"], return_index=True, return_inverse=True)
        if len(hashes) > self._size:
            self._ceiling = min(self._ceiling, int(hashes[self._size - 1]))
        kept = np.argsort(first[: np.count_nonzero(hashes <= self._ceiling)])
        counts = np.bincount(places, found["count"]).astype(np.int64)
        self._pending = [found.take(first[kept]).set_column(1, "count", [counts[kept]])]
        return Kept(self._pending[0], self._ceiling)


class Sketch(dict[str, ColumnSketch]):
    """By the names of the stored columns."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        """The shape is that of the whole table that it will describe."""
        self.is_worth_storing = n_rows * n_columns > EXACT_CELLS
        share = min(max(EXACT_CELLS // n_columns, _FEWEST_KEPT), _MOST_KEPT)
        self._size = share if self.is_worth_storing else n_rows
        self.memory = 2 * _BYTES_PER_ENTRY * min(self._size, n_rows) * n_columns
        """What its entries take while they are gathered."""

    def __missing__(self, name: str) -> ColumnSketch:
        return self.setdefault(name, ColumnSketch(self._size))

    def add(self, group: pa.Table) -> None:
        for name, values in zip(group.column_names, group.columns, strict=True):
            # The offsets of times are hidden text too, but nothing counts them.
            if not (name.startswith(HIDDEN) and pa.types.is_temporal(group[name[1:]].type)):
                self[name].add(values)

    def add_bytes(self, stored: memoryview) -> None:
        """What `to_bytes` gave."""
        row = pa.ipc.open_stream(stored).read_next_batch()
        for field, column in zip(row.schema, row.columns, strict=True):
            entries = pa.Table.from_struct_array(column.flatten())
            self[field.name].absorb(Kept(entries, int(field.metadata[b"ceiling"])))

    def to_bytes(self) -> bytes:
        """One row of Arrow, whose cells are the lists of entries."""
        fields, cells = [], []
        for name, column in self.items():
            entries, ceiling = column.kept()
            values = pa.StructArray.from_arrays(
                list(map(joined, entries.columns)), entries.column_names
            )
            cells.append(pa.ListArray.from_arrays([0, len(values)], values))
            fields.append(pa.field(name, cells[-1].type, metadata={"ceiling": str(ceiling)}))
        row = pa.record_batch(cells, pa.schema(fields))
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), row.schema) as stream:
            stream.write_batch(row)
        return bytes(sink.getvalue())


def _hashes(values: Values) -> Array:
    """Part of the stored format. 7 and 7.0 hash alike, since parts may differ in that."""
    if pa.types.is_string(values.type):
        bits = np.fromiter(map(zlib.crc32, values.cast(pa.binary()).to_pylist()), np.uint64)
    else:
        numbers = values.to_numpy()
        bits = (numbers + 0.0).view(np.uint64)  # Which also makes -0.0 the same as 0.0.
        if pa.types.is_integer(values.type):
            bits = np.where(np.abs(numbers) < EXACT_BELOW, bits, numbers.view(np.uint64))
    for factor in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):  # MurmurHash3's mixing step.
        bits ^= bits >> 33
        bits *= factor
    return bits
