"""What needs no browser: each kind of model has a page, and so has each way of going wrong."""

import pytest

from core.catalogue import METHODS
from tests.api import tables
from tests.api.calls import Api
from tests.harness.calls import ok

ONE_TASK = {
    "logistic": "many classes",
    "linear": "regression",
    "trend": "regression",
    "isolation_forest": "anomaly",
}


def page(api, path, status=200):
    reply = api.client.get(path)
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"].startswith("text/html")
    assert "default-src 'none'" in reply.headers["content-security-policy"]
    return reply.text


@pytest.mark.parametrize("task", ["many classes", "regression"])
def test_every_method_has_its_page_and_its_line(api, task):
    table = tables.mixed(90, task)
    dataset, names = api.upload(table), []
    methods = [method for method in METHODS if ONE_TASK.get(method, task) == task]
    for number, method in enumerate(methods):
        learner = {"method": method} | ({"n_trials": 2} if method == "search" else {})
        model = api.train(dataset, learner=learner, test_fraction=number % 2 / 5)
        path = f"/models/{model['id']}"
        assert ("Test error" in page(api, path)) == bool(number % 2)
        assert "colour" in page(api, f"{path}/question")
        answer = api.client.post(f"{path}/answer", json={"rows": tables.as_rows(table)[:1]})
        assert "Predicted y" in answer.text
        names.append(model["name"])
    comparison = page(api, f"/datasets/{dataset}")
    assert [name for name in names if name not in comparison] == []
    assert names[-1] in page(api, "/")


def test_a_failed_job_says_why(api):
    coin = {"x": [0.5, 0.5, 1.5, 1.5] * 10, "y": ["a", "b"] * 20}
    job = api.ended(ok(api.submit(coin, learner={"method": "adaboost"}, test_fraction=0), 202))
    assert "no better than chance" in page(api, f"/jobs/{job['id']}")
    assert f"/jobs/{job['id']}" in page(api, f"/datasets/{job['dataset_id']}")


@pytest.mark.parametrize("path", ["/datasets/no", "/models/%00", "/jobs/no", "/?offset=-1"])
def test_a_wrong_address_leads_back(api, path):
    assert "Go to the datasets" in page(api, path, 404)


def test_a_service_without_a_key_asks_for_none(api):
    assert api.client.get("/sign-in").headers["location"] == "/"


def test_a_model_that_is_too_costly_to_explain_still_answers(launch):
    api = Api(launch(max_explain_seconds=1e-12))
    model = api.train(table := tables.mixed(60), learner={"method": "tree"})
    path, rows = f"/models/{model['id']}/answer", tables.as_rows(table)[:1]
    answer = api.client.post(path, json={"rows": rows}).text
    assert "Predicted y" in answer and "ENSEMBLED_MAX_EXPLAIN_SECONDS" in answer
    assert api.client.post(path, json={"rows": [{}]}).status_code == 422


def test_a_scoring_shows_its_rows_until_they_are_deleted(api):
    model = api.train(tables.mixed(60), learner={"method": "tree"})
    wanted = {"dataset_id": model["dataset_id"]}
    job = api.ended(ok(api.client.post(f"/api/v1/models/{model['id']}/scorings", json=wanted), 202))
    assert "60 rows scored" in page(api, f"/jobs/{job['id']}")
    ok(api.delete(f"/datasets/{job['result_dataset_id']}"), 204)
    assert "has since been deleted" in page(api, f"/jobs/{job['id']}")
