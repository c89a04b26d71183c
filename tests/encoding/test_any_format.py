"""A model reads a table alike in every format, whichever it was trained from."""

import json
from datetime import UTC, datetime, timedelta, timezone
from itertools import product
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.encoding import Encoder, Schema
from app.errors import Invalid
from app.ingest import ReadOptions
from app.ingest.stored import read_groups
from tests.encoding.encoding import encoded, table
from tests.ingest.reading import LIMITS, as_csv, upload
from tests.ingest.writing import parquet, workbook, xls

NAMES = ["mass", "count", "zone", "day", "flag"]
HOUR = 3_600_000


def trained(content, features=None, **read) -> Encoder:
    schema = encoded(content, read=read, features=features, test_fraction=0, time=False).schema
    return Encoder(Schema.model_validate_json(schema.model_dump_json()), max_rows=10_000)


def read(encoder, content, keep=(), **options):
    content = content.encode() if isinstance(content, str) else content
    return encoder.from_file(content, ReadOptions(**options), LIMITS, keep=keep)


def values(encoder, content, **options):
    return read(encoder, content, **options).table.values


def ask(encoder, *rows, keep=()):
    return encoder.from_json(json.dumps({"rows": rows}, default=str).encode(), keep)


def european(cell):
    if isinstance(cell, datetime):
        return f"{cell:%d.%m.%Y %H:%M}"
    return str(cell).replace(".", ",") if isinstance(cell, float) else cell


def in_every_format(rows):
    names = [*NAMES, "y"]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    return {
        "csv": as_csv([names, *rows]),
        "european": as_csv([names, *(map(european, row) for row in rows)], delimiter=";"),
        "xlsx": workbook(Data=[names, *rows]),
        "parquet": parquet(dict(zip(names, zip(*rows, strict=True), strict=True))),
        "json": json.dumps(records, default=str),
        "pandas": pd.DataFrame(records).to_json(),
    }


rows = st.tuples(
    st.none() | st.integers(-(10**7), 10**7).map(lambda n: n / 1000),
    st.none() | st.integers(0, 10**11),
    st.sampled_from([None, "NA", "01067", "café", "a, b"]),
    st.none() | st.integers(0, 10**7).map(lambda n: datetime(2001, 1, 1) + timedelta(minutes=n)),
    st.none() | st.booleans(),
    st.sampled_from("pq"),
)
TELLING = [(0.5, 1, "x", datetime(2024, 1, 31), True, "p"), (1.234, 2, "x", None, False, "q")]
"""Rows that settle each column's type and format, so that no file is a question."""


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*epoch")
@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(st.lists(rows, min_size=3, max_size=8))
def test_one_table_is_read_alike_in_every_format_whichever_it_was_trained_from(rows):
    rows = TELLING + rows
    files = in_every_format(rows)
    training = encoded(files["parquet"], features=NAMES, test_fraction=0, time=False).training
    expected = training.table.values
    np.testing.assert_array_equal(expected[:, :2], np.array([row[:2] for row in rows], float))
    for source, content in files.items():
        encoder = trained(content, NAMES)
        answers = {kind: read(encoder, file) for kind, file in files.items()}
        answers["request"] = ask(encoder, *json.loads(files["json"]))
        answers["stored"] = encoder.from_table(*read_groups(upload(content).table))
        for kind, answer in answers.items():
            np.testing.assert_array_equal(answer.table.values, expected, f"{source} to {kind}")


def test_a_typed_number_is_not_read_by_trainings_decimal_comma():
    encoder = trained("x;y\n1,5;a\n1.000;b\n")
    sheet = [["x", "z"], [1.234, 0], ["1.234", 0]]
    for file in (workbook(Data=sheet), xls(sheet), '[{"x": 1.234}, {"x": "1.234"}]'):
        assert values(encoder, file).tolist() == [[1.234], [1234]]


def test_percentages_are_alike_as_text_and_in_a_workbook():
    text, sheet = "x,y\n10%,a\n90%,b\n", [["x", "y"], [0.1, "a"], [0.9, "b"]]
    files = text, workbook({"A": "0%"}, Data=sheet)
    for source, file in product(files, repeat=2):
        assert values(trained(source), file).tolist() == [[10], [90]]
    assert values(trained(as_csv(sheet)), files[1]).tolist() == [[0.1], [0.9]]
    for source, file in ((text, xls(sheet)), (xls(sheet), text)):
        with pytest.raises(Invalid, match=r"'x' .* percentages"):
            read(trained(source), file)


