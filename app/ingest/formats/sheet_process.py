"""Loads one sheet of a workbook, in a process whose memory is capped. Run as a script.

A few kilobytes of workbook can stand for gigabytes of cells, and a damaged one can abort its
reader. Here either costs only this process. It imports nothing of the service, to start quickly.

Arguments: the workbook, the cap in bytes, and as JSON, the sheet's name or null. It writes pickles:
a `dict` that describes the sheets, and then the rows, if there is one sheet to choose.
"""

import json
import os
import pickle
import re
import resource
import sys
import zipfile
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook, SheetVisibleEnum

OUT_OF_MEMORY, DISK_FAULT = 3, 4
_BATCH_CELLS = 1 << 16
_STYLED_ROWS = 1000
_PERCENT_STYLE = re.compile(rb"""numFmtId=["'](?:9|10)["']|formatCode=[^>]*%""")
_LITERAL = re.compile(r'"[^"]*"|[\\_*].')


def dump_sheet(path: Path, wanted: str | None) -> None:
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        names = workbook.sheet_names
        tables, others = _filled_sheets(workbook, wanted)
    candidates = tables or others
    chosen = candidates[0] if len(candidates) == 1 else None
    _send(
        {
            "names": names,
            "candidates": [sheet.name for sheet in candidates],
            "set_aside": [sheet.name for sheet in others] if tables else [],
            "n_cells": chosen.height * chosen.width if chosen else 0,
            "percent_places": _percent_places(path, chosen) if chosen else [],
        }
    )
    if chosen:
        rows = chosen.iter_rows()
        while batch := list(islice(rows, _BATCH_CELLS // chosen.width + 1)):
            _send(batch)


def _filled_sheets(
    workbook: CalamineWorkbook, wanted: str | None
) -> tuple[list[CalamineSheet], list[CalamineSheet]]:
    """Up to two that hold a table, and those with only a row or a column."""
    tables: list[CalamineSheet] = []
    others: list[CalamineSheet] = []
    for about in workbook.sheets_metadata:
        is_visible = about.visible == SheetVisibleEnum.Visible
        if len(tables) < 2 and (is_visible if wanted is None else about.name == wanted):
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=False)
            if sheet.height:
                (tables if min(sheet.height, sheet.width) > 1 else others).append(sheet)
    return tables, others


def _percent_places(path: Path, sheet: CalamineSheet) -> list[int] | None:
    """The columns whose numbers are shown as percentages. Only xlsx tells."""
    with suppress(Exception), zipfile.ZipFile(path) as archive, path.open("rb") as file:
        if "[Content_Types].xml" not in archive.namelist():
            return None
        styles = (name for name in archive.namelist() if name.endswith("styles.xml"))
        if not any(_PERCENT_STYLE.search(archive.read(name)) for name in styles):
            return []
        # It is slow to import, and most workbooks have no percentages. It would import NumPy,
        # which it does not need here, and whose threads take more memory than the cap allows.
        sys.modules["numpy"] = None  # type: ignore[assignment]
        import openpyxl

        top, left = sheet.start or (0, 0)
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True)[sheet.name]
        votes: Counter[int] = Counter()
        for row in cells.iter_rows(top + 1, top + _STYLED_ROWS, left + 1, left + sheet.width):
            for place, cell in enumerate(row):
                if type(cell.value) in (int, float):
                    votes[place] += 1 if "%" in _LITERAL.sub("", cell.number_format) else -1
        return [place for place, lead in votes.items() if lead >= 0]
    return None


def _send(value: Any) -> None:
    try:
        pickle.dump(value, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except OSError as error:
        print(error.errno, file=sys.stderr, flush=True)
        os._exit(DISK_FAULT)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # A lower cap may be in force, and macOS allows none.
        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]),) * 2)
    try:
        dump_sheet(Path(sys.argv[1]), json.loads(sys.argv[3]))
    except MemoryError:
        sys.exit(OUT_OF_MEMORY)
