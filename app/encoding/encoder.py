"""New rows, in any form, to the table that a model predicts."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from operator import countOf
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from app.budget import claim
from app.encoding.features import Findings, reader_of
from app.encoding.json_request import decode_rows, parse_request
from app.encoding.parse_formats import format_in_request, formats_in_file
from app.encoding.schema import Feature, Schema
from app.errors import Invalid
from app.ingest import ReadLimits, ReadOptions, convert
from app.ingest.formats import read_cells
from app.ingest.formats.json_rows import JsonRows
from app.ingest.messages import listed
from app.ingest.names import folded, match_names
from app.ingest.reading import Expected, Reading, check_prediction_rows
from app.ingest.stored import as_cells, as_written
from core.arrays import Array, Floats
from core.data.table import Table

_OBJECT_BYTES, _NUMBER_BYTES = 80, 32
_MOST_SHARED = 100_000
_LAYOUT_OPTIONS = {"header", "delimiter", "encoding", "sheet", "skip_rows", "ragged"}
_NUMBERS = list[float | None]


@dataclass(frozen=True, slots=True)
class Inputs:
    table: Table
    warnings: list[str]
    kept: dict[str, list[Any]] = field(default_factory=dict)
    """The columns that the caller wants back, as they were sent."""


class Encoder:
    """Matches columns by name, ignores the others, and reads values by the training schema."""

    def __init__(self, schema: Schema, max_rows: int) -> None:
        self._schema, self.max_rows = schema, max_rows
        features = schema.features
        self._names = [feature.name for feature in features]
        self._readers = [reader_of(place, feature) for place, feature in enumerate(features)]
        self._plain = [place for place, feature in enumerate(features) if _is_plain(feature)]
        self._others = [place for place, feature in enumerate(features) if not _is_plain(feature)]
        self._expected = _expected(schema, max_rows)

    def from_json(self, body: bytes, keep: Sequence[str] = ()) -> Inputs:
        rows, columns = parse_request(body, self.max_rows)
        n_listed = len(self._others) + len(keep)
        claim(len(rows) * (8 * len(self._names) + 16 * n_listed + 2 * _OBJECT_BYTES))
        batches = decode_rows(rows, columns)
        first = next(batches)
        names, given = [*self._names, *keep], first.names
        if not all(map(given.__contains__, names)):
            given = set(chain.from_iterable(batch.names for batch in decode_rows(rows, columns)))
            names = match_names(names, given, "The request")
        values, found = np.empty((len(rows), len(self._names))), Findings()
        listed_places = [*self._others, *range(len(self._names), len(names))]
        plain_names = [names[place] for place in self._plain] if listed_places else names
        other_names = [names[place] for place in listed_places]
        cells: list[Any] = []
        odd: dict[int, dict[int, Any]] = defaultdict(dict)
        start, strings = 0, dict[str, str]()
        for batch in chain([first], batches):
            block = _numbers(batch, plain_names, start, odd)
            values[start : start + len(batch), self._plain if self._others else slice(None)] = block
            more = batch.cells(other_names)
            cells += _shared(more, strings) if start else more
            start += len(batch)
        self._finish_plain(values, odd, found)
        lists = [cells[index :: len(other_names)] for index in range(len(other_names))]
        for place, its_cells in zip(self._others, lists, strict=False):
            values[:, place] = self._readers[place].from_list(its_cells, found)
        return self._inputs(values, found, dict(zip(keep, lists[len(self._others) :], strict=True)))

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

        def read(options: ReadOptions) -> Inputs:
            with closing(Reading(options, limits, scratch, expected)) as reading:
                return self._from_file(source, reading, keep)

        try:
            return read(options)
        except Invalid:
            if expected.trained:
                layout = expected.trained.model_dump(include=_LAYOUT_OPTIONS)
                given = options.model_dump(include=_LAYOUT_OPTIONS, exclude_defaults=True)
                with suppress(Invalid):
                    return read(options.model_copy(update=layout | given))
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
        if all_plain and 0 < len(matrix) <= self.max_rows and np.isfinite(matrix).all():
            claim(8 * matrix.size)
            return self._inputs(np.array(matrix, np.float64, order="C"), Findings())
        return self.from_columns(dict(zip(self._names, matrix.T, strict=True)))

    def _from_file(self, source: Path | bytes, reading: Reading, keep: Sequence[str]) -> Inputs:
        table, width = read_cells(source, reading), len(self._names)
        names = match_names([*self._names, *keep], set(table.column_names), "The file")
        columns = [table[name] for name in names]
        formats = formats_in_file(self._schema.features, columns[:width], reading)
        values, found = self._room_for(len(table)), Findings(reading.warnings)
        for place, reader in enumerate(self._readers):
            values[:, place] = reader.from_arrow(columns[place], formats[place], found)
            reading.release_pages()
        claim(sum(cells.nbytes + _OBJECT_BYTES * len(cells) for cells in columns[width:]))
        kept = dict(zip(keep, map(convert.to_json, columns[width:]), strict=True))
        return self._inputs(values, found, kept)

    def _finish_plain(
        self, values: Floats, odd: dict[int, dict[int, Any]], found: Findings
    ) -> None:
        """Read the cells that were not numbers, and warn of gaps."""
        if not (odd or np.isnan(values).any()):
            return
        with_gaps = set(np.flatnonzero(np.isnan(values).any(axis=0)).tolist())
        for index, place in enumerate(self._plain):
            if index in odd:
                numbers = enumerate(values[:, place].tolist())
                cells = [odd[index].get(row, number) for row, number in numbers]
                values[:, place] = self._readers[place].from_list(cells, found)
            elif place in with_gaps:
                self._readers[place].check(values[:, place], found)

    def _room_for(self, n_rows: int) -> Floats:
        claim(8 * n_rows * len(self._names))
        return np.empty((n_rows, len(self._names)), order="F")

    def _inputs(
        self, values: Floats, found: Findings, kept: dict[str, list[Any]] | None = None
    ) -> Inputs:
        return Inputs(self._schema.table(values, found.texts), found.warnings, kept or {})


def _is_plain(feature: Feature) -> bool:
    """Whether a number that is sent is the value itself."""
    return feature.type == "numeric" and not feature.spelling.missing


def _numbers(
    batch: JsonRows, names: list[str], first: int, odd: dict[int, dict[int, Any]]
) -> Floats:
    """These columns as one block. A cell that is no number goes in `odd`, by column and row."""
    cells = batch.cells(names)
    try:
        numbers = msgspec.convert(cells, _NUMBERS)
    except msgspec.ValidationError:
        claim(_OBJECT_BYTES * 2 * len(cells))
        numbers = [cell if type(cell) is float else None for cell in cells]
        for position, cell in enumerate(cells):
            if cell is not numbers[position]:
                row, column = divmod(position, len(names))
                odd[column][first + row] = cell
    return np.array(numbers, np.float64).reshape(len(batch), len(names))


def _shared(cells: Sequence[Any], strings: dict[str, str]) -> list[Any]:
    """Equal strings as one object, so that a cell of a long column of categories is a pointer."""
    if len(strings) > _MOST_SHARED:
        strings.clear()
    n_known = len(strings)
    shared = [strings.setdefault(cell, cell) if type(cell) is str else cell for cell in cells]
    n_strings = countOf(map(type, cells), str)
    new = islice(reversed(strings), len(strings) - n_known)
    claim(sum(map(sys.getsizeof, new)) + _NUMBER_BYTES * (len(cells) - n_strings))
    return shared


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
