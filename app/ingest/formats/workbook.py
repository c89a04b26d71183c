"""Excel workbooks. A sheet's cells are written out as text and then read as those of a CSV are."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from app.errors import Invalid
from app.ingest.formats.body import text_batches
from app.ingest.formats.layout import find_layout
from app.ingest.formats.lines import Record
from app.ingest.formats.plain import gather_cells
from app.ingest.formats.source import Source, open_bytes, pieces
from app.ingest.formats.trimming import without_empty_margin
from app.ingest.messages import listed, quoted
from app.ingest.reading import Reading

_CELL_BYTES = 32
_FILLED_CELL = re.compile(
    rb"""[<:]c\s[^<>]{0,99}?\br=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>/]{0,99}>"""
)


def read_workbook(source: Source, reading: Reading) -> pa.Table:
    reading.read_as.format = "xlsx"
    try:
        _check_size(source, reading)
        with open_bytes(source) as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheet = _chosen_sheet(workbook, reading)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError):
        raise Invalid(
            "The file is a zip archive or a damaged workbook. Send the table itself, plain or "
            "gzipped, or save the workbook again as xlsx."
        ) from None
    reading.read_as.sheet = sheet.name
    layout = find_layout(_records(sheet, reading.options.skip_rows or 0), reading)
    table = gather_cells(
        lambda _plain: text_batches(_records(sheet, layout.lines_above), layout, reading),
        layout.names,
        reading,
    )
    return without_empty_margin(table, layout, reading)


def _check_size(source: Source, reading: Reading) -> None:
    """A sheet is loaded as a full rectangle, so one far-off cell can make a small file huge."""
    with open_bytes(source) as file, zipfile.ZipFile(file) as archive:
        reading.check_size(sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" not in archive.namelist():
            raise zipfile.BadZipFile
        for member in archive.infolist():
            height = width = 0
            with archive.open(member) as content:
                overlap = b""
                for piece in pieces(content):
                    cells = _FILLED_CELL.findall(overlap + piece)
                    height = max([height, *(int(row) for row in {row for _, row in cells})])
                    width = max([width, *map(_column_number, {column for column, _ in cells})])
                    overlap = piece[-200:]
            reading.check_size(height * width * _CELL_BYTES)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _chosen_sheet(workbook: CalamineWorkbook, reading: Reading) -> CalamineSheet:
    def load(name: str) -> CalamineSheet:
        return workbook.get_sheet_by_name(name, load_merged_cells=False)

    wanted = reading.options.sheet
    if wanted in workbook.sheet_names:
        return load(wanted)
    if wanted is not None:
        raise Invalid(
            f"The workbook has no sheet {quoted(wanted)}. Give `sheet` as one of "
            f"{listed(workbook.sheet_names, 20)}."
        )
    visible = (s.name for s in workbook.sheets_metadata if s.visible == SheetVisibleEnum.Visible)
    filled = (sheet for sheet in map(load, visible) if sheet.height)
    tables: list[CalamineSheet] = []
    others: list[CalamineSheet] = []
    for sheet in filled:
        (tables if min(sheet.height, sheet.width) > 1 else others).append(sheet)
        if len(tables) > 1:
            break
    candidates = tables or others
    if not candidates:
        raise Invalid("The workbook has no rows of data. Send a table with at least one row.")
    if len(candidates) > 1:
        raise Invalid(
            f"The workbook has several sheets: {listed(workbook.sheet_names, 20)}. "
            "Choose one with `sheet`."
        )
    if tables and others:
        reading.warn(f"Set aside sheets without a table: {listed(s.name for s in others)}.")
    return candidates[0]


def _records(sheet: CalamineSheet, skip: int) -> Iterator[Record]:
    rows = sheet.iter_rows() if sheet.height else iter(())
    for line, row in islice(enumerate(rows, 1), skip, None):
        yield Record(line, [cell if isinstance(cell, str) else _written(cell) for cell in row])


def _written(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
