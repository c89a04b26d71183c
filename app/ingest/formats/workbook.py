"""Workbooks: xlsx, xls and ods. The table is found as in a CSV, and its cells keep their types."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa

from app.budget import claim
from app.errors import Invalid, TooLarge
from app.ingest.cells import mixed_column, narrowed_table, with_numbers
from app.ingest.formats import sheet_process
from app.ingest.formats.archives import open_zip
from app.ingest.formats.body import record_batches
from app.ingest.formats.layout import find_layout
from app.ingest.formats.lines import Record
from app.ingest.formats.source import Source, first_bytes, saved, size_of
from app.ingest.formats.trimming import without_empty_margin
from app.ingest.messages import listed, quoted
from app.ingest.names import folded
from app.ingest.reading import Reading
from app.ingest.text import Values

_CELL_BYTES = 32
_PROCESS_BYTES = 48 << 20
_MEMORY_PER_BYTE = 6
_MOST_EXTRA_MEMORY = 384 << 20
"""For what a file's size does not show: far-off cells, and texts that many cells share."""
_LONGEST_WAIT = 600


def workbook_format(source: Source) -> Literal["xlsx", "xls", "ods"] | None:
    start = first_bytes(source, 4)
    if start != b"PK\x03\x04":
        return "xls" if start == b"\xd0\xcf\x11\xe0" else None
    with open_zip(source) as archive:
        return "ods" if "content.xml" in archive.namelist() else "xlsx"


def read_workbook(source: Source, reading: Reading) -> pa.Table:
    dump = _loaded(source, reading)
    sheets = pickle.load(dump)
    reading.read_as.sheet = _only_sheet(sheets, reading)
    reading.check_size(sheets["n_cells"] * _CELL_BYTES)
    start = dump.tell()

    def records(skip: int) -> Iterator[Record]:
        dump.seek(start)
        for line, row in islice(enumerate(_rows(dump), 1), skip, None):
            yield Record(line, list(map(_written, row)), row)

    layout = find_layout(records(reading.options.skip_rows or 0), reading)
    table = reading.gather(record_batches(records(layout.lines_above), layout, reading, _column))
    table = _with_percentages(table, sheets["percent_places"], reading)
    return without_empty_margin(narrowed_table(table), layout, reading)


def _loaded(source: Source, reading: Reading) -> IO[bytes]:
    """What `sheet_process` writes. It gets more memory only if the usual amount is too little."""
    n_bytes = size_of(source)
    if reading.read_as.format != "xls":
        with open_zip(source) as archive:
            reading.check_size(n_bytes := sum(member.file_size for member in archive.infolist()))
    path = source if isinstance(source, Path) else saved([source], reading)
    script, cap = [sys.executable, "-P", sheet_process.__file__, str(path)], 0
    usual = _PROCESS_BYTES + _MEMORY_PER_BYTE * n_bytes
    for more in (usual, min(reading.limits.max_bytes, _MOST_EXTRA_MEMORY)):
        claim(more)
        cap += more
        dump = reading.scratch_file()
        try:
            ended = subprocess.run(
                [*script, str(cap), json.dumps(reading.options.sheet)],
                stdout=dump,
                stderr=subprocess.PIPE,
                timeout=_LONGEST_WAIT,
            )
        except subprocess.TimeoutExpired:
            raise TooLarge("The workbook takes too long to open. Save it as CSV.") from None
        if not ended.returncode:
            reading.check_size(dump.tell())
            dump.seek(0)
            return dump
        if ended.returncode == sheet_process.DISK_FAULT:
            raise OSError(number := int(ended.stderr.split()[-1]), os.strerror(number))
        if ended.returncode != sheet_process.OUT_OF_MEMORY and b"allocation" not in ended.stderr:
            raise Invalid(
                "The workbook is damaged, has a password, or holds a date or duration that is out "
                "of range. Save it again, as xlsx or CSV."
            )
    reading.check_size(cap)
    raise TooLarge(
        f"The workbook's cells take over {cap:,} bytes, far more than its size accounts for. "
        "Delete stray cells far from the table, or save it as CSV."
    )


def _only_sheet(sheets: dict[str, Any], reading: Reading) -> str:
    wanted, names = reading.options.sheet, sheets["names"]
    choices = " or ".join(f"`sheet={name}`" for name in names[:20])
    if wanted is not None and wanted not in names:
        raise Invalid(f"The workbook has no sheet {quoted(wanted)}. Give {choices}.")
    if not sheets["candidates"]:
        raise Invalid("The workbook has no rows of data. Send a table with at least one row.")
    if sheets["candidates"][1:]:
        raise Invalid(f"The workbook has several sheets: {listed(names, 20)}. Give {choices}.")
    if sheets["set_aside"]:
        reading.warn(f"Set aside sheets without a table: {listed(sheets['set_aside'])}.")
    return str(sheets["candidates"][0])


def _rows(dump: Any) -> Iterator[list[Any]]:
    while dump.peek(1):
        yield from pickle.load(dump)


def _written(cell: object) -> str:
    """A cell as text, only for telling the header and the notes from the table."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _column(cells: Any) -> pa.Array:
    return mixed_column([None if cell == "" else cell for cell in cells] if "" in cells else cells)


def _with_percentages(table: pa.Table, places: list[int] | None, reading: Reading) -> pa.Table:
    """A cell that shows 45% holds 0.45. It is read as 45, as it would be from a CSV.

    For a model that did not learn percentages, it stays the number that it holds.
    """
    for place, name in enumerate(table.column_names):
        is_learnt = reading.expected is not None and folded(name) in reading.expected.percent
        if is_learnt and places is None and _numbers(table[name]).drop_null():
            raise Invalid(
                f"Column {quoted(name)} was learnt as percentages, and this workbook does not say "
                "whether its numbers are shown as such. Save it as xlsx or CSV."
            )
        if place in (places or ()) and (is_learnt or not reading.expected):
            # To 15 digits, as a spreadsheet shows it: 0.07 * 100 is not quite 7.
            shown = [x and float(f"{100 * x:.15g}") for x in _numbers(table[name]).to_pylist()]
            scaled = with_numbers(table[name], pa.array(shown, pa.float64()))
            table = table.set_column(place, name, scaled)
            reading.percent_columns.add(name)
    return table


def _numbers(cells: Values) -> Values:
    return cells.flatten()[1]