def test_a_time_is_seen_on_the_clock_that_it_was_written_on():
    zone = ZoneInfo("America/New_York")
    times = [datetime(2024, month, 5, 9, tzinfo=zone) for month in (1, 2, 7)]
    files = (
        table(t=[t.isoformat() for t in times], y="aba"),
        parquet({"t": times, "y": list("aba")}),
    )
    for source, file in product(files, repeat=2):
        encoder = trained(source)
        assert (values(encoder, file) // HOUR % 24).tolist() == [[9]] * 3
    sent = [times[2], times[0].astimezone(UTC), times[0].replace(tzinfo=None)]
    for repeats in (1, 20):
        answer = ask(encoder, *[{"t": t.isoformat()} for t in sent] * repeats)
        assert (answer.table.values // HOUR % 24 == 9).all()
    assert (encoded(files[0], test_fraction=0).training.table.values // HOUR % 24 == 9).all()


def test_a_model_trained_without_offsets_reads_them_as_instants():
    encoder = trained(table(t=["2024-01-01", "2024-01-02"], y="ab"))
    late = datetime(1970, 1, 1, 3, tzinfo=timezone(timedelta(hours=2)))
    assert ask(encoder, {"t": late.isoformat()}).table.values == HOUR
    assert values(encoder, parquet({"t": [late]})) == HOUR


@pytest.mark.parametrize("repeats", [2, 3000])
def test_numbers_that_differ_as_written_are_different_classes(repeats):
    text = table(x=[0.5, 1.5, 2.5] * repeats, y=["1.1", "1.10", "1.2"] * repeats)
    assert encoded(text, task="classification").schema.classes == ["1.1", "1.10", "1.2"]
    assert set(encoded(text, task="regression").training.target) == {1.1, 1.2}
    sloppy = table(x=[0.5, 1.5, 2.5], y=["1", "1.0", "2.5"])
    assert encoded(sloppy, task="classification").schema.classes == [1, 2.5]


@pytest.mark.parametrize("n_rows", [2, 4000])
def test_a_blank_or_skipped_line_keeps_its_place(n_rows):
    encoder = trained("x,z,y\n1.5,0,a\n2.5,1,b\n")
    above = "x,z\n" + "1.5,0\n" * n_rows
    for line, options in (("", {}), ("  ", {}), ("1,2,3", {"ragged": "skip"})):
        answer = read(encoder, f"{above}{line}\n7,0\n\n", **options)
        np.testing.assert_array_equal(answer.table.values[-3:, 0], [1.5, np.nan, 7])
        assert f"line {n_rows + 2}. Each keeps its place" in answer.warnings[0]
    assert len(values(encoder, above.replace("\n", "\r\r\n"))) == n_rows


BODY = "".join(f"r{i},{i}.5,{'ab'[i % 2]}\n" for i in range(6))
SHEET = [["k", "x", "y"], *([f"r{i}", i + 0.5, "ab"[i % 2]] for i in range(6))]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("k,x,y\n,kg,\n" + BODY, {}),
        ("Title\nk,x,y\n" + BODY + "Total,18,\n", {}),
        (("k,x,y\n" + BODY).replace(",", ":"), {"delimiter": ":"}),
        ("k,x,y\n" + BODY + "r6,6.5,a\nr7\n", {"ragged": "pad"}),
        (("k,x,y\n" + BODY.replace("r", "Łódź")).encode("cp1250"), {"encoding": "cp1250"}),
        ("k,x,y\n" + BODY.replace("0.5", "7").replace(".5", ".500"), {"decimal": ","}),
        ("k,x,y\n" + BODY + "".join(f"r,w{i},a\n" for i in range(150)), {"type": ["x:numeric"]}),
        ('"k","x","y"\n"NA",1.5,"a"\nNA,2.5,"b"\n', {}),
        (workbook(Notes=[["a", "b"], [1, 2]], Data=SHEET), {"sheet": "Data"}),
        ('{"k": "r", "x": 1, "y": "a"}\n{"k": "s", "y": "b"}\n', {}),
    ],
    ids=range(10),
)
def test_the_file_that_trained_a_model_is_read_as_it_was_then(content, options):
    made = encoded(content, read=options, features=["k", "x"], test_fraction=0, time=False)
    answer = values(Encoder(made.schema, 1000), content)
    assert len(answer) == upload(content, **options).profile.n_rows
    np.testing.assert_array_equal(answer[made.training_rows], made.training.table.values)


def test_a_model_that_learnt_na_or_quotes_as_written_goes_on_reading_them_so():
    encoder = trained("c,d,y\nNA,'p',a\nFR,q,b\n", ["c", "d"])
    assert read(encoder, '"c","d"\nNA,"q"\n').warnings == []
    assert read(encoder, "c,d\nFR,'p'\nFR,'p'\n").warnings == []


def test_a_name_in_another_case_matches_if_only_one_does():
    encoder = trained("Größe,x,y\n1.5,1,a\n2.5,0,b\n", ["Größe", "x"])
    assert values(encoder, "Title\nGRÖSSE,X\n3,4\n").tolist() == [[3, 4]]
    assert ask(encoder, {"gro\u0308ße ": 3, "X": 9, "x": 4}).table.values.tolist() == [[3, 4]]
    with pytest.raises(Invalid, match="'GRÖSSE', 'größe', which fit alike"):
        read(encoder, "GRÖSSE,größe,x\n1,2,3\n")


@pytest.mark.parametrize(
    "body",
    [
        '{"rows": [{"x": 1, "c": "p"}, {"c": "q"}, {"x": "2.5"}]}',
        '{"rows": [{"c": "p"}]}',
        '{"rows": [{"x": 1, "c": "p", "x": 2}]}',
        '{"rows": [{"x": 1, "c": 7, "more": [1]}, {"x": null, "c": true}]}',
        '{"columns": ["x", "c"], "index": [5], "data": [[1, "p"]]}',
        '{"columns": ["x", "c"], "data": [[1, "p"], [2]]}',
        '{"columns": ["x", "c", "c"], "data": [[1, "p", "q"]]}',
    ],
)
def test_json_is_read_alike_as_a_request_and_as_a_file(body):
    encoder = trained("x,c,y\n1.5,p,a\n2.5,7,b\n3,true,b\n", ["x", "c"])

    def outcome(decode):
        try:
            return str(decode().table.values.tolist())
        except Invalid as refusal:
            return str(refusal).replace("The file", "The request")

    as_file = outcome(lambda: read(encoder, "\ufeff" + body))
    assert outcome(lambda: encoder.from_json(body.encode())) == as_file


def test_a_key_that_one_row_lacks_is_missing_and_named():
    answer = ask(trained("x,y\n1.5,a\n2.5,b\n"), {}, {"x": 1})
    np.testing.assert_array_equal(answer.table.values, [[np.nan], [1]])
    assert "'x' is missing in 1 row" in answer.warnings[0]


def test_a_request_may_have_dates_in_another_clear_format():
    encoder = trained(table(t=["2024-01-01", "2024-01-02"], y="ab"))
    assert ask(encoder, {"t": "13.01.1970"}).table.values == 12 * 24 * HOUR
    with pytest.raises(Invalid, match="date_format"):
        ask(encoder, {"t": "02.01.1970"})


def test_a_no_break_space_matches_the_level_with_a_plain_one():
    encoder = trained("c,y\nNew York,a\nNew York,b\n", ["c"])
    assert ask(encoder, {"c": "New\u00a0York"}).table.values == 0


def test_kept_columns_come_back_as_they_were_sent():
    encoder, keep = trained("x,y\n1.5,a\n2.5,b\n"), ["id", "x"]
    assert read(encoder, "id,x\n007,1.50\n", keep).kept == {"id": ["007"], "x": ["1.50"]}
    rows = [{"id": 7, "x": 1.5}, {"id": "a", "x": None}]
    for answer in (ask(encoder, *rows, keep=keep), read(encoder, json.dumps(rows), keep)):
        assert json.dumps(answer.kept) == json.dumps({"id": [7, "a"], "x": [1.5, None]})
