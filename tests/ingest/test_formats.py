"""The formats other than CSV."""

import gzip
import json
import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import encryption

from app.ingest import read_rows
from tests.ingest.reading import as_csv, refusal, upload
from tests.ingest.writing import ods, parquet, workbook, xls, zipped

NAMES = ["zip", "mass", "count", "day", "ok"]
ROWS = [
    ["01067", 1.234, 3, date(2024, 1, 15), True],
    ["10115", None, 4, date(2024, 2, 1), False],
    [None, -0.5, 5, None, True],
]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
EXPECTED = [r | {"day": r["day"] and str(r["day"]), "ok": str(r["ok"]).lower()} for r in RECORDS]


def dumps(value) -> str:
    return json.dumps(value, default=str)


FILES = {
    "parquet": parquet(pa.Table.from_pylist(RECORDS)),
    "json": dumps(RECORDS),
    "indented json": json.dumps(RECORDS, default=str, indent=2),
    "json lines": "\n".join(map(dumps, RECORDS)),
    "gzipped json lines": gzip.compress("\r\n".join(map(dumps, RECORDS)).encode()),
    "edited json": "```json\n// note\n" + dumps(RECORDS).replace("}]", ",},]") + "\n```",
    "wrapped json": dumps({"total": 3, "items": RECORDS}),
    "json columns": dumps({"columns": NAMES, "data": ROWS}),
    "xlsx": workbook(Data=[NAMES, *ROWS]),
    "xls": xls([NAMES, *ROWS]),
    "ods": ods([NAMES, *ROWS]),
    "zipped csv": zipped({"t.csv": as_csv([NAMES, *(row.values() for row in EXPECTED)])}),
    "xlsx with margins": workbook(
        Data=[[], [None, "Title"], [], *([None, *row] for row in [NAMES, *ROWS])]
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_table(kind):
    assert upload(FILES[kind]).rows == EXPECTED


@pytest.mark.parametrize("kind", ["parquet", "json", "gzipped json lines", "xlsx", "zipped csv"])
def test_a_file_that_was_cut_short_is_refused(kind):
    assert "again" in refusal(FILES[kind][:-1] if kind == "json" else FILES[kind][:-30])


def test_parquet_types_are_narrowed_without_loss():
    read = upload(
        parquet(
            {
                "id": [2**62 + 1],
                "huge": pa.array([2**64 - 1], pa.uint64()),
                "price": [Decimal("1.10")],
                "nan": [float("nan")],
                "half": pa.array([0.5], pa.float32()),
                "level": pa.array(["12"]).dictionary_encode(),
                "at": pa.array(
                    [datetime(2024, 1, 1, 12, tzinfo=UTC)], pa.timestamp("ns", "+02:00")
                ),
                "took": [timedelta(minutes=2)],
                "clock": pa.array([time(10, 30)], pa.time32("ms")),
                "tags": [["a"]],
            }
        )
    )
    assert list(read.rows[0].values()) == [
        *(2**62 + 1, str(2**64 - 1), 1.1, None, 0.5, "12", "2024-01-01T12:00:00", 120),
        "10:30:00.000",
    ]
    assert "'tags'" in read.warnings


def test_declared_types_apply_to_parquet():
    file = parquet({"code": [10**17 + 1, 7], "text": ["1.5", "n/a"], "day": [20240115, 20240116]})
    read = upload(file, type=["code:categorical", "text:numeric", "day:datetime"])
    assert read.rows == [
        {"code": str(10**17 + 1), "text": 1.5, "day": "2024-01-15"},
        {"code": "7", "text": None, "day": "2024-01-16"},
    ]


def test_json_keys_may_first_appear_late():
    records = [{"a": 0.25, "filler": "x" * 200}] * 10_000 + [{"b": "new", "a": 1}]
    read = upload(dumps(records))
    assert read["a"] == [0.25] * 10_000 + [1]
    assert read["b"] == [None] * 10_000 + ["new"]


def test_nested_json_columns_are_set_aside_and_named():
    read = upload('[{"a": 1, "b": {"c": 2}}, {"a": NaN, "b": null}]')
    assert read.rows == [{"a": 1}, {"a": None}]
    assert "'b'" in read.warnings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1}\n{"a" 2}\n', "line 2"),
        ('[{"a": 1, "a": 2}]', "twice"),
        ("[[1, 2], [3, 4]]", "not a table"),
        ('{"a": [1, 2], "b": [3, 4]}', "not a table"),
        ("[" * 100_000, "not a table"),
        ("[{}, {}]", "no rows"),
    ],
    ids=range(6),
)
def test_json_that_is_no_table_is_refused(text, cause):
    assert cause in refusal(text)


def test_a_workbook_with_two_tables_needs_the_sheet_named():
    file = workbook(One=[["a", "b"], [1, 2]], Two=[["c", "d"], [3, 4]])
    assert "'One', 'Two'" in refusal(file)
    assert upload(file, sheet="Two").rows == [{"c": 3, "d": 4}]
    assert "no sheet 'Three'" in refusal(file, sheet="Three")


def test_a_workbooks_own_numbers_are_not_reread_by_its_text_cells():
    file = workbook(Data=[["a", "b"], [1.234, "0,5"], [5.678, "1,5"]])
    assert upload(file).rows == [{"a": 1.234, "b": 0.5}, {"a": 5.678, "b": 1.5}]


def test_other_kinds_of_file_are_named():
    assert "'a.csv', 'b.csv'" in refusal(zipped({"a.csv": "a\n1\n", "b.csv": "a\n1\n"}))
    assert "web page" in refusal("<!DOCTYPE html>\n<html></html>")
    assert "not text" in refusal(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8)


def test_rows_are_read_back_by_position_across_row_groups():
    width, height = 900, 3000
    text = as_csv([[f"c{i}" for i in range(width)], *([row] * width for row in range(height))])
    table = upload(text).table
    assert len(table.edges) > 2
    wanted = [2999, 0, 2500, 0, height, 10**30]
    assert [row["c7"] for row in read_rows(table, wanted)] == wanted[:4]


def test_single_precision_takes_half_the_room_and_comes_back_the_same():
    singles = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    doubles = np.append(singles[:-1].astype(np.float64), 0.1)
    small, large = (upload(parquet({"x": values})) for values in (singles, doubles))
    assert (small["x"], large["x"]) == (singles.tolist(), doubles.tolist())
    assert small.table.schema == large.table.schema
    assert small.size < 0.6 * large.size


@pytest.mark.parametrize("group", range(3))
def test_a_parquet_footer_that_would_abort_arrow_is_refused(group):
    """A text column's histogram of missing and present values loses one of its two counts."""
    content = parquet({"kind": list("aabbcc")}, row_group_size=2)
    at = [found.start() for found in re.finditer(b"\x26\x00\x04\x00", content)][group - 3]
    assert "damaged" in refusal(content[:at] + b"\x16\x80\x00" + content[at + 3 :])


@pytest.mark.parametrize("plain_footer", [True, False])
@pytest.mark.parametrize("column", ["first", "second"])
def test_a_parquet_file_with_an_encrypted_column_is_refused(column, plain_footer):
    class Keys(encryption.KmsClient):
        def wrap_key(self, key, master_key):
            return key.hex()

    config = encryption.EncryptionConfiguration(
        "footer", column_keys={"key": [column]}, plaintext_footer=plain_footer
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    secrets = factory.file_encryption_properties(encryption.KmsConnectionConfig(), config)
    content = parquet({"first": ["a", "b"], "second": ["c", "d"]}, encryption_properties=secrets)
    assert "encrypted" in refusal(content)
