"""What a column's cells are taken to mean."""

import pytest

from tests.ingest.reading import as_csv, one_column, refusal, upload
from tests.ingest.writing import workbook

MANY = 150_000
"""Enough rows for several batches."""


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "+2", "-3e2", ".5", "6."], [1, 2, -300, 0.5, 6]),
        (["1,234.5", "12", "1,000"], [1234.5, 12, 1000]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["$5", "-$1,200.50", "$-3", "($7)", "8 $", "$ 9"], [5, -1200.5, -3, -7, 8, 9]),
        (["45%", "+1.5 %", "-24%"], [45, 1.5, -24]),
        (["−4", "(5)", "6-", "1e-3"], [-4, -5, -6, 0.001]),
        (["1", "NA", "n/a", "?", "#DIV/0!", "", "NaN", "null", "-"], [1] + [None] * 8),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["\uff11\uff0e\uff15", "2"], [1.5, 2]),
        (["007.5", "05"], [7.5, 5]),
        (["1e308", "-1.7976931348623157e308"], [1e308, -1.7976931348623157e308]),
        (["9007199254740993", "NA", "9007199254740992"], [2**53 + 1, None, 2**53]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    read = upload(one_column(*cells))
    assert (read.types["x"], read["x"], read.warnings) == ("numeric", values, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "EU", "None", "null"],
        ["10115", "01067"],
        ["yes", "no", "TRUE"],
        ["hid", "hId"],
        ["123456789012345678901234", "123456789012345678901235"],
        ["1.2.10", "1.3.11", "2.1.12"],
        ["0x1F", "0x20"],
        ["1 min", "15 min"],
        ["10:30", "11:45"],
        ["=1+1", "<script>"],
    ],
)
def test_text_stays_as_written(cells):
    read = upload(one_column(*cells))
    assert (read.types["x"], read["x"], read.warnings) == ("categorical", cells, "")


def test_a_declared_category_keeps_each_spelling_of_a_number():
    cells = ["1.0", "1", "1.10", "1.1", "1e3"]
    assert upload(one_column(*cells), type=["x:categorical"])["x"] == cells


@pytest.mark.parametrize(
    ("late", "kind"), [("01067", "categorical"), ("many", "categorical"), ("1,000.5", "numeric")]
)
def test_the_last_row_of_a_large_file_has_a_say_in_the_type(late, kind):
    read = upload(one_column(*[10115] * MANY, late))
    first, last = ("10115", late) if kind == "categorical" else (10115, 1000.5)
    assert read["x"] == [first] * MANY + [last]


def test_a_comma_that_may_be_either_mark_needs_the_option():
    text = one_column("1,234", "12", "5,678", delimiter="\t")
    assert "'x' holds '1,234'" in refusal(text)
    assert "decimal" in refusal(text)
    assert upload(text, decimal=".")["x"] == [1234, 12, 5678]
    assert upload(text, decimal=",")["x"] == [1.234, 12, 5.678]


@pytest.mark.parametrize("delimiter", [";", "\t", ","])
@pytest.mark.parametrize(
    ("cell", "beside", "value"),
    [("1,234", "0,5", 1.234), ("1,234", "0.5", 1234), ("1.234", "0,5", 1234)],
)
def test_other_columns_settle_the_decimal_mark(delimiter, cell, beside, value):
    text = as_csv([["x", "y"], [cell, beside], [7, beside]], delimiter=delimiter)
    assert upload(text)["x"] == [value, 7]


def test_points_beside_whole_numbers_between_semicolons_need_the_option():
    assert "decimal" in refusal(one_column("1.200", "950", delimiter=";"))


def test_a_few_words_among_numbers_are_named_until_a_type_is_given():
    text = one_column(1, 2, "PRESENT", 4)
    read = upload(text)
    assert "'PRESENT'" in read.warnings
    assert read.profile.columns[1].stray_words == ["PRESENT"]
    assert upload(text, type=["x:numeric"])["x"] == [1, 2, None, 4]
    assert upload(text, missing=["PRESENT"])["x"] == [1, 2, None, 4]
    assert upload(text, type=["x:categorical"]).profile.columns[1].stray_words == []


def test_a_unit_after_every_number_is_dropped():
    read = upload(one_column(*(f"{i}.5 kg" for i in range(20))))
    assert read["x"] == [i + 0.5 for i in range(20)]
    assert "without the unit 'kg'" in read.warnings
    assert "no numbers" in refusal(one_column("1 kg", "5 g"), type=["x:numeric"])


