"""Tables as the files that other programs write."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlwt
from odf import opendocument
from odf import table as odf_table


def parquet(columns, **options) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def workbook(formats: dict[str, str] | None = None, **sheets) -> bytes:
    """`formats` gives columns, by letter, a number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for letter, number_format in (formats or {}).items():
            for cell in sheet[letter]:
                cell.number_format = number_format
    return _saved(book)


def xls(rows) -> bytes:
    sheet = (book := xlwt.Workbook()).add_sheet("Data")
    as_date, general = xlwt.easyxf(num_format_str="YYYY-MM-DD"), xlwt.easyxf()
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, as_date if hasattr(cell, "year") else general)
    return _saved(book)


def ods(rows) -> bytes:
    sheet = odf_table.Table(name="Data")
    for cells in rows:
        sheet.addElement(row := odf_table.TableRow())
        for cell in cells:
            row.addElement(odf_table.TableCell(**_ods_value(cell)))
    (book := opendocument.OpenDocumentSpreadsheet()).spreadsheet.addElement(sheet)
    return _saved(book)


def zipped(members: dict[str, str | bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def unzipped(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _ods_value(cell) -> dict:
    if cell is None:
        return {}
    if isinstance(cell, bool):
        return {"valuetype": "boolean", "booleanvalue": str(cell).lower()}
    if isinstance(cell, str):
        return {"valuetype": "string", "stringvalue": cell}
    if hasattr(cell, "year"):
        return {"valuetype": "date", "datevalue": cell.isoformat()}
    return {"valuetype": "float", "value": cell}


def _saved(book) -> bytes:
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
