"""What real programs write, and what was once misread in it."""

import io
import json
from datetime import date, datetime, timedelta

import pandas as pd
import pyarrow as pa
import pytest

from tests.ingest.reading import as_csv, one_column, refusal, upload
from tests.ingest.writing import parquet, unzipped, workbook, zipped


@pytest.mark.parametrize(
    "cells",
    [
        ["23/12/31", "24/01/15", "24/02/20"],
        ["23.12.31"],
        ["19-03-01", "23-07-01", "15-11-01", "21-02-01"],
    ],
)
def test_dates_that_may_start_with_the_year_are_a_question(cells):
    year_first = "%y{0}%m{0}%d".format(cells[0][2])
    assert f"`date_format={year_first}`" in refusal(one_column(*cells))
    expected = [str(datetime.strptime(cell, year_first).date()) for cell in cells]
    assert upload(one_column(*cells), date_format=year_first)["x"] == expected


def test_short_years_are_read_where_the_order_is_plain():
    assert upload(one_column("99/12/31", "98/01/15"))["x"] == ["1999-12-31", "1998-01-15"]
    assert upload(one_column("28/01/24", "03/02/24"))["x"] == ["2024-01-28", "2024-02-03"]


def test_a_question_about_dates_shows_each_reading():
    asked = refusal(one_column("01/02/2024"))
    assert "`date_format=%d/%m/%Y` (1 February) or `date_format=%m/%d/%Y` (2 January)" in asked


@pytest.mark.parametrize("repeats", [1, 2000])
@pytest.mark.parametrize("delimiter", [",", ";", " "])
def test_a_bare_na_is_missing_only_where_text_is_quoted(repeats, delimiter):
    body = '"1","a",NA\n"2",NA,2.5\n"3","NA",3.5\n' * repeats
    read = upload(('"id","x","n"\n' + body).replace(",", delimiter))
    assert (read["x"], read["n"]) == (["a", None, "NA"] * repeats, [None, 2.5, 3.5] * repeats)


@pytest.mark.parametrize("header", ["x,n", '"x","n"'])
def test_namibia_stays_a_value(header):
    assert upload(f'{header}\nNA,1\nFR,2\n"A, B",3\n')["x"] == ["NA", "FR", "A, B"]


def test_an_accent_is_the_same_composed_or_not():
    read = upload(one_column("caf\u00e9", "cafe\u0301"))
    assert (read["x"], read.profile.columns[1].n_distinct) == (["caf\u00e9"] * 2, 1)


@pytest.mark.parametrize("repeats", [1, 2000])
def test_values_lose_the_single_quotes_around_them(repeats):
    read = upload("'a','b'\n" + "'x, y','1.5'\n'it''s',2\n" * repeats)
    assert read.rows == [{"a": "x, y", "b": 1.5}, {"a": "it's", "b": 2}] * repeats


def test_apostrophes_are_not_quotes():
    cells = ["'tis", "O'Neil", "'90s", "'quoted'"]
    assert upload(one_column(*cells))["x"] == cells


def test_a_comma_beside_whole_numbers_between_commas_separates_thousands():
    assert upload(one_column("1,395", "477"))["x"] == [1395, 477]
    assert "decimal" in refusal(one_column("1,395", "2,477"))


def test_a_row_may_lack_the_field_of_a_last_column_that_is_always_empty():
    text = "a;b;c\n1;2;\n3;4;\n5;6\n"
    assert upload(text)["b"] == [2, 4, 6]
    assert "Line 5" in refusal(text + "7;\n")


def test_columns_aligned_by_spaces_and_a_tab():
    lines = (f'{i}.5   8   {"?" if i == 3 else 307}    1\t"ford no {i}"\n' for i in range(9))
    read = upload("".join(lines))
    assert list(read.rows[3].values()) == [3.5, 8, None, 1, "ford no 3"]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        (["Brébeuf (données non disponibles)", "Côte-Sainte-Catherine"], "cp1252"),
        (["Größe", "Höhe", "Straße"], "cp1252"),
        (["名前", "年齢", "ポイント"], "cp932"),
        (["город", "число", "население"], "cp1251"),
    ],
)
def test_a_legacy_encoding_is_told_from_a_header_above_numbers(names, encoding):
    text = as_csv([names, *([i * 37] * len(names) for i in range(300))], delimiter=";")
    assert list(upload(text.encode(encoding)).types) == names


@pytest.mark.parametrize("save", [lambda rows: workbook(Data=rows), as_csv])
@pytest.mark.parametrize(
    "header",
    [
        [["Region", 2019, None, 2020, None], [None, "0-14", "15+", "0-14", "15+"]],
        [[None, 2019, 2019, 2020, 2020], ["Region", "0-14", "15+", "0-14", "15+"]],
    ],
)
def test_two_header_rows_are_joined(header, save):
    read = upload(save([["Census"], *header, *([name, 1, 2, 3, 4.5] for name in "abcd")]))
    names = ["Region", "2019 0-14", "2019 15+", "2020 0-14", "2020 15+"]
    assert read.rows[0] == dict(zip(names, ["a", 1, 2, 3, 4.5], strict=True))


