"""The reader against Python's own csv, float and datetime, on generated input."""

import csv
from datetime import datetime
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from app.errors import Refusal
from app.ingest.formats import delimited, tidy
from tests.ingest.reading import as_csv, one_column, upload

seeded = settings(max_examples=120, derandomize=True, deadline=None, database=None)

words = st.text(st.sampled_from("ab1 ,;|\t\"'\n\r#é–😀"), min_size=1, max_size=6).filter(
    lambda word: word == word.strip()
)
scraps = st.lists(
    st.sampled_from(
        [*',,,\n\n\n;\t" -.%$(){}[]:\r\0é', "1", "23", "0", "a", "NA", "1/2/03", "inf"]
    ),
    max_size=40,
).map("".join)
odd_cells = st.sampled_from(
    [
        *("", " ", "NA", "nan", "nAn", "inf", "1e400", "007", " 1.5 ", "+2", "1.", "0x10", "word"),
        *('"1,5"', '"2.5"', '"a\nb"', '"1.5\n"', '"', "9007199254740993", "$4", "1,2", "\n"),
    ]
)


def by_arrow():
    return patch.object(delimited, "SMALL_FILE", 0)


def outcome(content, **options):
    try:
        read = upload(content, **options)
    except Refusal as refusal:
        return str(refusal)
    return read.rows, read.profile


@seeded
@given(
    st.lists(st.tuples(words, words, words), min_size=1, max_size=8),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_comes_back_as_written(rows, delimiter, quoting):
    text = as_csv(
        [["a", "b", "c"], *rows], delimiter=delimiter, quoting=quoting, lineterminator="\r\n"
    )
    options = {"header": True, "skip_rows": 0, "delimiter": delimiter, "encoding": "utf-8"}
    with by_arrow():
        read = upload(text, type=[f"{name}:categorical" for name in "abc"], **options)
    assert [tuple(row.values()) for row in read.rows] == rows


@seeded
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8))
def test_any_float_comes_back_exactly(values):
    assert upload(one_column(*values), header=True)["x"] == values


@seeded
@given(st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=8))
def test_any_64_bit_integer_comes_back_exactly(values):
    assert upload(one_column(*values), header=True)["x"] == values


@seeded
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "{}%"]),
)
def test_any_amount_comes_back_in_any_spelling(cents, marks, form):
    cells = [form.format(f"{c / 100:,.2f}".translate(str.maketrans(",.", marks))) for c in cents]
    assert upload(one_column(*cells, delimiter=";"))["x"] == [c / 100 for c in cents]


@seeded
@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1, max_size=8),
    st.sampled_from(
        ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%b %d, %Y %I:%M:%S %p", "%Y%m%d%H%M%S"]
    ),
)
def test_any_date_is_read_as_strptime_reads_it(moments, date_format):
    cells = [moment.strftime(date_format) for moment in moments]
    read = upload(one_column(*cells), date_format=date_format, header=True)["x"]
    assert list(map(datetime.fromisoformat, read)) == [
        datetime.strptime(c, date_format) for c in cells
    ]


@settings(seeded, max_examples=400)
@given(st.sampled_from(["", "a,b\n1,2\n", "a;b;c\n"]), scraps)
def test_any_scrap_is_read_or_refused_alike_by_both_splitters(start, scrap):
    by_records = outcome(start + scrap)
    with by_arrow():
        assert outcome(start + scrap) == by_records


@settings(seeded, max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 29), st.integers(0, 2), odd_cells), max_size=3),
    st.integers(30, 200),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([None, 0, 3, 20]),
)
def test_an_odd_cell_in_any_stretch_is_read_alike_by_both_splitters(changes, size, newline, skip):
    rows = [[f"{row}.25", str(row), "ab"] for row in range(30)]
    for row, column, cell in changes:
        rows[row][column] = cell
    text = newline.join(map(",".join, [["a", "b", "c"], *rows]))
    by_records = outcome(text, skip_rows=skip)
    with by_arrow(), patch.object(tidy, "_stretch_bytes", return_value=size):
        assert outcome(text, skip_rows=skip) == by_records
