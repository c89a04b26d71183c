"""`keep`, replies as tables, and scorings."""

import csv
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.api import tables
from tests.api.calls import V1, refused
from tests.harness.calls import ok

PARQUET = "application/vnd.apache.parquet"
N_ROWS = 40
NEW = {"id": [f"00{row}" for row in range(N_ROWS)], "n": list(range(N_ROWS))}
NEW |= tables.without_target(tables.mixed(N_ROWS, seed=5))


def post_file(api, model, table, accept="application/json", **query):
    path, body = f"{V1}/models/{model['id']}/predict", tables.as_csv(table)
    return api.client.post(path, content=body, params=query, headers={"accept": accept})


def submit(api, model, dataset_id, headers=None, **fields):
    path = f"{V1}/models/{model['id']}/scorings"
    return api.client.post(path, json={"dataset_id": dataset_id, **fields}, headers=headers)


def scored(api, model, dataset_id, **fields):
    job = api.ended(ok(submit(api, model, dataset_id, **fields), 202))
    assert (job["kind"], job["state"], job["model_id"]) == ("scoring", "succeeded", model["id"])
    return api.get(f"/datasets/{job['result_dataset_id']}")


def rows_of(api, dataset, **paging):
    return api.get(f"/datasets/{dataset['id']}/rows", **paging)["items"]


def test_kept_columns_come_back_unchanged(api, classifier):
    reply = api.predict(classifier, NEW, keep=["id", "colour"])
    assert reply.pop("kept") == {"id": NEW["id"], "colour": list(NEW["colour"])}
    assert reply == api.predict(classifier, NEW)
    assert ok(post_file(api, classifier, NEW, keep="id"))["kept"] == {"id": NEW["id"]}
    assert "nobody" in refused(api.ask(classifier, NEW, keep="nobody"))


def test_kept_columns_lead_a_table_and_never_hide_an_answer(api, regressor):
    table = NEW | {"prediction": ["=1+1"] * N_ROWS}
    reply = post_file(api, regressor, table, "text/csv", keep=["id", "prediction"])
    header, first, *_ = csv.reader(io.StringIO(reply.text))
    assert header == ["id", "kept_prediction", "prediction"]
    assert first == ["000", "'=1+1", str(api.predict(regressor, NEW)["predictions"][0])]


def test_a_parquet_reply_has_the_values_of_the_json_one(api, classifier):
    reply = post_file(api, classifier, NEW, PARQUET, keep="id", neighbors=2)
    table = pq.read_table(pa.BufferReader(reply.content)).to_pydict()
    expected = api.predict(classifier, NEW, neighbors=2)
    assert reply.headers["x-model-id"] == classifier["id"]
    assert (table["id"], table["prediction"]) == (NEW["id"], expected["predictions"])
    assert table["probability_low"] == [row[0] for row in expected["probabilities"]]
    assert table["outlier_score"] == expected["outlier_scores"]


def test_a_scoring_has_the_rows_and_columns_of_a_prediction(api, classifier, regressor):
    dataset_id = api.upload(NEW, name="new", type="id:categorical")
    for model in (classifier, regressor):
        options = {"keep": ["id"], "coverage": 0.8, "neighbors": 2}
        result = scored(api, model, dataset_id, **options)
        reply = post_file(api, model, NEW, PARQUET, **options)
        assert rows_of(api, result) == pq.read_table(pa.BufferReader(reply.content)).to_pylist()
        assert result["name"] == f"new scored by {model['name']}@1"


def test_kept_columns_keep_their_types(api, regressor):
    dataset = api.get(f"/datasets/{api.upload(NEW)}")
    keep = ["n", "seen", "depth", "colour"]
    result = scored(api, regressor, dataset["id"], keep=keep, name="typed")
    kept = [
        [{name: row[name] for name in keep} for row in rows_of(api, d)] for d in (dataset, result)
    ]
    assert kept[0] == kept[1] and result["name"] == "typed"
    assert [c["type"] for c in result["columns"][:4]] == [
        "numeric",
        "datetime",
        "numeric",
        "categorical",
    ]


def test_labels_that_look_like_numbers_or_gaps_stay_labels(lite):
    labels = ["01", "1", "NA", "x"]
    table = {"x": np.repeat([0.5, 1.5, 2.5, 3.5], 20), "y": np.repeat(labels, 20)}
    model = lite.train(table, learner={"method": "tree"})
    result = scored(lite, model, lite.upload({"x": [0.5, 1.5, 2.5]}))
    assert [row["prediction"] for row in rows_of(lite, result)] == labels[:3]