def test_a_workbooks_numbers_stay_numbers_among_its_text():
    file = workbook(Data=[["a", "b"], [1.234, 12345678901], ["0,5", "x"], ["NA", "y"], [2, "z"]])
    read = upload(file)
    assert (read["a"], read["b"]) == ([1.234, 0.5, None, 2], ["12345678901", "x", "y", "z"])


def test_a_workbooks_percentages_are_read_as_they_are_shown():
    file = workbook({"B": "0.0%", "C": '0"%"'}, Data=[[None, "a", "b"], [None, 0.07, 7]])
    assert upload(file).rows == [{"a": 7, "b": 7}]


@pytest.mark.parametrize(("number", "shown_as"), [(4155551234, "[h]:mm"), (-1e15, "yyyy-mm-dd")])
def test_a_time_out_of_range_in_a_workbook_is_read_or_named(number, shown_as):
    file = workbook({"A": shown_as}, Data=[["a", "b"], [number, 1], [2, 2]])
    assert "out of range" in refusal(file)


def test_a_workbook_may_keep_its_parts_anywhere():
    parts = unzipped(workbook(Data=[["a", "b"], [1, "x"]]))
    moved = {
        name.replace("xl/", "book/"): part.replace(b"xl/", b"book/") for name, part in parts.items()
    }
    assert upload(zipped(moved)).rows == [{"a": 1, "b": "x"}]


def test_a_zip_may_hold_notes_beside_its_table():
    read = upload(zipped({"d/t.csv": "a,b\n1,2\n", "README": "x", "__MACOSX/d/._t.csv": "x"}))
    assert read.rows == [{"a": 1, "b": 2}]
    assert "'d/t.csv'" in read.warnings


def test_arff_keeps_its_declared_types():
    read = upload(
        "% A comment\n@RELATION r\n@ATTRIBUTE\t'a b'\tREAL\n@attribute c {0,1}\n"
        "@attribute d date 'yyyy-MM-dd'\n@data\n1.5,0,2024-01-31\n?,1,?\n{0 2, 2 '2024-02-01'}\n"
    )
    assert read.types == {"a b": "numeric", "c": "categorical", "d": "datetime"}
    assert (read["a b"], read["c"]) == ([1.5, None, 2], ["0", "1", "0"])
    assert "line 4" in refusal("@relation r\n@attribute a real\n@data\nx\n")


@pytest.mark.parametrize("orient", ["columns", "split", "index", "records", "table"])
@pytest.mark.filterwarnings("ignore:.*epoch")
def test_every_form_of_pandas_json(orient):
    moments = pd.to_datetime(["2024-01-31 12:30:05", None])
    frame = pd.DataFrame(
        {"n": [1.5, None], "born": pd.to_datetime(["1969-05-01"] * 2), "t": moments}
    )
    rows = upload(
        frame.to_json(orient=orient, **({"index": False} if orient == "table" else {}))
    ).rows
    assert rows == [
        {"n": 1.5, "born": "1969-05-01", "t": "2024-01-31T12:30:05"},
        {"n": None, "born": "1969-05-01", "t": None},
    ]


def test_long_numbers_in_json_are_not_dates():
    records = [{"barcode": 701234567893, "gdp": 250_000_000_000, "time": 0}]
    assert upload(json.dumps(records)).rows == records


def test_the_index_of_pandas_or_dask_labels_the_rows():
    frame = pd.DataFrame({"k": ["a", "a"], "n": [1.5, 1.5], "x": [1, 2]})
    frame.set_index(["k", "n"]).to_parquet(file := io.BytesIO())
    for content in (file.getvalue(), parquet({"x": [1, 2], "__null_dask_index__": [0, 0]})):
        assert [c.name for c in upload(content).profile.columns if not c.row_labels] == ["x"]


def test_int96_timestamps_reach_the_year_9999():
    file = parquet({"t": [datetime(9999, 12, 31)]}, use_deprecated_int96_timestamps=True)
    assert upload(file)["t"] == ["9999-12-31"]


def test_a_struct_does_not_hide_a_column_with_a_dot():
    read = upload(parquet({"a": [{"b": 1, "c": [2]}], "a.b": ["x"], "d": [date(2024, 1, 31)]}))
    assert read.rows == [{"a.b": "x", "d": "2024-01-31"}]


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_text_in_any_encoding_or_as_bytes(encoding):
    columns = {"s": ["ab", "ac"], "b": [b"caf\xc3\xa9", None], "blob": [b"\xff", b"a"]}
    read = upload(parquet(columns, use_dictionary=False, column_encoding=encoding))
    assert read.rows == [{"s": "ab", "b": "café"}, {"s": "ac", "b": None}]
    assert "'blob'" in read.warnings


def test_bytes_that_may_be_dates_are_named_and_text_is_a_question():
    assert "type=d:datetime" in upload(parquet({"d": [b"03/01/09"]})).warnings
    assert "date_format" in refusal(parquet({"d": ["03/01/09"]}))


def test_a_parquet_date_beyond_the_calendar_is_named():
    assert "'t'" in refusal(parquet({"t": pa.array([2**60], pa.timestamp("ms"))}))
    assert upload(parquet({"t": [timedelta(days=10**6)]}))["t"] == [86_400 * 10**6]
