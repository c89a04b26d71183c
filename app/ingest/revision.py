"""Stored tables written again as one: in another's columns, with cells set and rows dropped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from io import RawIOBase
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid, TooLarge
from app.ingest import convert, dates
from app.ingest.cells import mixed_column, narrowed
from app.ingest.messages import listed, quoted
from app.ingest.names import match_names
from app.ingest.options import ReadLimits, ReadOptions
from app.ingest.profile import Column, ParseFormat, Profile
from app.ingest.reading import Reading
from app.ingest.schema_inference import infer_schema
from app.ingest.stored import as_cells, as_written, read_groups
from app.ingest.stored_table import StoredTable
from app.ingest.text import Values, is_text, joined
from app.ingest.writing import Written, write_table

_PLAIN = ParseFormat()
_TIMES_UPLOAD = 4
"""Typed cells may take so many times the bytes of the largest file that they came from."""


@dataclass(frozen=True)
class Part:
    table: StoredTable
    profile: Profile


@dataclass(frozen=True)
class Revised:
    """What to write, in the columns of `like`. Rows are counted before any is dropped."""

    like: Profile
    parts: Sequence[Part]
    cells: Sequence[tuple[int, str, Any]]
    drop: Sequence[int]
    first_row: int
    """Above 0 if these are only the rows to append to a table of so many."""


def revise(revised: Revised, limits: ReadLimits, scratch: Path, destination: RawIOBase) -> Written:
    columns = revised.like.columns
    # A column with stray words is inferred again, since the revision may have mended them.
    is_whole = revised.first_row == 0
    types = [f"{c.name}:{c.type}" for c in columns if not (c.stray_words and is_whole)]
    with closing(Reading(ReadOptions(type=types), limits, scratch)) as reading:
        cells = reading.gather(_Reviser(revised, reading).batches())
        written = write_table(cells, infer_schema(cells, reading), destination, reading)
    for new, old in zip(written.profile.columns, columns, strict=True):
        new.row_labels = old.row_labels
        if new.type == old.type:
            # New rows to predict will be written as the parent's file was.
            new.spelling = old.spelling.model_copy(update={"utc_offset": new.spelling.utc_offset})
    written.profile.read_as = revised.like.read_as
    return written


def matched_names(own: Profile, added: Profile) -> list[str]:
    """The appended table's name for each column. It need not have row labels."""
    needed = [column.name for column in own.columns if not column.row_labels]
    theirs = {column.name for column in added.columns}
    found = dict(zip(needed, match_names(needed, theirs, "`append`"), strict=True))
    return [found.get(column.name, column.name) for column in own.columns]


def set_aside(own: Profile, added: Profile) -> list[str]:
    """A warning, if the appended table has more columns."""
    extra = sorted({column.name for column in added.columns} - set(matched_names(own, added)))
    return [f"Set aside columns that only the appended rows have: {listed(extra)}."] * bool(extra)


class _Reviser:
    def __init__(self, revised: Revised, reading: Reading) -> None:
        self._columns = {column.name: column for column in revised.like.columns}
        self._parts = [(part, matched_names(revised.like, part.profile)) for part in revised.parts]
        self._first_row = revised.first_row
        self._most_bytes = _TIMES_UPLOAD * reading.limits.max_bytes
        self._as_text = {name for name, column in self._columns.items() if column.holds_strings}
        for part, names in self._parts:
            theirs = {column.name: column for column in part.profile.columns}
            for own, name in zip(self._columns.values(), names, strict=True):
                if name in theirs and (theirs[name].keeps_text or theirs[name].has_long_numbers):
                    self._as_text.add(own.name)
        n_rows = sum(part.profile.n_rows for part, _ in self._parts)
        # The least that the rows can take, so that most refusals come at once.
        self._check_size(n_rows * (8 * len(self._columns) - 4 * len(self._as_text)))
        _check_rows("set", (row for row, _, _ in revised.cells), n_rows)
        _check_rows("drop", revised.drop, n_rows)
        self._dropped = np.unique(np.array(revised.drop, np.int64))
        if len(self._dropped) == n_rows:
            raise Invalid("`drop` names every row. Leave at least one.")
        self._new_cells = self._read_cells(revised.cells)

    def batches(self) -> Iterator[pa.RecordBatch]:
        start, n_bytes = self._first_row, 0
        for part, names in self._parts:
            for group in read_groups(part.table):
                rows = np.arange(start, start := start + len(group))
                given = as_written(group, labels=True)
                columns = [
                    self._column(own, given, name, rows)
                    for own, name in zip(self._columns.values(), names, strict=True)
                ]
                batch = pa.record_batch(columns, list(self._columns))
                self._check_size(n_bytes := n_bytes + batch.nbytes)
                yield batch.filter(~np.isin(rows, self._dropped))

    def _check_size(self, n_bytes: int) -> None:
        if n_bytes > self._most_bytes:
            raise TooLarge(
                f"This revision would write over {self._most_bytes:,} bytes again. Mend the rows "
                "before you append them, give appended columns the dataset's own names and types, "
                "or raise ENSEMBLED_MAX_UPLOAD_BYTES."
            )

    def _read_cells(self, cells: Iterable[tuple[int, str, Any]]) -> dict[str, tuple[Any, Values]]:
        """For each column, the rows to set in order, and their values. The last of a cell wins."""
        by_column: dict[str, dict[int, Any]] = defaultdict(dict)
        for row, name, value in cells:
            if name not in self._columns:
                raise Invalid(
                    f"`set` names {quoted(name)}, but the dataset has no such column. It has "
                    f"{listed(self._columns, 20)}."
                )
            by_column[name][row] = value
        read = {}
        for name, values in by_column.items():
            rows, column = sorted(values), self._columns[name]
            given = narrowed(mixed_column([values[row] for row in rows]))
            read[name] = np.array(rows), self._converted(given, column, column.spelling, rows)
        return read

    def _column(self, own: Column, group: pa.Table, name: str, rows: Any) -> pa.Array:
        is_absent = group.schema.get_field_index(name) < 0
        cells = pa.nulls(len(group), pa.string()) if is_absent else joined(as_cells(group[name]))
        values = self._converted(cells, own, _PLAIN, rows)
        if own.name in self._new_cells:
            set_rows, new = self._new_cells[own.name]
            here = new.filter(np.isin(set_rows, rows))
            values = pc.replace_with_mask(values, pa.array(np.isin(rows, set_rows)), here)
        return values

    def _converted(
        self, cells: Values, own: Column, parse_format: ParseFormat, rows: Any
    ) -> pa.Array:
        """In the one type that the column has while it is put together."""
        if own.holds_strings:
            return convert.to_text(cells, parse_format)
        if own.type == "datetime" and own.name in self._as_text:
            convert.strictly(cells, own.name, own.type, parse_format, rows)
            return convert.to_zoned_text(cells, parse_format.model_copy(update={"utc_offset": 0}))
        values = convert.strictly(cells, own.name, own.type, parse_format, rows)
        if own.name not in self._as_text:
            kind = pa.float64() if own.type == "numeric" else dates.TIMESTAMP
            return values.cast(kind, safe=False)
        if is_text(cells) and not pa.types.is_integer(values.type):
            return convert.to_labels(cells, parse_format)
        return convert.to_text(values, _PLAIN)


def _check_rows(field: str, rows: Iterable[int], n_rows: int) -> None:
    if (last := max(rows, default=0)) >= n_rows:
        raise Invalid(f"`{field}` names row {last:,}, but the rows are 0 to {n_rows - 1:,}.")