def test_a_few_numbers_with_a_unit_and_padded_codes_stay_categories():
    for codes in (["3A", "4A"], ["1 star", "2 star"], [f"{i:03}B" for i in range(20)]):
        read = upload(one_column(*codes))
        assert (read["x"], read.warnings) == (codes, "")


@pytest.mark.parametrize("save", [as_csv, lambda rows: workbook(Data=rows)])
def test_date_serials_are_named_and_read_on_request(save):
    file = save([["key", "x"], ["a", 45322], ["b", 45351.75], ["c", 36526]])
    assert "type=x:datetime" in upload(file).warnings
    days = ["2024-01-31T00:00:00", "2024-02-29T18:00:00", "2000-01-01T00:00:00"]
    assert upload(file, type=["x:datetime"])["x"] == days


def test_a_serial_among_dates_is_a_date():
    assert upload(one_column("31.01.2024", "45323", "02.02.2024"))["x"][1] == "2024-02-01"


def test_different_currencies_in_one_column_are_named():
    assert "'$', '€'" in upload(one_column("$1", "2 €")).warnings


def test_a_missing_code_applies_to_numbers_and_text():
    read = upload("a,b\n-999,NA\n-999.0,x\n5,y\n", missing=["-999", "NA"])
    assert (read["a"], read["b"]) == ([None, None, 5], [None, "x", "y"])


@pytest.mark.parametrize("infinity", ["inf", "-Infinity", "1e999"])
def test_infinity_is_refused_by_column_and_row(infinity):
    text = one_column(1.5, infinity, 2)
    assert "'x' is infinite in row 1" in refusal(text)
    assert upload(text, missing=["inf"])["x"] == [1.5, None, 2]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *((cell, "2024-01-31") for cell in ["2024-01-31", "2024/1/31", "31.01.2024", "1/31/24"]),
        *((cell, "2024-01-31") for cell in ["31 Jan 2024", "31-JAN-24", "January 31st, 2024"]),
        ("Jan 2024", "2024-01-01"),
        ("12/31/99", "1999-12-31"),
        ("2024-01-31 13:05", "2024-01-31T13:05:00"),
        ("1/31/2024 12:05:09 AM", "2024-01-31T00:05:09"),
        ("2024-01-31T13:05:09.123456Z", "2024-01-31T13:05:09.123"),
        ("2024-01-31T00:30:00+02:00", "2024-01-30T22:30:00"),
        ("Wed, 31 Jan 2024 13:05:09 GMT", "2024-01-31T13:05:09"),
    ],
)
def test_dates_as_people_write_them(cell, value):
    read = upload(one_column(cell, "NA", cell))
    assert (read.types["x"], read["x"]) == ("datetime", [value, None, value])


def test_day_or_month_first_needs_the_option():
    text = one_column("01/02/2024", "03/04/2024")
    assert "'x' holds '01/02/2024'" in refusal(text)
    assert upload(text, date_format="%d/%m/%Y")["x"] == ["2024-02-01", "2024-04-03"]
    assert upload(text, date_format="%m/%d/%Y")["x"] == ["2024-01-02", "2024-03-04"]


def test_another_column_settles_day_or_month_first():
    assert upload("a,b\n01/02/2024,25/12/2024\n")["a"] == ["2024-02-01"]


def test_a_day_that_does_not_exist_is_not_moved_to_another():
    read = upload(one_column("2024-02-28", "2024-02-30", "2024-03-01"))
    assert read.types["x"] == "categorical"
    assert "'2024-02-30'" in read.warnings


def test_digits_are_dates_only_on_request():
    text = one_column(20240115, 20240116)
    assert upload(text)["x"] == [20240115, 20240116]
    for option in ({"type": ["x:datetime"]}, {"date_format": "%Y%m%d"}):
        assert upload(text, **option)["x"] == ["2024-01-15", "2024-01-16"]


def test_a_type_for_a_column_that_is_not_there_is_refused():
    assert "'y'" in refusal(one_column(1, 2), type=["y:numeric"])


def test_the_profile_counts_missing_and_distinct_values():
    numbers, text = upload("a,b\n1,x\n1.0, x\n,y\n-2.5,\n").profile.columns
    assert (numbers.n_missing, numbers.n_distinct, numbers.min, numbers.max) == (1, 2, -2.5, 1)
    assert (text.n_missing, text.n_distinct, text.examples) == (1, 2, ["x", "y"])
