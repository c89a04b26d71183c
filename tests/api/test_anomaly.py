"""A table with no target, from its upload to scores for new rows."""

import numpy as np
import pandas as pd
import pytest

from tests.api.calls import V1, refused
from tests.harness import calls
from tests.harness.calls import ok
from tests.reports.test_over_http import ask, get, texts

PLANTED = {11: ("pressure", 900.0), 402: ("site", "attic"), 733: ("taken", "1970-01-01 10:00")}
USUAL = {"heat": 20, "pressure": 100, "site": "east", "taken": "2031-02-04 12:00", "note": "fine"}


def readings(n_rows=3000):
    random = np.random.default_rng(0)
    minutes = pd.to_timedelta(np.sort(random.integers(0, 100_000, n_rows)), "min")
    frame = pd.DataFrame(
        {
            "id": np.arange(1001, 1001 + n_rows),
            "heat": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(20, 2, n_rows)),
            "pressure": random.normal(100, 5, n_rows),
            "site": random.choice(["east", "west", "north"], n_rows),
            "taken": (pd.Timestamp(2024, 1, 1) + minutes).strftime("%Y-%m-%d %H:%M"),
            "checked": random.integers(0, 2, n_rows),
        }
    )
    for row, (column, value) in PLANTED.items():
        frame.loc[row, column] = value
    return frame


@pytest.fixture(scope="module")
def dataset_id(sqlite_server):
    return calls.upload_file(sqlite_server, readings().to_csv(index=False).encode())


def submit(server, dataset_id, **fields):
    return server.client.post(f"{V1}/jobs", json={"dataset_id": dataset_id, **fields})


def train(server, dataset_id, **fields):
    return (
        f"{V1}/models/{calls.model_of(server, ok(submit(server, dataset_id, **fields), 202)['id'])}"
    )


@pytest.fixture(scope="module")
def model(sqlite_server, dataset_id):
    return train(sqlite_server, dataset_id, task="anomaly", exclude=["checked"])


def test_the_model_is_an_isolation_forest_of_every_row(sqlite_server, model):
    described = ok(sqlite_server.client.get(model))
    assert described["learner"]["method"] == "isolation_forest"
    assert (described["task"], described["target"], described["metric"]) == ("anomaly", None, None)
    assert described["features"] == ["heat", "pressure", "site", "taken"]
    assert (described["split"]["kind"], described["metrics"]["test"]) == ("none", None)
    scores = [item["score"] for item in get(sqlite_server, model, "outliers", limit=3000)["items"]]
    expected = [3000, np.median(scores), np.quantile(scores, 0.99), scores[0]]
    assert list(described["metrics"]["train"].values()) == pytest.approx(expected)
    ranked = ok(sqlite_server.client.get(f"{V1}/models?sort=metric&limit=10000"))["items"]
    assert described["id"] in [each["id"] for each in ranked]


def test_the_strangest_rows_come_with_the_columns_that_make_them_so(sqlite_server, model):
    items = get(sqlite_server, model, "outliers", limit=3)["items"]
    named = {item["row"]: item["reasons"][0]["feature"] for item in items}
    assert named == {row: column for row, (column, _) in PLANTED.items()}
    for item in items:
        assert item["reasons"][0]["value"] == item["values"][named[item["row"]]]
        assert (item["label"], item["label_doubt"], item["score"]) == (None, None, item["novelty"])
    assert "row 11: pressure" in texts(ask(sqlite_server, model, "outliers.svg"))


def test_new_rows_are_scored_and_explained(sqlite_server, model):
    [listed] = get(sqlite_server, model, "outliers", offset=5, limit=1)["items"]
    rows = [listed["values"], USUAL, USUAL | {"heat": -40}]
    query = {"novelty": True, "reasons": 1}
    reply = ok(sqlite_server.client.post(f"{model}/predict", params=query, json={"rows": rows}))
    known, usual, strange = reply["predictions"]
    assert (known, usual < 0.5, strange > 0.8) == (listed["score"], True, True)
    assert (reply["novelty"], reply["reasons"][2][0]["feature"]) == (reply["predictions"], "heat")
    assert reply["warnings"] == ["Column 'heat' is far outside the range of training in 1 row."]


def test_naming_the_learner_implies_the_task(sqlite_server, dataset_id):
    learner = {"method": "isolation_forest", "n_estimators": 7}
    described = ok(sqlite_server.client.get(train(sqlite_server, dataset_id, learner=learner)))
    assert (described["task"], described["n_members"]) == ("anomaly", 7)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "`target` is missing"),
        ({"task": "regression"}, "`target` is missing"),
        ({"task": "anomaly", "target": "checked"}, "`exclude`"),
        ({"task": "anomaly", "learner": {"method": "auto"}}, "isolation_forest"),
        ({"task": "anomaly", "cv": 3, "weight": "checked"}, "`weight`, `cv`"),
        ({"task": "anomaly", "test_fraction": 0.3}, "`test_fraction`"),
        ({"target": "checked", "learner": {"method": "isolation_forest"}}, "`anomaly`"),
        (
            {
                "target": "checked",
                "learner": {"method": "bagging", "estimator": {"method": "isolation_forest"}},
            },
            "`anomaly`",
        ),
    ],
)
def test_a_job_that_mixes_the_tasks_is_refused(sqlite_server, dataset_id, fields, named):
    assert named in refused(submit(sqlite_server, dataset_id, **fields))


def test_each_report_is_either_given_or_refused_at_once(sqlite_server, dataset_id, model):
    given = set()
    for report in ok(sqlite_server.client.get(f"{model}/reports"))["items"]:
        wanted = {"dataset_id": dataset_id, "feature": "heat", "row": 0}
        query = {name: value for name, value in wanted.items() if name in report["options"]}
        reply = ask(sqlite_server, model, f"{report['name']}.svg", **query)
        if report["why_not"]:
            assert refused(reply) == report["why_not"]
        else:
            assert any("scoring anomalies" in text for text in texts(reply))
            given.add(report["name"])
    assert given == {"outliers", "drift", "dependence", "contributions"}


def test_what_needs_a_target_or_proximities_is_refused(sqlite_server, model):
    for option, named in (("coverage=0.9", "no target"), ("neighbors=3", "proximities")):
        reply = sqlite_server.client.post(f"{model}/predict?{option}", json={"rows": [USUAL]})
        assert named in refused(reply)
    assert "isolation_forest" in refused(sqlite_server.client.get(f"{model}/onnx"))
    assert "novelty" in refused(ask(sqlite_server, model, "outliers", sort="label_doubt"))
