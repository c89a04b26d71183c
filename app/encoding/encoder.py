"""New rows, in any form, to the table that a model predicts."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from app.encoding.features import NUMBERS, FeatureReader, spelling_of
from app.encoding.json_body import parse_body
from app.encoding.schema import Feature, Schema
from app.errors import Invalid
from app.ingest import ReadLimits, ReadOptions, convert, numbers
from app.ingest.formats import read_cells
from app.ingest.messages import listed, quoted
from app.ingest.profile import Spelling
from app.ingest.reading import Expected, Reading, check_prediction_rows
from app.ingest.text import Values, is_text
from core.arrays import Array, Floats
from core.table import Table


@dataclass(frozen=True)
class Inputs:
    table: Table
    warnings: list[str]


class Encoder:
    """Matches columns by name, ignores the others, and reads values by the training schema."""

    def __init__(self, schema: Schema, max_rows: int) -> None:
        self._features = features = schema.features
        self._max_rows = max_rows
        self._n_levels = schema.n_levels
        self._names = [feature.name for feature in features]
        self._readers = list(map(FeatureReader, features))
        plain = [f.type == "numeric" and not f.spelling.missing for f in features]
        self._plain = [index for index, is_plain in enumerate(plain) if is_plain]
        self._plain_places = np.array(self._plain, np.intp)
        self._plain_names = [self._names[index] for index in self._plain]
        self._others = [index for index, is_plain in enumerate(plain) if not is_plain]
        as_text = (f.name for f in features if f.type != "numeric" or f.spelling.decimal == ",")
        self._expected = Expected(frozenset(self._names), frozenset(as_text), max_rows)

    def from_json(self, body: bytes) -> Inputs:
        rows, columns = parse_body(body)
        check_prediction_rows(len(rows), self._max_rows)
        if columns is not None:
            places = {name: place for place, name in enumerate(columns)}
            self._check_present(places)
            keys = [places[name] for name in self._names]
            return self._from_rows(rows, keys, [keys[index] for index in self._plain])
        try:
            return self._from_rows(rows, self._names, self._plain_names)
        except KeyError:
            for number, row in enumerate(rows):
                self._check_present(row, f"Row {number}")
            raise

    def from_file(self, source: Path | bytes, options: ReadOptions, limits: ReadLimits) -> Inputs:
        with closing(Reading(options, limits, expected=self._expected)) as reading:
            cells = read_cells(source, reading)
            self._check_present(set(cells.column_names), "The file")
            spellings = _spellings(self._features, cells, reading)
            columns = [
                reader.from_arrow(cells[name], reading.warnings, spelling)
                for reader, name, spelling in zip(
                    self._readers, self._names, spellings, strict=True
                )
            ]
        return self._inputs(columns, reading.warnings)

    def from_columns(self, columns: Mapping[str, Array | list[Any]]) -> Inputs:
        self._check_present(columns)
        heights = {len(columns[name]) for name in self._names}
        if len(heights) > 1 or 0 in heights:
            raise Invalid(
                f"The columns have {listed(sorted(heights))} rows. Give all the same number, of 1 or more."
            )
        check_prediction_rows(heights.pop(), self._max_rows)
        warnings: list[str] = []
        values = [
            reader.from_array(_as_array(columns[name]), warnings)
            for reader, name in zip(self._readers, self._names, strict=True)
        ]
        return self._inputs(values, warnings)

    def from_matrix(self, matrix: Array) -> Inputs:
        if matrix.ndim != 2 or matrix.shape[1] != len(self._names):
            raise Invalid(
                f"The tensor's shape is {list(matrix.shape)}. Send [N, {len(self._names)}], with "
                f"the columns in the order {listed(self._names, 20)}."
            )
        all_plain = not self._others and matrix.dtype.kind in "fiu"
        if all_plain and 0 < len(matrix) <= self._max_rows and np.isfinite(matrix).all():
            return Inputs(Table(np.array(matrix, np.float64, order="C"), self._n_levels), [])
        return self.from_columns(dict(zip(self._names, matrix.T, strict=True)))

    def _from_rows(self, rows: list[Any], keys: Sequence[Any], plain_keys: Sequence[Any]) -> Inputs:
        """The numeric features are read as one block, which spares a step for each of them."""
        warnings: list[str] = []
        block = self._numeric_block(rows, plain_keys, warnings)
        if block is not None and not self._others:
            return Inputs(Table(block, self._n_levels), warnings)
        values = np.empty((len(rows), len(keys)))
        if block is not None:
            values[:, self._plain_places] = block
        for index in range(len(keys)) if block is None else self._others:
            cells = list(map(itemgetter(keys[index]), rows))
            values[:, index] = self._readers[index].from_list(cells, warnings)
        return Inputs(Table(values, self._n_levels), warnings)

    def _numeric_block(
        self, rows: list[Any], keys: Sequence[Any], warnings: list[str]
    ) -> Floats | None:
        if not keys:
            return None
        picked = map(itemgetter(*keys), rows)
        cells = list(chain.from_iterable(picked) if len(keys) > 1 else picked)
        kinds = set(map(type, cells))
        if not kinds <= NUMBERS:
            return None
        block = np.fromiter(cells, np.float64, len(cells)).reshape(len(rows), len(keys))
        if type(None) in kinds:
            for place in np.flatnonzero(np.isnan(block).any(axis=0)):
                self._readers[self._plain[place]].from_array(block[:, place], warnings)
        return block

    def _inputs(self, columns: list[Floats], warnings: list[str]) -> Inputs:
        return Inputs(Table(np.array(columns).T.copy(), self._n_levels), warnings)

    def _check_present(self, given: Collection[str], holder: str = "The request") -> None:
        if absent := [name for name in self._names if name not in given]:
            alike = {name.strip().casefold(): name for name in given}.get(absent[0].casefold())
            hint = f" Names must match exactly, and it has {quoted(alike)}." if alike else ""
            raise Invalid(
                f"{holder} lacks {listed(absent, 20)}.{hint} Give every feature of the model, "
                "with null or an empty cell where a value is missing."
            )


def _as_array(cells: Array | list[Any]) -> Array:
    return cells if isinstance(cells, np.ndarray) else np.fromiter(cells, object, len(cells))


def _spellings(features: list[Feature], cells: pa.Table, reading: Reading) -> list[Spelling]:
    """Training's spellings, but for what the options say or the file itself shows."""
    options = reading.options
    written: dict[str, Values] = {
        f.name: cells[f.name] for f in features if f.type == "numeric" and is_text(cells[f.name])
    }
    readings = {
        name: numbers.Readings.of(convert.stated(text, Spelling()))
        for name, text in written.items()
    }
    file_mark = numbers.shared_mark(one.evident_mark for one in readings.values())
    spellings = []
    for feature in features:
        spelling = feature.spelling
        if feature.name in written and not options.decimal:
            # Commas between fields suggest decimal points, whatever training had.
            doubtful = (
                readings[feature.name].doubtful(".") if reading.read_as.delimiter == "," else None
            )
            if (
                doubtful
                and spelling.decimal == ","
                and not (file_mark or readings[feature.name].evident_mark)
            ):
                raise numbers.ambiguous_number(feature.name, doubtful)
            spelling = spelling_of(feature, readings[feature.name], file_mark)
        spellings.append(
            Spelling(
                decimal=options.decimal or spelling.decimal,
                date_format=options.date_format or spelling.date_format,
                missing=spelling.missing + options.missing,
            )
        )
    return spellings
