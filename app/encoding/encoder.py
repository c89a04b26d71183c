"""New rows, in any form, to the table that a model predicts."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from app.encoding.features import FeatureReader
from app.encoding.json_request import parse_request
from app.encoding.json_rows import RowDecoder, check_present, decode_loosely
from app.encoding.schema import Schema
from app.encoding.spellings import spellings_in_file
from app.errors import Invalid
from app.ingest import ReadLimits, ReadOptions
from app.ingest.formats import read_cells
from app.ingest.messages import listed
from app.ingest.reading import Expected, Reading, check_prediction_rows
from core.arrays import Array, Floats
from core.data.table import Table


@dataclass(frozen=True, slots=True)
class Inputs:
    table: Table
    warnings: list[str]


class Encoder:
    """Matches columns by name, ignores the others, and reads values by the training schema."""

    def __init__(self, schema: Schema, max_rows: int) -> None:
        self._features = features = schema.features
        self.max_rows = max_rows
        self._table = partial(Table, n_levels=schema.n_levels, columns=schema.columns)
        self._names = [feature.name for feature in features]
        self._readers = list(map(FeatureReader, features))
        plain = np.array([f.type == "numeric" and not f.spelling.missing for f in features])
        self._plain = np.flatnonzero(plain)
        self._others: list[int] = np.flatnonzero(~plain).tolist()
        self._rows = RowDecoder(
            [self._names[index] for index in self._plain],
            [self._names[index] for index in self._others],
        )
        as_text = (f.name for f in features if f.type != "numeric" or f.spelling.decimal == ",")
        self._expected = Expected(frozenset(self._names), frozenset(as_text), max_rows)

    def from_json(self, body: bytes) -> Inputs:
        rows, columns = parse_request(body, self.max_rows)
        warnings: list[str] = []
        decoded = self._rows.decode(rows, columns)
        if decoded is None:
            cells = decode_loosely(rows, columns, self._names)
            read = (
                r.from_list([row[i] for row in cells], warnings)
                for i, r in enumerate(self._readers)
            )
            return self._inputs(list(read), warnings)
        block, has_null, cells = decoded
        if has_null:
            for place in np.flatnonzero(np.isnan(block).any(axis=0)).tolist():
                self._readers[self._plain[place]].check(block[:, place], warnings)
        if not self._others:
            return Inputs(self._table(block), warnings)
        values = np.empty((len(rows), len(self._names)))
        values[:, self._plain] = block
        for place, index in enumerate(self._others):
            values[:, index] = self._readers[index].from_list(
                [row[place] for row in cells], warnings
            )
        return Inputs(self._table(values), warnings)

    def from_file(
        self,
        source: Path | bytes,
        options: ReadOptions,
        limits: ReadLimits,
        scratch: Path | None = None,
    ) -> Inputs:
        with closing(Reading(options, limits, scratch, self._expected)) as reading:
            cells = read_cells(source, reading)
            check_present(self._names, set(cells.column_names), "The file")
            spellings = spellings_in_file(self._features, cells, reading)
            columns = [
                reader.from_arrow(cells[reader.feature.name], reading.warnings, spelling)
                for reader, spelling in zip(self._readers, spellings, strict=True)
            ]
        return self._inputs(columns, reading.warnings)

    def from_columns(self, columns: Mapping[str, Array | list[Any]]) -> Inputs:
        check_present(self._names, columns)
        heights = {len(columns[name]) for name in self._names}
        if len(heights) > 1 or 0 in heights:
            raise Invalid(
                f"The columns have {listed(sorted(heights))} rows. Give them all the same number "
                "of rows, and at least one."
            )
        check_prediction_rows(heights.pop(), self.max_rows)
        warnings: list[str] = []
        values = [r.from_array(_as_array(columns[r.feature.name]), warnings) for r in self._readers]
        return self._inputs(values, warnings)

    def from_matrix(self, matrix: Array) -> Inputs:
        if matrix.ndim != 2 or matrix.shape[1] != len(self._names):
            raise Invalid(
                f"The tensor's shape is {list(matrix.shape)}. Send [N, {len(self._names)}], with "
                f"the columns in the order {listed(self._names, 20)}."
            )
        all_plain = not self._others and matrix.dtype.kind in "fiu"
        if all_plain and 0 < len(matrix) <= self.max_rows and np.isfinite(matrix).all():
            return Inputs(self._table(np.array(matrix, np.float64, order="C")), [])
        return self.from_columns(dict(zip(self._names, matrix.T, strict=True)))

    def _inputs(self, columns: Sequence[Floats | list[float]], warnings: list[str]) -> Inputs:
        return Inputs(self._table(np.array(columns).T), warnings)


def _as_array(cells: Array | list[Any]) -> Array:
    return cells if isinstance(cells, np.ndarray) else np.fromiter(cells, object, len(cells))
