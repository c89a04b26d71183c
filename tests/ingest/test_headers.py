import pytest

from tests.ingest.reading import refusal, upload


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("a,b\nx,y\nz,w\n", ["a", "b"], 2),
        ("a,b\n1,2\n", ["a", "b"], 1),
        ("x\n1\n2\n3\n", ["x"], 3),
        ("full name\nAnn Lee\nBo van Dam\n", ["full name"], 2),
        ("country,2019,2020\nPeru,1.5,2\nChad,3,4\n", ["country", "2019", "2020"], 2),
        ("0,1,2\n0.5,1.5,2.5\n3.5,0.25,1.75\n", ["0", "1", "2"], 2),
        ("id,0,1,2\n1,9,9,9\n2,8,7,7\n", ["id", "0", "1", "2"], 2),
        ("name,score\nAnn,absent\nBo,3\nCy,4\nDi,5\n", ["name", "score"], 4),
        ("name,score\nAnn,1\n\nBo,absent\nCy,4\nDi,5\n", ["name", "score"], 4),
        ('"a" "b"\n"1" 2.5 "x y"\n"2" 3.5 "z"\n', ["column_1", "a", "b"], 2),
        ("name\nRoom 1\nHall 2\n", ["name"], 2),
        ("Two words\na\tb\n1\t2\n3\t4\n", ["a", "b"], 2),
        ("Two words\na, b\nx, 2\ny, 4\n", ["a", "b"], 2),
        ("a    b\n1,5  2,5\n3,5  4,5\n", ["a", "b"], 2),
        ("text,id\nhi,1\nSource: me,2\n", ["text", "id"], 2),
        ("Scores\nname,score\nAnn,1\nBo,2\n", ["name", "score"], 2),
        ("Made by,us\nFor,you\n\nname,score\nAnn,1\nBo,2\nCy,3\nDi,4\n", ["name", "score"], 4),
        ("Colours\na,b,c\nx,y,z\nu,v,w\n", ["a", "b", "c"], 2),
        ('"two\nlines",b\n1,2\n3,4\n', ["two\nlines", "b"], 2),
        ("a,a,,b\n1,2,3,4\n5,6,7,8\n", ["a", "a_2", "column_3", "b"], 2),
        ("a,b,\n1,2,\n3,4,note\n", ["a", "b", "column_3"], 2),
        ("1,2,3\n4,5,6\n", ["column_1", "column_2", "column_3"], 2),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("5.1,?,a\n4.9,3,b\n4.7,2,b\n", ["column_1", "column_2", "column_3"], 3),
        ("red,big\nred,small\nblue,big\n", ["column_1", "column_2"], 3),
    ],
)
def test_the_header_is_found(text, names, n_rows):
    read = upload(text)
    assert (list(read.types), read.profile.n_rows) == (names, n_rows)


@pytest.mark.parametrize("text", ["country,2020\nPeru,15\nChad,31\n", "0,1,2\n5,3,9\n4,4,1\n"])
def test_a_first_row_that_may_be_names_or_data_needs_the_option(text):
    assert "header=true" in refusal(text)
    assert upload(text, header=True).profile.n_rows == 2
    assert upload(text, header=False).profile.n_rows == 3


def test_one_column_of_decimal_commas_is_not_split_in_two():
    text = "x\n1,5\n2,25\n3,5\n"
    assert "decimal" in refusal(text)
    assert upload(text, decimal=",")["x"] == [1.5, 2.25, 3.5]


@pytest.mark.parametrize("text", ["a,b\n1,2,3,4\n5,6,7,8\n9,1,2,3\n", "a,b,c\n1,2\n3,4\n5,6\n"])
def test_a_header_of_another_width_is_not_taken_for_a_title(text):
    assert "Line 2" in refusal(text)


def test_skip_rows_names_where_the_table_starts():
    assert upload("a,b\n1,2\nc,d\n3,4\n", skip_rows=2).rows == [{"c": 3, "d": 4}]


@pytest.mark.parametrize("text", ["", "\n\n", "a,b\n", "a,b\n,\n", "[]", "sep=;\n"])
def test_a_file_without_rows_is_refused(text):
    assert "at least one row" in refusal(text)
