from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LinearRegression

from core.catalogue import METHODS, prepare
from core.data.sample import Shape
from core.errors import Cancelled, Unsuitable
from core.evaluation.training import train
from core.model import stored
from core.objectives.metric import Metric
from core.objectives.task import supervised
from core.runtime.context import Context
from tests.api import tables
from tests.api.calls import V1, Api, refused
from tests.core.samples import halves, learner, mixed, numeric, sample, trained

TREE = {"method": "tree"}
DEPTHS = {"max_depth": [1, 4, None]}


def best(outcome):
    [winner] = [trial for trial in outcome.trials if trial.best]
    return winner


def test_the_best_trial_is_the_model():
    training, test = halves(numeric(1200, 0))
    found = trained(training, test, "search", estimator=TREE, space=DEPTHS, n_trials=3)
    assert [trial.params["max_depth"] for trial in found.trials] == DEPTHS["max_depth"]
    assert best(found).value == min(trial.value for trial in found.trials)
    assert found.learner.estimator.max_depth == best(found).params["max_depth"] == 4
    plain = trained(training, test, "tree", max_depth=4)
    assert stored.to_bytes(found.fitted) == stored.to_bytes(plain.fitted)


def test_the_default_space_tries_the_defaults_first_and_leaves_given_options_alone():
    training, test = halves(numeric(800, 2))
    found = trained(training, test, "search", estimator=TREE | {"max_depth": 9}, n_trials=10)
    assert found.trials[0].params == {"min_samples_leaf": 1} and len(found.trials) == 10
    assert found.learner.estimator.max_depth == 9
    assert found.metrics.test.brier < 0.8 * trained(training, test, "tree").metrics.test.brier


def test_on_a_large_table_only_the_best_trials_and_the_defaults_see_every_fold():
    rows = numeric(4800, 0)
    found = trained(rows, None, "search", estimator=TREE, n_trials=12)
    defaults, *drawn = found.trials
    screened = [trial for trial in drawn if trial.n_folds == 1]
    assert defaults.n_folds == best(found).n_folds == 3 and len(screened) >= 6
    assert best(found).value == min(trial.value for trial in found.trials if trial.n_folds == 3)
    # Its value is that of a search that has nothing to leave out.
    space = {name: [value] for name, value in best(found).params.items()}
    [alone] = trained(rows, None, "search", estimator=TREE, space=space, n_trials=1).trials
    assert best(found).value == pytest.approx(alone.value, rel=0.02)


def test_a_rare_class_is_judged_on_every_fold():
    rows = numeric(4800, 0)
    rare = replace(rows, target=1.0 * (rows.target > 1.7), task=supervised(2))
    found = trained(rare, None, "search", estimator=TREE, n_trials=8)
    assert {trial.n_folds for trial in found.trials} == {3}


def test_the_jobs_metric_decides():
    """Where a class is rare, balance lowers the balanced error and raises the plain one."""
    rows = numeric(1500, 0)
    rare = replace(rows, target=1.0 * (rows.target > 1.4), task=supervised(2))
    forest = {"method": "random_forest", "n_estimators": 10, "max_depth": 3}
    options = {"estimator": forest, "space": {"balance": [False, True]}, "n_trials": 2}
    for name, balance in [("error", False), ("balanced_error", True)]:
        found = trained(replace(rare, judged_by=Metric(name)), None, "search", **options)
        assert best(found).params == {"balance": balance}
    found = trained(replace(rare, judged_by=Metric("roc_auc")), None, "search", **options)
    assert best(found).value == max(trial.value for trial in found.trials) > 0.5


def test_a_trial_is_scored_on_later_rows_if_there_are_times():
    x = np.arange(90.0)
    rows = replace(sample(x, x**2, 0), times=x)
    options = {"estimator": {"method": "linear"}, "space": {"alpha": [0]}, "n_trials": 1, "cv": 2}
    errors = [
        LinearRegression().fit(x[:n, None], x[:n] ** 2).predict(x[n : n + 30, None])
        - x[n : n + 30] ** 2
        for n in (30, 60)
    ]
    [trial] = trained(rows, None, "search", **options).trials
    assert trial.value == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_the_seed_changes_a_search_and_threads_do_not():
    def search(seed, threads):
        asked = learner("search", estimator=TREE, n_trials=14, cv=2)
        found = train(asked, mixed(300, 3), None, seed, Context(threads))
        return found.trials, stored.to_bytes(found.fitted)

    assert search(0, 1) == search(0, 3) != search(1, 1)


