"""Downloading a dataset, revising it, and deleting it with its models."""

import io

import pyarrow.parquet as pq
import pytest

from tests.api import tables
from tests.api.calls import ENDLESS, V1, refused
from tests.harness.calls import ok

CSV = """id;mass;day;at;part;kind
9007199254740993;1,5;31.01.2024;2024-01-05T23:30-05:00;1,1;=cat
2;;01.02.2024;2024-07-05T12:00-04:00;1,10;dog
3;1.200,25;;;2;
"""
FIRST = {"id": 2**53 + 1, "mass": 1.5, "day": "2024-01-31", "at": "2024-01-06T04:30:00"}


def upload(api, content, **options):
    return ok(api.client.post(f"{V1}/datasets", content=content, params=options), 201)


def rows_of(api, dataset):
    return api.get(f"/datasets/{dataset['id']}/rows")["items"]


def download(api, dataset, **options):
    reply = api.client.get(f"{V1}/datasets/{dataset['id']}/file", params=options)
    assert reply.status_code == 200, reply.text
    return reply


def revise(api, dataset, **body):
    return api.client.post(f"{V1}/datasets/{dataset['id']}/revisions", json=body)


@pytest.fixture(scope="module")
def parent(lite):
    return upload(lite, CSV, name="pets é.csv.gz")


def test_a_download_is_the_table_as_it_was_understood(lite, parent):
    reply = download(lite, parent)
    assert reply.text.splitlines() == [
        "id,mass,day,at,part,kind",
        "9007199254740993,1.5,2024-01-31,2024-01-05T23:30:00-05:00,1.1,'=cat",
        "2,,2024-02-01,2024-07-05T12:00:00-04:00,1.10,dog",
        "3,1200.25,,,2,",
    ]
    assert reply.headers["content-disposition"].endswith("''pets%20%C3%A9.csv")
    file = download(lite, parent, format="parquet").content
    assert pq.read_schema(io.BytesIO(file)).names == ["id", "mass", "day", "at", "part", "kind"]
    assert rows_of(lite, upload(lite, file)) == rows_of(lite, parent)


def test_a_revision_appends_sets_and_drops_and_leaves_its_parent(lite, parent):
    before = rows_of(lite, parent)
    more = upload(lite, "KIND,id,mass,day,at,part,note\n7,4,2.125,2024-03-01,,3,x\n")
    cells = [(1, "mass", "2,5"), (1, "kind", True), (3, "day", "02.03.2024"), (1, "at", None)]
    cells = [dict(zip(("row", "column", "value"), cell, strict=True)) for cell in cells]
    revised = ok(revise(lite, parent, append=more["id"], set=cells, drop=[2]), 201)
    assert rows_of(lite, revised) == [
        FIRST | {"part": 1.1, "kind": "=cat"},
        {"id": 2, "mass": 2.5, "day": "2024-02-01", "at": None, "part": 1.1, "kind": "true"},
        {"id": 4, "mass": 2.125, "day": "2024-03-02", "at": None, "part": 3, "kind": "7"},
    ]
    assert (revised["parent_id"], revised["name"]) == (parent["id"], parent["name"])
    assert "'note'" in revised["warnings"][0]
    assert [c["spelling"] for c in revised["columns"][:3]] == [
        c["spelling"] for c in parent["columns"][:3]
    ]
    assert "23:30:00-05:00,1.1," in download(lite, revised).text
    assert revised["columns"][4]["n_labels"] == 3
    assert rows_of(lite, parent) == before


def test_mending_a_stray_word_makes_the_column_numeric(lite):
    dataset = upload(lite, "a,b\n1,x\n2,x\noops,y\n4,y\n")
    revised = ok(revise(lite, dataset, set=[{"row": 2, "column": "a", "value": 3}]), 201)
    assert [row["a"] for row in rows_of(lite, revised)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"set": [{"row": 2, "column": "mass", "value": "heavy"}]}, "'heavy' in row 2"),
        ({"set": [{"row": 0, "column": "size", "value": 1}]}, "no such column"),
        ({"set": [{"row": 3, "column": "mass", "value": 1}]}, "0 to 2"),
        ({"drop": [0, 1, 2]}, "every row"),
        ({"drop": [-1]}, "drop"),
        ({"append": "nothing"}, "no dataset"),
    ],
)
def test_a_bad_revision_is_refused_with_its_cause(lite, parent, body, cause):
    assert cause in refused(revise(lite, parent, **body))


def test_appended_rows_need_every_column(lite, parent):
    assert "lacks 'mass'" in refused(revise(lite, parent, append=upload(lite, "id\n1\n")["id"]))


def test_a_dataset_is_deleted_with_all_that_depends_on_it(api):
    dataset, other = api.upload(tables.large()), api.upload(tables.mixed())
    small = {"method": "tree", "max_depth": 2}
    doomed, spared = api.train(dataset, learner=small), api.train(other, learner=small)
    ok(api.alias(doomed["id"], "production"))
    job = ok(api.submit(dataset, learner=ENDLESS), 202)
    assert "with_models=true" in refused(api.delete(f"/datasets/{dataset}"), 409)
    ok(api.delete(f"/datasets/{dataset}?with_models=true"), 204)
    refused(api.client.get(f"{V1}/models/{doomed['name']}"), 404)
    refused(api.client.get(f"{V1}/datasets/{dataset}"), 404)
    assert api.get(f"/jobs/{job['id']}")["state"] == "cancelled"
    assert api.get(f"/models/{spared['id']}")["id"] == spared["id"]


def test_a_list_is_no_larger_for_a_wide_table(lite):
    narrow = lite.upload({f"c{i}": [1.5, 2.5] for i in range(3)})
    lite.upload({f"c{i}": [1.5, 2.5] for i in range(300)})
    wide_item, narrow_item = lite.get("/datasets", limit=2)["items"]
    assert narrow_item == lite.get(f"/datasets/{narrow}") | {"n_columns": 3}
    assert (wide_item["n_columns"], wide_item["columns"]) == (300, None)
