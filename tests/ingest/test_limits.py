import gzip
import json

import pyarrow as pa
import pytest

from app.errors import TooLarge
from app.ingest import ReadLimits, reading
from tests.ingest.reading import as_csv, refusal, upload
from tests.ingest.writing import ods, parquet, unzipped, workbook, xls, zipped

SMALL = ReadLimits(max_bytes=200_000, max_columns=5)
NAMES = list("abcdef")


@pytest.mark.parametrize(
    "content",
    [
        b"a,b\n" + b"1,2\n" * 60_000,
        gzip.compress(b"a,b\n" + b"1,2\n" * 1_000_000),
        parquet({"a": [0] * 1_000_000}),
        parquet({"a": ["x" * 1000] * 1000}),
        workbook(Data=[["a", "b"], *[["x" * 30_000 + str(i), 1] for i in range(10)]]),
        workbook(Data=[["a", "b"], *[[]] * 2000, {16_000: "far"}]),
    ],
    ids=["csv", "gzip", "parquet rows", "parquet text", "xlsx text", "xlsx far cell"],
)
def test_the_size_limit_holds_after_decompression(content):
    with pytest.raises(TooLarge, match="200,000 bytes"):
        upload(content, SMALL)


@pytest.mark.parametrize(
    "save",
    [
        lambda names: as_csv([names, [1] * len(names)]),
        lambda names: as_csv([[1.5] * len(names)] * 2),
        lambda names: json.dumps([dict.fromkeys(names, 1)]),
        lambda names: parquet({name: [1] for name in names}),
        lambda names: workbook(Data=[names, [1] * len(names)]),
    ],
)
def test_the_column_limit_holds_in_every_format(save):
    assert len(upload(save(NAMES[:5]), SMALL).types) == 5
    assert "6 columns; the limit is 5" in refusal(save(NAMES), SMALL)
    assert "9 columns; the limit is 5" in refusal(save([*NAMES, *"xyz"]), SMALL)


def repeated_text_in_xlsx(n_rows):
    parts = unzipped(workbook(Data=[["x" * 32_000]]))
    row = b"<row>" + b'<c t="s"><v>0</v></c>' * 20 + b"</row>"
    sheet = b"<worksheet><sheetData>%b</sheetData></worksheet>" % (row * n_rows)
    strings = b"<sst><si><t>%b</t></si></sst>" % (b"x" * 32_000)
    return zipped(parts | {"xl/worksheets/sheet1.xml": sheet, "xl/sharedStrings.xml": strings})


def repeated_cells_in_ods():
    parts = unzipped(ods([["x" * 32_000]]))
    content = parts["content.xml"].replace(
        b"-row>", b'-row table:number-rows-repeated="999999">', 1
    )
    return zipped(parts | {"content.xml": content})


@pytest.mark.parametrize(
    "bomb",
    [
        lambda: repeated_text_in_xlsx(10_000),
        repeated_cells_in_ods,
        lambda: xls([["x" * 32_000] * 20] * 500),
        lambda: parquet({f"c{i}": pa.repeat(0, 1_000_000) for i in range(40)}),
        lambda: parquet({"a": pa.DictionaryArray.from_arrays([0] * 10**5, ["x" * 32_000])}),
        lambda: zipped({"t.csv": b"1,2\n" * (1 << 24) + b"3,4"}),
    ],
    ids=["xlsx", "ods", "xls", "parquet constants", "parquet text", "zip"],
)
def test_a_small_file_that_stands_for_a_huge_table_is_refused_before_it_is_built(bomb, monkeypatch):
    monkeypatch.setattr(reading, "claim", lambda n_bytes: pytest.fail("A part was built."))
    with pytest.raises(TooLarge):
        upload(bomb(), ReadLimits(max_bytes=1 << 26, max_columns=100))


def test_a_line_without_end_is_refused():
    assert "longer than the limit" in refusal(b"a,b\n" + b"x" * 20_000_000)


def test_a_table_too_large_for_memory_reads_the_same_from_scratch_files(monkeypatch):
    text = as_csv([["n", "word"], *([i / 4, f"w{i % 97}"] for i in range(250_000))])
    in_memory = upload(text)
    monkeypatch.setattr(reading, "IN_MEMORY", 1000)
    spilled = upload(text)
    assert spilled.profile == in_memory.profile
    assert spilled.table.read() == in_memory.table.read()
