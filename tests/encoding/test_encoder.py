"""Rows to predict."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.encoding import Encoder, Schema
from app.errors import Invalid, TooLarge
from app.ingest import ReadOptions
from core.data.table import UNSEEN
from tests.encoding.encoding import encoded, table
from tests.ingest.reading import LIMITS, as_csv
from tests.ingest.writing import parquet

LEVELS = ["NA", "None", "01067", "7", "True"]
ROW = {"mass": 1.5, "zone": "NA", "day": "1970-01-02"}
DAY = 86_400_000


def encoder_for(text, **read):
    features = text.splitlines()[0].replace(";", ",").split(",")[:-1]
    schema = encoded(text, read=read, features=features, test_fraction=0).schema
    return Encoder(Schema.model_validate_json(schema.model_dump_json()), max_rows=3000)


ENCODER = encoder_for(
    table(
        mass=[i / 2 for i in range(15)],
        zone=[level for count, level in enumerate(LEVELS) for _ in range(5 - count)],
        day=["31/01/2024"] * 15,
        y=["a", "b", "c"] * 5,
    )
)


def from_json(body, encoder=ENCODER):
    return encoder.from_json(body.encode() if isinstance(body, str) else json.dumps(body).encode())


def from_file(content, encoder=ENCODER, **options):
    content = content.encode() if isinstance(content, str) else content
    return encoder.from_file(content, ReadOptions(**options), LIMITS)


def one(**changes):
    return from_json({"rows": [ROW | changes]})


rows = st.fixed_dictionaries(
    {
        "mass": st.none() | st.floats(allow_nan=False, allow_infinity=False),
        "zone": st.sampled_from([None, "new", *LEVELS]),
        "day": st.none() | st.datetimes(datetime(1000, 1, 1)).map(datetime.isoformat),
        "extra": st.sampled_from(["x", "y, z"]),
    }
)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    st.lists(rows, min_size=1, max_size=5),
    st.permutations([*ROW, "extra"]),
    st.sampled_from([1, 500]),
)
def test_the_same_rows_give_the_same_table_in_every_form(rows, names, repeats):
    def milliseconds(day):
        moment = datetime.fromisoformat(day).replace(tzinfo=UTC)
        return (moment - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(milliseconds=1)

    codes = {None: None, "new": UNSEEN} | {level: code for code, level in enumerate(LEVELS)}
    expected = [[r["mass"], codes[r["zone"]], r["day"] and milliseconds(r["day"])] for r in rows]
    rows = rows * repeats
    data = [[row[name] for name in names] for row in rows]
    columns = {name: [row[name] for row in rows] for name in names}
    answers = [
        from_json({"rows": [{name: row[name] for name in names} for row in rows]}),
        from_json({"columns": names, "data": data}),
        from_file(as_csv([names, *data])),
        from_file(as_csv([names, *data], delimiter=";")),
        from_file(parquet(columns)),
        from_file(json.dumps(rows)),
        ENCODER.from_columns(columns),
        ENCODER.from_matrix(np.array([[row[name] for name in ROW] for row in rows], object)),
    ]
    for answer in answers:
        np.testing.assert_array_equal(answer.table.values, np.array(expected * repeats, float))
        # Any other layout would make the kernels compile again.
        assert answer.table.values.flags.forc and answer.table.values.flags.behaved
        assert answer.warnings == answers[0].warnings


@pytest.mark.parametrize(
    ("zone", "code"),
    [("NA", 0), (" None ", 1), ("01067", 2), (7, 3), (7.0, 3), ("7.0", 3), (True, 4), ("TRUE", 4)],
)
def test_a_level_is_known_however_json_spells_it(zone, code):
    answer = one(zone=zone)
    assert (answer.table.values[0, 1], answer.warnings) == (code, [])


@pytest.mark.parametrize("zone", ["na", "1067", 1067, "07", 1, False])
def test_an_unseen_level_is_never_another_and_is_named(zone):
    answer = one(zone=zone)
    assert answer.table.values[0, 1] == UNSEEN
    assert "'zone'" in answer.warnings[0]
    assert str(zone) in answer.warnings[0]


@pytest.mark.parametrize("name", ROW)
def test_a_null_where_training_had_none_is_missing_and_named(name):
    answer = one(**{name: None})
    assert np.isnan(answer.table.values[0]).tolist() == [other == name for other in ROW]
    assert repr(name) in answer.warnings[0]


def test_a_null_where_training_had_some_needs_no_warning():
    encoder = encoder_for(table(x=[1.5, ""], c=["p", ""], y="ab"))
    assert from_json({"rows": [{"x": None, "c": None}]}, encoder).warnings == []


def test_text_is_read_as_training_spelled_it():
    assert one(mass="$1,200.5", day="01/02/1970").table.values.tolist() == [[1200.5, 0, 31 * DAY]]
    encoder = encoder_for("x;y\n1,5;a\n1.000;b\n")
    assert from_json({"rows": [{"x": "1.234"}, {"x": 1.234}]}, encoder).table.values.tolist() == [
        [1234],
        [1.234],
    ]
    assert from_file("x;z\n1,234;\n", encoder).table.values.tolist() == [[1.234]]
    assert from_file("x,z\n1.234,\n2.5,\n", encoder).table.values.tolist() == [[1.234], [2.5]]
    with pytest.raises(Invalid, match="decimal"):
        from_file("x,z\n1.234,\n", encoder)


def test_what_training_read_as_missing_or_a_unit_is_read_so_again():
    text = table(x=[1, 2, "gone", -999], kg=["1 kg", "2 kg"] * 2, y="abab")
    encoder = encoder_for(text, type=["x:numeric", "kg:numeric"], missing=["-999"])
    expected = [[1, 1], [2, 2], [np.nan, 1], [np.nan, 2]]
    np.testing.assert_array_equal(from_file(text, encoder).table.values, expected)
    rows = [{"x": -999, "kg": "2 kg"}]
    np.testing.assert_array_equal(from_json({"rows": rows}, encoder).table.values, expected[3:])


def test_a_new_unit_is_dropped_only_if_the_columns_name_states_it():
    encoder = encoder_for(table(mass_kg=[1, 2], size=[1, 2], y="ab"))
    assert from_file("mass_kg,size\n2.5 kg,1\n", encoder).table.values.tolist() == [[2.5, 1]]
    assert from_file("Mass (kg),size\n2.5,1\n", encoder).table.values.tolist() == [[2.5, 1]]
    for row, unit in (("2.5 lb,1", "lb"), ("2.5,1 kg", "kg")):
        with pytest.raises(Invalid, match=f"without the unit '{unit}'"):
            from_file(f"mass_kg,size\n{row}\n", encoder)


def test_a_spreadsheets_serial_is_read_where_the_model_had_dates():
    encoder = encoder_for(table(day=["2024-01-01", "2024-01-02"], y="ab"))
    assert from_file("day\n25570\n", encoder).table.values.tolist() == [[DAY]]
    assert from_json({"rows": [{"day": 25570.5}]}, encoder).table.values.tolist() == [[1.5 * DAY]]


def test_a_file_may_spell_its_dates_otherwise_if_that_is_clear():
    encoder = encoder_for(table(day=["2024-01-01", "2024-01-02"], y="ab"))
    assert from_file("day\n1/2/70\n1/13/70\n", encoder).table.values.tolist() == [[DAY], [12 * DAY]]
    with pytest.raises(Invalid, match="date_format"):
        from_file("day\n1/2/70\n", encoder)
    assert from_file("day\n1/2/70\n", encoder, date_format="%m/%d/%y").table.values == DAY


def test_a_row_of_missing_values_keeps_its_place():
    values = from_file("mass,zone,day\n1,NA,\n,,\n\n3,NA,\n").table.values
    np.testing.assert_array_equal(values[:, 0], [1, np.nan, np.nan, 3])


def test_a_model_trained_without_a_header_predicts_such_a_file():
    encoder = Encoder(encoded("1.5,p,a\n2.5,p,b\n3.5,p,a\n", target="column_3").schema, 10)
    assert from_file("4.5,p\n", encoder).table.values.tolist() == [[4.5, 0]]


def test_a_feature_may_have_any_name():
    name = 'a "b"\\'
    encoder = Encoder(encoded(table(**{name: [1.5, 2], "y": "ab"})).schema, 10)
    assert from_json({"rows": [{name: 4}]}, encoder).table.values.tolist() == [[4]]


def test_tensors_may_hold_bytes_and_epoch_milliseconds():
    columns = {
        "mass": np.float32([0.5]),
        "zone": np.array([b"None"], object),
        "day": np.array([DAY]),
    }
    assert ENCODER.from_columns(columns).table.values.tolist() == [[0.5, 1, DAY]]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"rows": [{"Mass": 1, "MASS": 2, "zone": "NA", "day": None}]}, "lacks 'mass'.*'Mass'"),
        ({"columns": ["mass", "zone"], "data": [[1, "NA"]]}, "lacks 'day'"),
        ({"columns": [*ROW, "day"], "data": [[1, "NA", None, None]]}, "repeats 'day'"),
        ({"columns": list(ROW), "data": [[1, "NA", None], [1]]}, "Row 1 of `data` has 1 value"),
        ({"rows": [ROW, ROW | {"mass": "heavy"}]}, "'mass' holds 'heavy' in row 1"),
        ({"rows": [ROW | {"mass": True}]}, "'mass' holds True"),
        ({"rows": [ROW | {"mass": "1,234"}]}, "decimal"),
        ({"rows": [ROW | {"mass": "inf"}]}, "'mass' is infinite in row 0"),
        ({"rows": [ROW | {"mass": 10**400}]}, "finite"),
        ({"rows": [ROW | {"mass": float("nan")}]}, "NaN"),
        ({"rows": [ROW | {"zone": ["NA"]}]}, "'zone' holds"),
        ({"rows": [ROW | {"day": "02/31/2024"}]}, "such as 31/01/2024"),
        ({"rows": [ROW | {"day": 20240115}]}, "'day' holds"),
        ({"rows": [ROW], "coverage": 0.9}, "coverage"),
        ({"rows": [1]}, "has 1 as row 0"),
        ({"rows": []}, "one or more rows"),
        ([ROW], "neither form"),
        ('{"rows": [{"mass": 1e999, "zone": "NA", "day": null}]}', "finite"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(body, cause):
    with pytest.raises(Invalid, match=cause):
        from_json(body)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("mass,zone\n1,NA\n", "lacks 'day'"), ("mass,zone,day\n1,NA,\nx,NA,\n", "'x' in row 1")],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(Invalid, match=cause):
        from_file(text)


def test_the_row_limit_holds_in_every_form():
    for send in (
        lambda: from_json({"rows": [ROW] * 3001}),
        lambda: from_file(as_csv([ROW, *[ROW.values()] * 3001])),
        lambda: ENCODER.from_matrix(np.zeros((3001, 3))),
    ):
        with pytest.raises(TooLarge, match="3,000 rows"):
            send()


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(sorted(ROW)),
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=2
    ),
)
def test_any_value_is_read_as_a_finite_or_missing_one_or_refused(name, value):
    try:
        assert not np.isinf(one(**{name: value}).table.values).any()
    except Invalid as refusal:
        assert name in str(refusal) or "JSON" in str(refusal)


@pytest.mark.parametrize(
    ("cell", "value"),
    [("", np.nan), ("NA", np.nan), (" 007 ", 7), ("$4", 4), ('"1,234.5"', 1234.5)],
)
@pytest.mark.parametrize("row", [0, 2999])
def test_an_odd_number_in_a_long_file_is_read_as_in_a_short_one(cell, value, row):
    encoder = encoder_for("a,b,y\n1.5,1,u\n2.5,2,v\n")
    cells, expected = [f"{n}.25" for n in range(3000)], np.arange(3000) + 0.25
    cells[row], expected[row] = cell, value
    text = "a,b\n" + "".join(f"{cell},{'1':0>30}\n" for cell in cells)
    values = encoder.from_file(text.encode(), ReadOptions(), LIMITS).table.values
    np.testing.assert_array_equal(values, np.c_[expected, np.ones(3000)])
