"""An append shares what is stored, and gives what writing both tables again would give."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from app.storage.tables import chunks, later_parts
from tests.api.calls import refused
from tests.api.test_revisions import download, revise, rows_of, upload
from tests.api.test_scoring import scored
from tests.harness import calls
from tests.harness.calls import ok
from tests.ingest.writing import parquet

CELLS = {
    "whole": ["1", "2", "7", "-3", ""],
    "floats": ["1.5", "2", "-0.25", ""],
    "versions": ["1.1", "1.10", "2"],
    "ids": ["9007199254740993", "9007199254740995", "4"],
    "days": ["2024-01-31", "2024-02-01", ""],
    "times": ["2024-01-31T10:30:00", "2024-02-01"],
    "zoned": ["2024-01-05T23:30-05:00", "2024-07-05T12:00-05:00"],
    "words": ["cat", "dog", "é" * 90, ""],
    "empty": [""],
}
FAMILIES = [["whole", "floats", "versions"], ["whole", "ids"], ["days", "times", "zoned"]]
PAIRS = [(a, b) for family in FAMILIES for a in family for b in [*family, "empty"]]
WORDS = [(a, b) for a in ("words", "empty") for b in CELLS]


def table(kinds, n_rows, seed, name="c{}"):
    random = np.random.default_rng(seed)
    columns = [[*CELLS[kind], *random.choice(CELLS[kind], n_rows)][:n_rows] for kind in kinds]
    rows = [map(name.format, range(len(kinds))), *zip(*columns, strict=True)]
    return "".join(",".join(row) + "\n" for row in rows)


def append(api, dataset, other):
    return ok(revise(api, dataset, append=other["id"]), 201)


def stored_bytes(server):
    with calls.database_of(server) as database, database.read() as connection:
        return connection.scalar(sa.select(sa.func.sum(sa.func.length(chunks.c.data)))) or 0


@pytest.mark.parametrize(
    "pairs", [[pair for pair in PAIRS if "empty" not in pair], PAIRS + WORDS], ids=["as is", "cast"]
)
def test_an_append_gives_what_writing_the_rows_again_gives(lite, pairs):
    own, added = (
        upload(lite, table(kinds, 9 + seed, seed))
        for seed, kinds in enumerate(zip(*pairs, strict=True))
    )
    shared = append(lite, own, added)
    unchanged = {"row": 0, "column": "c0", "value": 1}
    copied = ok(revise(lite, own, append=added["id"], set=[unchanged]), 201)
    assert rows_of(lite, shared) == rows_of(lite, copied)
    assert download(lite, shared).text == download(lite, copied).text
    for pair, ours, theirs in zip(pairs, shared["columns"], copied["columns"], strict=True):
        if "zoned" in pair:
            del ours["examples"][1:-1], theirs["examples"][1:-1]
        length = pytest.approx(theirs["mean_length"], abs=0.11)
        assert ours == theirs | {"mean_length": length}, pair


def test_a_value_that_does_not_suit_its_column_is_refused_with_its_row(lite):
    own, added = upload(lite, "a,b\n1,x\n2,y\n"), upload(lite, "a,b\n3,x\nmany,y\n")
    assert "'many' in row 3" in refused(revise(lite, own, append=added["id"]))


def test_stray_words_still_keep_a_column_from_training(lite):
    own, added = upload(lite, "a,b\n1,x\n2,x\noops,y\n4,y\n"), upload(lite, "a,b\n5,x\n")
    joined = append(lite, own, added)
    assert joined["columns"][0]["stray_words"] == ["oops"]
    assert joined["warnings"] == own["warnings"] != []


def test_large_tables_are_shared_and_outlive_their_parents(lite, sqlite_server):
    random, n_rows = np.random.default_rng(0), 270_000
    before = stored_bytes(sqlite_server)
    tables = [
        {
            "counter": np.arange(n_rows) + number * n_rows,
            "customer": random.integers(400_000, size=n_rows),
            "code": pa.array(random.integers(20_000, size=n_rows)).cast(pa.string()),
            "rare": np.where(np.arange(n_rows) == 5, number, 9),
            **{f"x{i}": random.integers(100, size=n_rows) / 4 for i in range(4)},
        }
        for number in range(3)
    ]
    first, *others = parents = [upload(lite, parquet(columns)) for columns in tables]
    uploaded = stored_bytes(sqlite_server)
    for other in others:
        parents.append(whole := append(lite, parents[-1] if parents[3:] else first, other))
    assert stored_bytes(sqlite_server) - uploaded < whole["size_bytes"] / 5
    assert whole["size_bytes"] == sum(each["size_bytes"] for each in parents[:3])

    expected = pa.concat_tables(map(pa.table, tables))
    for column in whole["columns"]:
        count = len(expected[column["name"]].unique())
        error = 0.05 if column["name"] in ("customer", "code") else 0
        assert column["n_distinct"] == pytest.approx(count, rel=error)

    for parent in parents[:-1]:
        ok(lite.delete(f"/datasets/{parent['id']}"), 204)
    file = io.BytesIO(download(lite, whole, format="parquet").content)
    assert pq.read_table(file).equals(expected)
    page = lite.get(f"/datasets/{whole['id']}/rows", offset=n_rows - 1, limit=2)["items"]
    assert page == expected.slice(n_rows - 1, 2).to_pylist()
    ok(lite.delete(f"/datasets/{whole['id']}"), 204)
    assert stored_bytes(sqlite_server) == before


def test_a_model_is_the_same_however_its_rows_came(api):
    lines = [f"{i % 7}{'.5' * (i > 150)},k{i % 5 + i // 100},{i % 7 + i % 5}\n" for i in range(300)]
    pieces = [upload(api, "x,kind,y\n" + "".join(lines[i : i + 100])) for i in (0, 100, 200)]
    joined = append(api, pieces[0], append(api, *pieces[1:]))
    once = upload(api, "x,kind,y\n" + "".join(lines))
    fields = {"learner": {"method": "tree"}, "target": "y", "task": "regression"}
    ours, theirs = (api.train(each["id"], **fields) for each in (joined, once))
    assert ours["metrics"] == theirs["metrics"]


def test_the_number_of_parts_is_limited_and_a_plain_revision_joins_them(lite):
    dataset = upload(lite, "a,b\n1,x\n")
    for _ in range(9):
        dataset = append(lite, dataset, dataset)
    # So many row groups are sent in several stretches.
    assert download(lite, dataset).text == "a,b\r\n" + "1,x\r\n" * 512
    file = io.BytesIO(download(lite, dataset, format="parquet").content)
    assert pq.read_table(file).to_pydict() == {"a": [1] * 512, "b": ["x"] * 512}
    assert "1,000 uploads" in refused(revise(lite, dataset, append=dataset["id"]), 413)
    joined = ok(revise(lite, dataset), 201)
    assert append(lite, joined, joined)["n_rows"] == 1024


@pytest.mark.slow
def test_a_long_scoring_is_stored_in_parts_and_in_order(lite, sqlite_server):
    model = lite.train(
        {"x": [0.5, 1.5] * 20, "y": ["low", "high"] * 20}, learner={"method": "tree"}
    )
    x = np.random.default_rng(0).choice([0.5, 1.5], 2_500_000)
    dataset = upload(lite, parquet({"n": np.arange(len(x)), "x": x}))
    result = scored(lite, model, dataset["id"], keep=["n"])
    with calls.database_of(sqlite_server) as database, database.read() as connection:
        assert connection.scalar(sa.select(later_parts).filter_by(dataset_id=result["id"]))
    assert [column["n_distinct"] for column in result["columns"][:2]] == [len(x), 2]
    rows = pq.read_table(io.BytesIO(download(lite, result, format="parquet").content))
    assert np.array_equal(rows["n"], np.arange(len(x)))
    assert np.array_equal(pc.equal(rows["prediction"], "high"), x > 1)
