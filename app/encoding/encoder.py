"""New rows, in any form, to the table that a model predicts."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from app.budget import claim
from app.encoding.features import Findings, reader_of
from app.encoding.json_cells import OBJECT_BYTES, RequestCells
from app.encoding.json_request import decode_rows, parse_request
from app.encoding.parse_formats import format_in_request, formats_in_file
from app.encoding.schema import Schema
from app.encoding.single_row import Cells
from app.errors import Invalid
from app.ingest import ReadLimits, ReadOptions, convert
from app.ingest.formats import read_cells
from app.ingest.messages import listed
from app.ingest.names import folded, match_names
from app.ingest.reading import Expected, Reading, check_prediction_rows
from app.ingest.stored import as_cells, as_written
from core.arrays import Array, Floats
from core.data.table import Table

_LAYOUT_OPTIONS = {"header", "delimiter", "encoding", "sheet", "skip_rows", "ragged"}


@dataclass(frozen=True, slots=True)
class Inputs:
    table: Table
    warnings: list[str]
    kept: dict[str, list[Any]] = field(default_factory=dict)
    """The columns that the caller wants back, as they were sent."""
    is_cell_by_cell: bool = True
    """Whether each row was read as it would be in a request of its own."""


class Encoder:
    """Matches columns by name, ignores the others, and reads values by the training schema."""

    def __init__(self, schema: Schema, max_rows: int) -> None:
        self._schema, self.max_rows = schema, max_rows
        features = schema.features
        self._names = [feature.name for feature in features]
        self._readers = [reader_of(place, feature) for place, feature in enumerate(features)]
        self._plain = np.flatnonzero([feature.is_plain for feature in features])
        self._others = [place for place, feature in enumerate(features) if not feature.is_plain]
        self._plain_names = [self._names[place] for place in self._plain]
        self._other_names = [self._names[place] for place in self._others]
        self._expected = _expected(schema, max_rows)

    def from_json(self, body: bytes, keep: Sequence[str] = ()) -> Inputs:
        rows, columns = parse_request(body, self.max_rows)
        width, n_others = len(self._names), len(self._others)
        # Beside other features, every cell is first gathered as a number or a pointer.
        row_bytes = (18 if n_others else 9) * width + 16 * len(keep)
        claim(len(rows) * (row_bytes + 2 * OBJECT_BYTES))
        batches = decode_rows(rows, columns)
        first, found = next(batches), Findings()
        plain, others = self._plain_names, [*self._other_names, *keep]
        if not all(map(first.names.__contains__, plain + others)):
            given = set(chain.from_iterable(batch.names for batch in decode_rows(rows, columns)))
            names = match_names([*self._names, *keep], given, "The request")
            plain = [names[place] for place in self._plain]
            others = [names[place] for place in self._others] + names[width:]
        cells = RequestCells(chain([first], batches), plain, others)
        if cells.has_gaps:
            self._read_gaps(cells, found)
        values = cells.block
        if n_others:
            values = np.empty((len(rows), width))
            values[:, self._plain] = cells.block
            for index, place in enumerate(self._others):
                values[:, place] = self._readers[place].from_list(cells.other(index), found)
        kept = {name: cells.other(index) for index, name in enumerate(keep, n_others)}
        return self._inputs(values, found, kept)

    def from_cells(self, rows: list[Cells]) -> Inputs:
        """From a few rows that a `SingleRowDecoder` has found ordinary."""
        found = Findings()
        if not self._others:
            return self._inputs(np.array(rows, np.float64), found)
        columns: list[Any] = list(zip(*rows, strict=True))
        for place in self._others:
            columns[place] = self._readers[place].from_list(columns[place], found)
        return self._inputs(np.array(columns, np.float64).T.copy(), found)

    def from_file(
        self,
        source: Path | bytes,
        options: ReadOptions,
        limits: ReadLimits,
        scratch: Path | None = None,
        keep: Sequence[str] = (),
    ) -> Inputs:
        """A file that cannot be read by itself is tried as the training file was laid out."""
        expected = replace(self._expected, as_text=self._expected.as_text.union(keep))
        reading = Reading(options, limits, scratch, expected)
        try:
            return self._from_file(source, reading, keep)
        except Invalid:
            layout = (expected.trained or reading.read_as).model_dump(include=_LAYOUT_OPTIONS)
            layout |= options.model_dump(include=_LAYOUT_OPTIONS, exclude_defaults=True)
            if layout != reading.read_as.model_dump(include=_LAYOUT_OPTIONS):
                again = Reading(options.model_copy(update=layout), limits, scratch, expected)
                with suppress(Invalid):
                    return self._from_file(source, again, keep)
            raise

    def from_table(self, group: pa.Table) -> Inputs:
        """From rows of a stored dataset."""
        table, found = as_written(group), Findings()
        values = self._room_for(len(table))
        for place, name in enumerate(match_names(self._names, table.column_names, "The dataset")):
            reader, cells = self._readers[place], table[name]
            if reader.feature.type != "categorical" or pa.types.is_date(cells.type):
                cells = as_cells(cells)
            parse_format = format_in_request(reader.feature, cells)
            values[:, place] = reader.from_arrow(cells, parse_format, found)
        return self._inputs(values, found)

    def from_columns(self, columns: Mapping[str, Array | list[Any]]) -> Inputs:
        given = [columns[name] for name in match_names(self._names, columns, "The request")]
        heights = set(map(len, given))
        if len(heights) > 1 or 0 in heights:
            raise Invalid(
                f"The columns have {listed(sorted(heights))} rows. Give them all the same number "
                "of rows, and at least one."
            )
        check_prediction_rows(n_rows := heights.pop(), self.max_rows)
        values, found = self._room_for(n_rows), Findings()
        for place, cells in enumerate(given):
            values[:, place] = self._readers[place].from_array(_as_array(cells), found)
        return self._inputs(values, found)

    def from_matrix(self, matrix: Array) -> Inputs:
        if matrix.ndim != 2 or matrix.shape[1] != len(self._names):
            raise Invalid(
                f"The tensor's shape is {list(matrix.shape)}. Send [N, {len(self._names)}], with "
                f"the columns in the order {listed(self._names, 20)}."
            )
        all_plain = not self._others and matrix.dtype.kind in "fiu"
        if all_plain and 0 < len(matrix) <= self.max_rows and _is_finite(matrix):
            claim(8 * matrix.size)
            return self._inputs(np.array(matrix, np.float64, order="C"), Findings())
        return self.from_columns(dict(zip(self._names, matrix.T, strict=True)))

    def _from_file(self, source: Path | bytes, reading: Reading, keep: Sequence[str]) -> Inputs:
        with closing(reading):
            table, width = read_cells(source, reading), len(self._names)
            names = match_names([*self._names, *keep], set(table.column_names), "The file")
            columns = [table[name] for name in names]
            formats = formats_in_file(self._schema.features, columns[:width], reading)
            values, found = self._room_for(len(table)), Findings(reading.warnings)
            for place, reader in enumerate(self._readers):
                values[:, place] = reader.from_arrow(columns[place], formats[place], found)
                reading.release_pages()
            claim(sum(cells.nbytes + OBJECT_BYTES * len(cells) for cells in columns[width:]))
            kept = dict(zip(keep, map(convert.to_json, columns[width:]), strict=True))
            return self._inputs(values, found, kept)

    def _read_gaps(self, cells: RequestCells, found: Findings) -> None:
        """Read the cells that were not numbers, and warn of missing ones."""
        for index in np.flatnonzero(np.isnan(cells.block).any(axis=0)).tolist():
            reader = self._readers[self._plain[index]]
            if odd := cells.odd(index):
                cells.block[:, index] = reader.from_list(odd, found)
            else:
                reader.check(cells.block[:, index], found)

    def _room_for(self, n_rows: int) -> Floats:
        claim(8 * n_rows * len(self._names))
        return np.empty((n_rows, len(self._names)), order="F")

    def _inputs(
        self, values: Floats, found: Findings, kept: dict[str, list[Any]] | None = None
    ) -> Inputs:
        table = self._schema.table(values, found.texts)
        return Inputs(table, found.warnings, kept or {}, found.is_cell_by_cell)


def _is_finite(matrix: Array) -> bool:
    """Without a mask as large as the matrix. A NaN anywhere is both its least and its greatest."""
    return math.isfinite(matrix.min()) and math.isfinite(matrix.max())


def _expected(schema: Schema, max_rows: int) -> Expected:
    features = schema.features
    words = chain.from_iterable([f.name, *f.levels] for f in features)
    return Expected(
        columns=frozenset(f.name for f in features),
        as_text=frozenset(
            f.name for f in features if f.type != "numeric" or f.spelling.decimal == ","
        ),
        max_rows=max_rows,
        percent=frozenset(folded(f.name) for f in features if f.spelling.percent),
        trained=schema.read_as,
        keeps_bare_na=schema.read_as is None
        or any("NA" in f.levels and not f.spelling.quoted for f in features),
        keeps_single_quotes=any(word[0] == word[-1] == "'" for word in words),
    )


def _as_array(cells: Array | list[Any]) -> Array:
    return cells if isinstance(cells, np.ndarray) else np.fromiter(cells, object, len(cells))
