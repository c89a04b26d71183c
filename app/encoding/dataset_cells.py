"""Stored datasets as the core reads them: floats, a row group at a time."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from app.encoding.labels import as_floats
from app.encoding.levels import Levels, dictionary_encoded, distinct_values
from app.encoding.schema import Feature
from app.heap import release_freed
from app.ingest import StoredTable
from app.ingest.convert import to_numbers
from app.ingest.profile import ParseFormat
from app.ingest.text import Values
from core.arrays import Floats, Ints
from core.data.store import Store

_CELLS_AT_ONCE = 1 << 19
_PARTS_PER_RELEASE = 6
"""Reading leaves gaps in the heap, which the long arrays of a fit could not use."""


class _Part(NamedTuple):
    """A row group."""

    table: StoredTable
    rows: range
    places: dict[str, Floats]
    """For each column of text, the cell for each entry of the group's own dictionary, then NaN."""
    spellings: dict[str, ParseFormat]
    """The columns to read as numbers, whatever a test dataset holds there."""
    lacks: frozenset[str] = frozenset()

    def read(self, names: list[str]) -> list[Values]:
        group = self.table.read(self.rows, [name for name in names if name not in self.lacks])
        found = dict(zip(group.column_names, group.columns, strict=True))
        return [pa.nulls(len(self.rows)) if name in self.lacks else found[name] for name in names]

    def floats(self, name: str, cells: Values) -> Floats:
        if cells.null_count == len(cells):
            return np.full(len(cells), np.nan)
        if name in self.places:
            return self.places[name].take(distinct_values(cells)[1])
        spelling = self.spellings.get(name)
        return as_floats(cells if spelling is None else to_numbers(cells, spelling))


class DatasetCells(Store):
    """A dataset's rows, and then those of its test dataset as the dataset would have them.

    A cell is a number, or NaN. For text it is a position in the column's different values, or
    `UNSEEN`. The text itself stays behind, so that this pickles small.
    """

    def __init__(self, names: Sequence[str], parts: Sequence[_Part]) -> None:
        self._names, self._parts = names, parts
        self.bounds = np.cumsum([0, *(len(part.rows) for part in parts)])

    def read(self, part: int, rows: Ints, columns: Ints) -> Floats:
        own, values = self._parts[part], np.empty((len(rows), len(columns)), order="F")
        names, step = [self._names[c] for c in columns], 1 + _CELLS_AT_ONCE // len(own.rows)
        for start in range(0, len(names), step):
            some = names[start : start + step]
            for name, cells, out in zip(some, own.read(some), values.T[start:], strict=False):
                own.floats(name, cells).take(rows, out=out, mode="clip")
        if (len(self._parts) - part) % _PARTS_PER_RELEASE == 1 and part >= _PARTS_PER_RELEASE:
            release_freed()
        return values


def open_cells(
    table: StoredTable,
    test_table: StoredTable | None,
    names: Sequence[str],
    features: Mapping[str, Feature],
    threads: int,
) -> tuple[DatasetCells, dict[str, Values]]:
    """The store, and each text column's different values. Only features are read of a test."""
    texts = [name for name in names if pa.types.is_dictionary(table.schema.field(name).type)]
    parts = [_Part(table, rows, {}, {}) for rows in _row_groups(table)]
    distinct = {}
    for name, dictionaries in _dictionaries(table, texts, threads).items():
        unified = pa.concat_arrays(dictionaries).dictionary_encode()
        distinct[name], ends = unified.dictionary, np.cumsum(list(map(len, dictionaries)))
        for part, places in zip(parts, np.split(unified.indices.to_numpy(), ends), strict=False):
            part.places[name] = np.append(places, np.nan)
    if test_table is not None:
        parts += _test_parts(test_table, names, features, distinct, threads)
    return DatasetCells(names, parts), distinct


def _test_parts(
    table: StoredTable,
    names: Sequence[str],
    features: Mapping[str, Feature],
    distinct: dict[str, Values],
    threads: int,
) -> list[_Part]:
    """A new category is merely unseen, but a new text has words to read, and joins `distinct`."""
    spellings = {name: each.spelling for name, each in features.items() if each.type == "numeric"}
    lacks = frozenset(names) - set(features)
    parts = [_Part(table, rows, {}, spellings, lacks) for rows in _row_groups(table)]
    texts = [name for name in distinct if name in features]
    for name, dictionaries in _dictionaries(table, texts, threads).items():
        if features[name].type == "text":
            theirs = [each.cast(distinct[name].type) for each in dictionaries]
            distinct[name] = pa.concat_arrays([distinct[name], *theirs]).unique()
        levels = Levels(distinct[name].to_pylist(), features[name].spelling.missing)
        for part, dictionary in zip(parts, dictionaries, strict=True):
            part.places[name] = np.array([*map(levels.code, dictionary.to_pylist()), np.nan])
    return parts


def _row_groups(table: StoredTable) -> Iterator[range]:
    return filter(None, map(range, table.edges[:-1].tolist(), table.edges[1:].tolist()))


def _dictionaries(table: StoredTable, names: list[str], threads: int) -> dict[str, list[Values]]:
    """Each row group's different values."""
    found: dict[str, list[Values]] = {name: [] for name in names}
    for group in filter(len, table.groups(columns=names, threads=threads)) if names else ():
        for name, column in zip(names, group.columns, strict=True):
            found[name].append(dictionary_encoded(column).dictionary)
    return found