def test_it_reports_progress_and_can_be_cancelled():
    seen = []

    def watch(fraction):
        seen.append(fraction)
        if fraction > 0.02:
            context.cancel()

    context = Context(on_progress=watch)
    with pytest.raises(Cancelled):
        train(learner("search", estimator=TREE, n_trials=200), mixed(300, 2), None, 0, context)
    assert seen == sorted(seen) and seen[-1] < 0.03


def test_options_that_do_not_go_together_lose_their_trial():
    forest = {"method": "random_forest", "n_estimators": 3}
    space = {"bootstrap": [False, True], "max_samples": [0.5, 1.0]}
    found = trained(mixed(200, 2), None, "search", estimator=forest, space=space, n_trials=4)
    assert [trial.value is None for trial in found.trials] == [True, False, False, False]


def test_members_can_be_searched_and_a_search_can_be_a_member():
    inner = {"method": "search", "estimator": TREE, "space": DEPTHS, "n_trials": 3, "cv": 2}
    training, test = halves(numeric(600, 0))
    stack = trained(training, test, "stacking", estimators=[inner], cv=2)
    stump = trained(training, test, "tree", max_depth=1)
    assert stack.metrics.test.error < 0.8 * stump.metrics.test.error
    boosted = {"method": "adaboost", "n_estimators": 3}
    space = {"estimator.max_depth": [1, 5]}
    found = trained(training, test, "search", estimator=boosted, space=space, n_trials=2)
    assert found.learner.estimator.estimator.max_depth == 5


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"search", "isolation_forest"}))
@pytest.mark.parametrize("n_rows", [20, 5000, 40_000])
def test_every_method_has_a_space_within_the_default_limits(method, n_rows):
    task = supervised(0 if method in ("linear", "trend") else 2)
    shape = Shape(n_rows, (0, 0, 5), task, has_times=method == "trend")
    search = prepare(learner("search", estimator={"method": method}), shape, 100_000, 4)
    space = search._space(shape)
    assert space and search.model_copy(update={"space": space}).resolve(shape)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"space": {"depth": [1]}}, "max_depth"),
        ({"space": {"max_depth": {"low": 0, "high": 5}}}, "max_depth = 0"),
        ({"space": {"max_depth": {"low": 1, "high": 5.5}}}, "integer"),
        ({"space": {"max_depth": {"low": 5, "high": 1}}}, "low is above high"),
        ({"space": {"max_depth": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ({"space": {"method": ["svm"]}}, "can be searched"),
        ({"space": {"estimator.C": [1]}}, "no such member"),
        ({"estimator": {"method": "logistic", "C": 2}}, "give a `space`"),
        ({"estimator": {"method": "bagging", "estimator": {"method": "search"}}}, "another"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_any_fit(options, cause):
    with pytest.raises((Unsuitable, ValidationError), match=cause):
        learner("search", **{"estimator": TREE} | options).resolve(mixed(50, 2).shape)


def test_over_http_the_model_lists_its_trials_and_has_its_best_ones_reports(sqlite_server):
    api, table = Api(sqlite_server), tables.mixed(200)
    forest = {"method": "random_forest", "n_estimators": 8}
    model = api.train(table, learner={"method": "search", "estimator": forest, "n_trials": 5})
    [winner] = [trial for trial in model["trials"] if trial["best"]]
    assert [trial["number"] for trial in model["trials"]] == [0, 1, 2, 3, 4]
    assert winner["params"].items() <= model["learner"]["estimator"].items()
    assert model["learner"]["method"] == "search" and model["metrics"]["oob"]
    for part in ("curves", "importance", "diversity", "outliers", "onnx"):
        reply = api.client.get(f"{V1}/models/{model['id']}/{part}", params={"wait": 60})
        assert reply.status_code == 200, (part, reply.text)
    wrong = {"method": "search", "estimator": forest, "space": {"C": [1]}}
    job = {"dataset_id": model["dataset_id"], "target": "y", "learner": wrong}
    assert "space has C" in refused(api.client.post(f"{V1}/jobs", json=job))
