"""Each method on each task: upload, train, crash, start again on other threads, and predict."""

from contextlib import closing

import numpy as np
import pytest

from core.catalogue import METHODS
from tests.api import tables
from tests.api.calls import Api
from tests.harness import Server

pytestmark = pytest.mark.slow

ONE_TASK_ONLY = {
    "isolation_forest": [],
    "logistic": tables.TASKS[:2],
    "linear": tables.TASKS[2:],
    "trend": tables.TASKS[2:],
}
OPTIONS = {
    "search": {"n_trials": 3, "cv": 2},
    "stacking": {"estimators": [{"method": "extra_trees", "n_estimators": 20}, {"method": "svm"}]},
    "bagging": {"n_estimators": 5, "estimator": {"method": "adaboost", "n_estimators": 20}},
    "gradient_boosting": {"n_estimators": 2000, "early_stopping": True},
}
CASES = [(method, task) for method in METHODS for task in ONE_TASK_ONLY.get(method, tables.TASKS)]


def fresh(task):
    return tables.mixed(200, task, seed=1)


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """The service after its restart, and each case's model and answer from before."""
    with closing(Server(tmp_path_factory.mktemp("methods"), threads=2)) as server:
        api = Api(server.start())
        datasets = {task: api.upload(tables.mixed(400, task)) for task in tables.TASKS}
        tests = {task: api.upload(fresh(task)) for task in tables.TASKS}
        before = {}
        for method, task in CASES:
            learner = {"method": method, **OPTIONS.get(method, {})}
            request = {"learner": learner, "test_dataset_id": tests[task], "seed": 7}
            model = api.train(datasets[task], **request)
            before[method, task] = request, model, api.predict(model, fresh(task))
        server.settings["threads"] = 1
        server.restart()
        yield api, before


@pytest.mark.parametrize(("method", "task"), CASES)
def test_a_model_learns_and_answers_the_same_after_a_crash(restarted, method, task):
    api, before = restarted
    _, model, answer = before[method, task]
    assert api.get(f"/models/{model['id']}") == model
    assert api.predict(model, fresh(task)) == answer
    predictions, truth = np.array(answer["predictions"]), fresh(task)["y"]
    if task == "regression":
        error, bound = np.sqrt(np.mean((predictions - truth) ** 2)), 0.4 * truth.std()
    else:
        error, bound = np.mean(predictions != truth), 0.25
        np.testing.assert_allclose(np.sum(answer["probabilities"], axis=1), 1, atol=1e-6)
    assert error < bound
    assert error == pytest.approx(model["metrics"]["test"]["error"])


@pytest.mark.parametrize(("method", "task"), CASES)
def test_a_seed_gives_the_same_model_on_one_thread_as_on_two(restarted, method, task):
    api, before = restarted
    request, model, answer = before[method, task]
    again = api.train(model["dataset_id"], **request)
    assert again["metrics"] == model["metrics"]
    assert api.predict(again, fresh(task)) | {"model_id": model["id"]} == answer


@pytest.mark.parametrize(("method", "task"), CASES)
def test_a_row_gets_the_same_answer_alone(restarted, method, task):
    api, before = restarted
    _, model, answer = before[method, task]
    alone = api.predict(model, tables.as_rows(fresh(task))[17:18])
    figures = "predictions" if task == "regression" else "probabilities"
    assert alone[figures] == answer[figures][17:18]


def test_early_stopping_keeps_the_best_round(restarted):
    api, before = restarted
    _, model, _ = before["gradient_boosting", "regression"]
    assert model["stop_reason"] and model["n_members"] < 2000
    curve = api.get(f"/models/{model['id']}/curves")["test"]
    assert curve[model["n_members"] - 1] == pytest.approx(model["metrics"]["test"]["error"])