def test_what_cannot_be_scored_is_refused_at_once(api, classifier):
    dataset_id, before = api.upload(NEW), api.get("/jobs", kind="scoring")["total"]
    assert "dataset_id" in refused(submit(api, classifier, "nothing"))
    assert "nobody" in refused(submit(api, classifier, dataset_id, keep=["nobody"]))
    assert "coverage" in refused(submit(api, classifier, dataset_id, coverage=0.99999))
    assert "decimal" in refused(submit(api, classifier, dataset_id, decimal=","))
    assert "colour" in refused(submit(api, classifier, api.upload({"size": [1, 2]})))
    assert api.get("/jobs", kind="scoring")["total"] == before


def test_a_repeated_key_gets_the_first_job(api, classifier):
    dataset_id = api.upload(NEW)
    first, second = (
        ok(submit(api, classifier, dataset_id, {"Idempotency-Key": dataset_id}), 202) for _ in "ab"
    )
    assert first["id"] == second["id"]


def test_a_job_says_what_it_trains(api, plain):
    job = ok(api.submit(plain, name="told", learner={"method": "tree"}), 202)
    assert (job["name"], job["method"], job["result_dataset_id"]) == ("told", "tree", None)


@pytest.mark.slow
def test_many_blocks_stay_in_order_and_a_late_warning_is_heard(lite):
    x = np.arange(600) // 3 + 0.5
    model = lite.train(
        {"x": x, "kind": ["a", "b"] * 300, "y": [f"c{int(value)}" for value in x]},
        learner={"method": "tree"},
        test_fraction=0,
    )
    n = np.arange(8000)
    table = {"n": n, "x": n * 7 % 200 + 0.5, "kind": np.where(n == 7999, "new", "a")}
    result = scored(lite, model, lite.upload(table), keep=["n"])
    rows = rows_of(lite, result, limit=8000)
    assert [(row["n"], row["prediction"]) for row in rows] == [(i, f"c{i * 7 % 200}") for i in n]
    [warning] = result["warnings"]
    assert "to 7,999" in warning and "'new'" in warning


def test_an_answer_of_many_slices_is_the_same_in_every_form(lite):
    x = np.arange(600) // 3 + 0.5
    model = lite.train({"x": x, "y": [f"c{v}" for v in x]}, learner={"method": "tree"})
    table = {"n": np.arange(3000), "x": np.resize(x[::21], 3000)}
    few = lite.predict(model, {"x": x[::21]})
    labels, probabilities = (
        np.resize(few[name], shape).tolist()
        for name, shape in [("predictions", 3000), ("probabilities", (3000, 200))]
    )
    reply = lite.predict(model, table, keep="n")
    assert reply == few | {
        "predictions": labels,
        "probabilities": probabilities,
        "kept": {"n": list(range(3000))},
    }
    _, *lines = csv.reader(io.StringIO(post_file(lite, model, table, "text/csv", keep="n").text))
    assert [line[:2] for line in lines] == [[str(n), label] for n, label in enumerate(labels)]
    tensor = {"name": "x", "datatype": "FP64", "shape": [3000], "data": table["x"].tolist()}
    outputs = ok(lite.client.post(f"/v2/models/{model['name']}/infer", json={"inputs": [tensor]}))
    assert [(output["shape"], output["data"]) for output in outputs["outputs"]] == [
        ([3000], labels),
        ([3000, 200], np.ravel(probabilities).tolist()),
    ]


@pytest.mark.slow
def test_every_option_reaches_a_scoring_also_of_text(lite):
    words = np.random.default_rng(0).choice(["red", "blue", "big", "old", "hat", "cup"], (300, 6))
    table = tables.mixed() | {"note": list(map(" ".join, words))}
    dataset_id = lite.upload(table, type="note:text")
    model = lite.train(dataset_id, learner={"method": "random_forest", "n_estimators": 5})
    options = {"threshold": 0.2, "coverage": 0.8, "explain": True, "reasons": 2, "novelty": True}
    result = scored(lite, model, dataset_id, keep=["note"], **options)
    reply = post_file(lite, model, table, PARQUET, keep="note", **options)
    expected = pq.read_table(pa.BufferReader(reply.content)).to_pylist()
    assert rows_of(lite, result, limit=300) == expected
    assert result["columns"][0]["type"] == "text"
