"""A table reads the same however it was saved, at a size for each of the two splitters."""

import csv
import gzip
import re

import pytest

from tests.ingest.reading import as_csv, refusal, upload

HEADER = ["city", "amount", "share", "day"]
CITIES = ["Zürich", "São Paulo", "NA", "Besançon"]


@pytest.fixture(params=[12, 1500], ids=["small", "large"])
def rows(request):
    return [
        [CITIES[i % 4], i * 1234.5 - 2000, i % 7, f"2024-{i % 12 + 1:02}-{i % 15 + 13}"]
        for i in range(request.param)
    ]


def clean(rows, **dialect):
    return as_csv([HEADER, *rows], **dialect)


def respelled(rows, column, spell, **dialect):
    return clean(
        [[*row[:column], spell(row[column]), *row[column + 1 :]] for row in rows], **dialect
    )


def aligned(rows, name=str):
    lines = [f"{name(a):<14}{b:>12}{c:>7}   {d}\n" for a, b, c, d in [HEADER, *rows]]
    return "".join(lines)


def with_line(text, position, line):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:position], line + "\n", *lines[position:]])


SAVED_AS = {
    "clean": clean,
    "semicolons": lambda rows: clean(rows, delimiter=";"),
    "tabs": lambda rows: clean(rows, delimiter="\t"),
    "pipes": lambda rows: clean(rows, delimiter="|"),
    "aligned": aligned,
    "spaces and quotes": lambda rows: clean(rows, delimiter=" "),
    "all quoted": lambda rows: clean(rows, quoting=csv.QUOTE_ALL),
    "padded": lambda rows: clean(rows).replace(",", " , "),
    "padded quotes": lambda rows: clean(rows, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "crlf": lambda rows: clean(rows, lineterminator="\r\n"),
    "cr": lambda rows: clean(rows, lineterminator="\r"),
    "doubled cr": lambda rows: clean(rows, lineterminator="\r\r\n"),
    "no last line end": lambda rows: clean(rows).rstrip(),
    "bom": lambda rows: clean(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: clean(rows, delimiter="\t").encode("utf-16"),
    "utf-16 without bom": lambda rows: clean(rows).encode("utf-16-be"),
    "windows-1252": lambda rows: clean(rows).encode("cp1252"),
    "gzip": lambda rows: gzip.compress(clean(rows).encode("utf-16")),
    "blank lines": lambda rows: "\n\n" + clean(rows).replace("\n", "\n\n") + "  \n",
    "empty rows": lambda rows: with_line(clean(rows), 5, ",,,") + ",,,\n,,,\n",
    "trailing separators": lambda rows: clean(rows).replace("\n", ",,\n"),
    "trailing separators in rows": lambda rows: (
        clean(rows).replace("\n", ",\n").replace(",\n", "\n", 1)
    ),
    "trailing separator in header": lambda rows: clean(rows).replace("\n", ",\n", 1),
    "one trailing separator": lambda rows: clean(rows).rstrip() + ",\n",
    "sep line": lambda rows: "sep=;\n" + clean(rows, delimiter=";"),
    "decimal commas": lambda rows: respelled(
        rows, 1, lambda x: str(x).replace(".", ","), delimiter=";"
    ),
    "quoted decimal commas": lambda rows: respelled(rows, 1, lambda x: str(x).replace(".", ",")),
    "thousands commas": lambda rows: respelled(rows, 1, "{:,}".format),
    "thousands points": lambda rows: respelled(
        rows, 1, lambda x: f"{x:_}".replace(".", ",").replace("_", "."), delimiter=";"
    ),
    "currency": lambda rows: respelled(rows, 1, "${:,.2f}".format),
    "percent": lambda rows: respelled(rows, 2, "{}%".format),
    "day first": lambda rows: re.sub(r"(2024)-(..)-(..)", r"\3/\2/\1", clean(rows)),
    "month first": lambda rows: re.sub(r"20(24)-0?(..?)-(..)", r"\2/\3/\1", clean(rows)),
}
WITH_SOMETHING_SET_ASIDE = {
    "Sales": lambda rows: "Sales\n" + clean(rows),
    "Sales by city": lambda rows: "Sales by city, 2024\n\n" + clean(rows, delimiter=";"),
    "Sales report": lambda rows: "Sales report,,,\n,,,\nYear,2024,,\n" + clean(rows),
    "# made": lambda rows: "# made today\n# by us, here\n" + clean(rows),
    "Figures": lambda rows: ",Figures,,When\n" + clean(rows),
    "EUR": lambda rows: with_line(clean(rows), 1, ",EUR,%,"),
    "Source: a survey": lambda rows: clean(rows) + "Source: a survey, 2024\n",
    "Source: us": lambda rows: clean(rows) + "Source: us,,,\n",
    "The statistics office": lambda rows: clean(rows) + "\nThe statistics office\n",
    "Total": lambda rows: clean([*rows, ["Total", sum(row[1] for row in rows), "", ""]]),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(rows, way):
    assert upload(SAVED_AS[way](rows)).rows == [dict(zip(HEADER, row, strict=True)) for row in rows]


@pytest.mark.parametrize("text", WITH_SOMETHING_SET_ASIDE)
def test_what_surrounds_a_table_is_set_aside_and_named(rows, text):
    read = upload(WITH_SOMETHING_SET_ASIDE[text](rows))
    assert read.rows == upload(clean(rows)).rows
    assert text in read.warnings


@pytest.mark.parametrize("way", [*SAVED_AS.values(), *WITH_SOMETHING_SET_ASIDE.values()])
def test_read_as_given_back_as_options_reads_the_same(rows, way):
    first = upload(way(rows))
    assert (
        upload(way(rows), **first.profile.read_as.model_dump(exclude={"format"})).rows == first.rows
    )


def test_a_clean_file_has_no_warnings(rows):
    profile = upload(clean(rows)).profile
    assert profile.warnings == []
    assert profile.read_as.model_dump(include={"header", "delimiter", "encoding"}) == {
        "header": True,
        "delimiter": ",",
        "encoding": "utf-8",
    }


def test_without_a_header_the_columns_are_numbered(rows):
    read = upload(as_csv(rows))
    assert list(read.types) == ["column_1", "column_2", "column_3", "column_4"]
    assert [list(row.values()) for row in read.rows] == rows


@pytest.mark.parametrize("first_names", [[""], [], ["Unnamed: 0"]])
def test_an_unnamed_index_is_marked_and_shifts_nothing(rows, first_names):
    read = upload(as_csv([first_names + HEADER, *([i, *row] for i, row in enumerate(rows))]))
    assert [column.row_labels for column in read.profile.columns] == [True] + [False] * 4
    assert read["amount"] == [row[1] for row in rows]


@pytest.mark.parametrize("position", [1, 5, -1])
@pytest.mark.parametrize("line", ["Bern,1", "Bern,1,2,2024-01-01,more"])
def test_a_ragged_row_is_refused_by_line_or_skipped_on_request(rows, position, line):
    position %= len(rows) + 2
    text = with_line(clean(rows), position, line)
    assert re.search(rf"Line {position + 1:,}\b.*ragged=skip", refusal(text))
    skipped = upload(text, ragged="skip")
    assert skipped.rows == upload(clean(rows)).rows
    assert "1 ragged row" in skipped.warnings


def test_a_short_row_is_padded_on_request(rows):
    last = upload(clean(rows) + "Bern,1\n", ragged="pad").rows[-1]
    assert last == {"city": "Bern", "amount": 1, "share": None, "day": None}


def test_a_last_row_with_only_a_name_is_data(rows):
    assert upload(clean(rows) + "Rio de Janeiro,,,\n")["city"][-1] == "Rio de Janeiro"
    assert "ragged" in refusal(clean(rows) + "Bern\n")


def test_a_row_called_total_that_adds_nothing_up_is_data(rows):
    assert upload(clean(rows) + "Total,7.5,1,2024-01-13\n")["city"][-1] == "Total"


def test_a_row_that_starts_with_a_hash_is_data(rows):
    text = with_line(clean(rows), 3, "#1,1,1,2024-01-13") + "# 2,1,1,2024-01-13\n"
    cities = upload(text)["city"]
    assert (cities[2], cities[-1]) == ("#1", "# 2")


@pytest.mark.parametrize("closed_later", [False, True])
def test_an_unclosed_quote_is_refused_and_merges_no_rows(rows, closed_later):
    lines = clean([[*row[:3], "ok"] for row in rows]).splitlines()
    lines[-4] = lines[-4].replace("ok", '"5 inch')
    lines[-2] = lines[-2].replace("ok", '"6 inch' if closed_later else "ok")
    assert f"opens on line {len(lines) - 3:,}" in refusal("\n".join(lines))


def test_quoted_values_keep_their_separators_quotes_and_line_breaks(rows):
    texts = ['a "b", c', "one\n\ntwo", "three\r\nfour", '5" nail']
    saved = clean([[text, *row[1:]] for text, row in zip(texts * len(rows), rows, strict=False)])
    assert upload(saved)["city"] == texts * (len(rows) // 4)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_into_a_file_is_decoded(encoding):
    text = "name,n\n" + f"{'plain' * 40},1\n" * 30_000 + "Müller,2\n"
    read = upload(text.encode(encoding))
    assert read["name"][-1] == "Müller"
    assert ("'Müller'" in read.warnings) == (encoding == "cp1252")


def test_an_encoding_that_is_named_wins():
    assert upload("a,b\nŁódź,1\n".encode("cp1250"), encoding="cp1250")["a"] == ["Łódź"]
    assert "encoding" in refusal("a,b\né,1\n".encode("cp1252"), encoding="utf-8")
