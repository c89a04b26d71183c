import gzip
import io

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api import tables
from tests.api.calls import ENDLESS, V1, fresh_name, refused
from tests.harness.calls import ok
from tests.ingest.writing import workbook

DATASETS = f"{V1}/datasets"
CSV = b"mass,island\n3750,Dream\n,Biscoe\n4200.5,Dream\n"
ROWS = [
    {"mass": 3750, "island": "Dream"},
    {"mass": None, "island": "Biscoe"},
    {"mass": 4200.5, "island": "Dream"},
]


def parquet():
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), file)
    return file.getvalue()


@pytest.mark.parametrize(
    "sent",
    [
        {"content": CSV},
        {"content": gzip.compress(CSV)},
        {"content": parquet()},
        {"files": {"file": ("birds.csv", CSV)}},
        {"files": {"file": ("birds.parquet", parquet())}},
    ],
    ids=["raw", "gzip", "parquet", "form", "parquet form"],
)
def test_upload_a_table_and_read_it_back(api, sent):
    reply = api.client.post(DATASETS, **sent)
    dataset = ok(reply, 201)
    assert dataset["n_rows"] == 3
    assert [
        (c["name"], c["type"], c["n_missing"], c["n_distinct"]) for c in dataset["columns"]
    ] == [
        ("mass", "numeric", 1, 2),
        ("island", "categorical", 0, 2),
    ]
    assert ok(api.client.get(reply.headers["location"])) == dataset
    assert api.get(f"/datasets/{dataset['id']}/rows") == {"items": ROWS, "total": 3}


def test_a_form_that_arrives_in_many_pieces_is_read_whole(api):
    table = tables.as_csv(tables.mixed(5000))
    form = api.client.build_request("POST", DATASETS, files={"file": table})
    body = form.read()
    pieces = (body[start : start + 777] for start in range(0, len(body), 777))
    headers = {"content-type": form.headers["content-type"]}
    dataset = ok(api.client.post(DATASETS, content=pieces, headers=headers), 201)
    rows = api.get(f"/datasets/{dataset['id']}/rows", limit=5000)["items"]
    assert [row["size"] for row in rows] == tables.mixed(5000)["size"].tolist()


def test_a_form_that_is_cut_short_stores_nothing(api):
    form = api.client.build_request("POST", DATASETS, files={"file": CSV})
    headers = {"content-type": form.headers["content-type"]}
    reply = api.client.post(DATASETS, content=form.read()[:-50], headers=headers)
    assert "ends before" in refused(reply)


def test_an_option_in_the_form_is_refused_and_not_ignored(api):
    reply = api.client.post(DATASETS, data={"delimiter": ";"}, files={"file": CSV})
    assert "'delimiter'" in refused(reply)


def test_a_file_name_never_becomes_a_path(api, server):
    dataset = ok(api.client.post(DATASETS, files={"file": ("../../birds.csv", CSV)}), 201)
    assert dataset["name"] == "birds.csv"
    assert not list(server.data_dir.parent.rglob("birds.csv"))


def test_options_override_what_is_inferred(api):
    options = {"header": "false", "type": ["column_1:categorical", "column_2:categorical"]}
    dataset = ok(api.client.post(DATASETS, content=b"1,2\n3,4\n", params=options), 201)
    assert api.get(f"/datasets/{dataset['id']}/rows")["items"] == [
        {"column_1": "1", "column_2": "2"},
        {"column_1": "3", "column_2": "4"},
    ]


def test_a_misspelt_option_is_named(api):
    assert "delimeter" in refused(api.client.post(DATASETS, content=CSV, params={"delimeter": ";"}))


def test_an_empty_upload_is_refused(api):
    assert "empty" in refused(api.client.post(DATASETS))


def test_page_through_datasets_and_rows(api):
    older, newer = api.upload(tables.mixed(30)), api.upload(tables.mixed(30))
    page = api.get("/datasets", limit=2)
    assert [dataset["id"] for dataset in page["items"]] == [newer, older]
    assert api.get("/datasets", offset=page["total"]) == {"items": [], "total": page["total"]}
    rows = api.get(f"/datasets/{older}/rows")["items"]
    assert api.get(f"/datasets/{older}/rows", offset=25, limit=9)["items"] == rows[25:]
    assert api.get(f"/datasets/{older}/rows", offset=99) == {"items": [], "total": 30}
    assert "100,000" in refused(api.client.get(DATASETS, params={"limit": 100_001}))


def test_a_name_means_the_newest_but_never_deletes_one_of_several(api):
    name = fresh_name()
    api.upload(tables.mixed(10), name=name)
    newer = api.upload(tables.mixed(20), name=name)
    assert api.get(f"/datasets/{name}")["id"] == newer
    assert "by its id" in refused(api.delete(f"/datasets/{name}"), 409)


def test_a_dataset_can_be_deleted_once_its_model_is(api):
    dataset_id, test_id = api.upload(tables.mixed()), api.upload(tables.mixed(50, seed=1))
    model = api.train(dataset_id, test_dataset_id=test_id)
    for used in (dataset_id, test_id):
        assert f"{model['name']}@1" in refused(api.delete(f"/datasets/{used}"), 409)
    ok(api.delete(f"/models/{model['id']}"), 204)
    ok(api.delete(f"/datasets/{dataset_id}"), 204)
    refused(api.client.get(f"{DATASETS}/{dataset_id}"), 404)
    refused(api.delete(f"/datasets/{dataset_id}"), 404)


def test_a_dataset_can_be_deleted_once_its_job_is_cancelled(api):
    dataset_id = api.upload(tables.large())
    job = ok(api.submit(dataset_id, learner=ENDLESS), 202)
    reply = api.delete(f"/datasets/{dataset_id}")
    ok(api.client.post(f"{V1}/jobs/{job['id']}/cancel"))
    assert job["id"] in refused(reply, 409)
    ok(api.delete(f"/datasets/{dataset_id}"), 204)


@pytest.mark.filterwarnings("ignore:.*epoch")
def test_pandas_json_and_a_workbook_train_and_predict_as_csv_does(lite):
    days = pd.date_range("2024-01-01", periods=40)
    frame = pd.DataFrame(
        {"day": days, "x": [i * 7 % 11 / 8 for i in range(40)], "y": list("aab" * 14)[:40]}
    )
    dataset = ok(lite.client.post(DATASETS, content=frame.to_json()), 201)
    model = lite.train(dataset["id"], learner={"method": "logistic"})
    sheet = workbook(Data=[list(frame), *frame.itertuples(index=False)])
    bodies = frame.to_csv(index=False), frame.to_json(), frame.to_json(orient="split"), sheet
    answers = []
    for body in bodies:
        headers = {"content-type": "application/json"} if body[0] == "{" else {}
        reply = lite.client.post(
            f"{V1}/models/{model['id']}/predict", content=body, headers=headers
        )
        answers.append(ok(reply)["probabilities"])
    assert answers[1:] == [answers[0]] * 3
