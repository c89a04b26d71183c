"""Accepting a model's suggested labels must not flatter the next model."""

import numpy as np
import pytest

from tests.api.calls import V1, Api
from tests.harness.calls import ok

FOREST = {"method": "random_forest", "n_estimators": 50}


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)


def revise(api, dataset_id, **changes):
    return ok(api.client.post(f"{V1}/datasets/{dataset_id}/revisions", json=changes), 201)["id"]


def cells(pairs):
    return [{"row": row, "column": "y", "value": value} for row, value in pairs]


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_accepted_suggestions_cannot_beat_the_noise(api, task):
    """Three labels in ten are flipped at random, which no model can foresee."""
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 1000))
    y = np.where((x > 0) ^ (random.random(1000) < 0.3), 1, -1)
    noise = {"classification": 0.3, "regression": np.sqrt(1 - 0.4**2)}[task]
    job = {"learner": FOREST, "task": task, "cv": 3}
    first = api.train({"x": x, "other": other, "y": y}, **job)
    doubted = api.get(f"/models/{first['id']}/outliers", sort="label_doubt", limit=300)["items"]
    accepted = cells((item["row"], item["suggested"]) for item in doubted)
    model = api.train(revise(api, first["dataset_id"], set=accepted), **job)
    for rows in ("test", "oob", "cv"):
        assert model["metrics"][rows]["error"] > 0.85 * noise, rows
    assert "judged against the first" in model["warnings"][0]
    assert api.get(f"/models/{model['id']}/evaluation")["metrics"] == model["metrics"]["test"]
    mended = api.get(f"/models/{model['id']}/evaluation", dataset_id=model["dataset_id"])
    assert mended["metrics"]["error"] < 0.85 * model["metrics"]["test"]["error"]


def test_first_labels_follow_their_rows_through_revisions(api):
    x = np.repeat([0.5, 1.5], 50)
    y = np.where(x < 1, "low", "high").astype(object)
    y[[10, 20, 30, 90]] = "high", "lwo", None, "low"
    head, tail = (api.upload({"x": x[rows], "y": y[rows]}) for rows in (slice(60), slice(60, 100)))
    head = revise(api, head, set=cells([(10, None), (20, "low"), (30, "low")]), drop=[0, 1])
    tail = revise(api, tail, set=cells([(30, "high")]))
    whole = revise(api, head, append=tail, set=cells([(8, "low")]), drop=list(range(43, 53)))
    model = api.train(whole, learner=FOREST, test_fraction=0)
    # The misspelt class and the gap could not have been predicted, so they count as mended.
    assert model["metrics"]["oob"]["confusion"] == [[44, 1], [1, 42]]
    assert model["metrics"]["train"]["error"] == 0 and "in 2 rows" in model["warnings"][-1]
    assert "dropped 12 rows" in model["warnings"][-2]
    found = api.get(f"/models/{model['id']}/evaluation")
    assert found["metrics"]["confusion"] == model["metrics"]["oob"]["confusion"]
