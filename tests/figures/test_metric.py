"""The job's metric ranks and weighs, costs set a threshold, and `cv` gives a spread."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as oracle
from sklearn.linear_model import Ridge

from core.data.randomness import derive
from core.data.splitters import cross_validation
from core.ensembles.blending import Blend
from core.evaluation.thresholds import Costs, ThresholdCurve, label_at
from core.evaluation.training import Assessment, train
from core.objectives.metric import Metric
from core.runtime.context import Context
from tests.api.calls import fresh_name, ok, refused
from tests.core.samples import learner, numeric, sample
from tests.figures.generated import FOREST, plain, rare

STUMP = {"method": "tree", "max_depth": 1}


def ranked(api, dataset, sort):
    return [model["id"] for model in api.get("/models", dataset_id=dataset, sort=sort)["items"]]


def test_a_proper_score_sees_a_rare_class(api):
    dataset = api.upload(rare(10_000))
    logistic = api.train(dataset, learner={"method": "logistic"})
    stump = api.train(dataset, learner=STUMP, features=["b"])
    assert (logistic["metric"], logistic["positive"]) == ("brier", "bad")
    for sort in ("metric", "roc_auc", "average_precision"):
        assert ranked(api, dataset, sort) == [logistic["id"], stump["id"]]


def test_only_models_tested_on_the_same_rows_are_ranked_together(api):
    table = plain(300)
    dataset = api.upload(table)
    stump, forest = (api.train(dataset, learner=each) for each in (STUMP, FOREST))
    lucky = api.train(dataset, learner={"method": "linear"}, test_fraction=0.05)
    prints = [model["split"]["fingerprint"] for model in (stump, forest, lucky)]
    assert prints[0] == prints[1] != prints[2]
    assert lucky["metrics"]["test"]["error"] < stump["metrics"]["test"]["error"]
    for sort in ("metric", "error", "mae"):
        assert ranked(api, dataset, sort) == [forest["id"], stump["id"], lucky["id"]]


@pytest.mark.parametrize("method", ["linear", "svm", "stacking"])
def test_the_scale_of_the_weights_changes_nothing(api, method):
    table = plain(200)
    dataset = api.upload(table | {"w": np.full(200, 1 / 200)})
    light = api.train(dataset, learner={"method": method}, weight="w")
    whole = api.train(dataset, learner={"method": method}, exclude=["w"])
    assert api.predict(light, table)["predictions"] == api.predict(whole, table)["predictions"]


def test_costs_set_the_threshold(api):
    dataset, fresh = api.upload(rare(10_000)), rare(10_000, 1)
    costs = {"false_positive": 1, "false_negative": 20}
    model = api.train(dataset, learner={"method": "logistic"}, costs=costs)
    assert model["threshold"] == pytest.approx(1 / 21, abs=0.03)
    assert model["metrics"]["test"]["per_class"][0]["recall"] > 0.25
    for threshold, query in [(model["threshold"], {}), (0.2, {"threshold": 0.2})]:
        answer = api.predict(model, fresh, **query)
        flagged = np.array(answer["probabilities"])[:, 0] >= threshold
        assert answer["predictions"] == np.where(flagged, "bad", "good").tolist()
    assert api.train(dataset, learner=STUMP, positive="good")["positive"] == "good"
    assert "the classes are" in refused(api.submit(dataset, positive="ugly"))


def test_the_test_rows_have_no_say_in_the_threshold(api):
    dataset, fields = api.upload(rare(3000)), {"costs": {"false_negative": 20}, "learner": STUMP}
    first, second = (
        api.train(dataset, test_dataset_id=api.upload(rare(n, n)), **fields) for n in (500, 900)
    )
    assert first["threshold"] == second["threshold"] < 0.5


def test_what_does_not_apply_is_refused_at_once(api):
    dataset = api.upload(plain(50))
    assert "two classes" in refused(api.submit(dataset, costs={"false_negative": 2}))
    assert "rmse, mae" in refused(api.submit(dataset, metric="roc_auc"))
    assert "`loss`" in refused(api.submit(dataset, metric="pinball"))
    assert "40 training rows" in refused(api.submit(dataset, cv=50))
    assert "two classes" in refused(api.ask(api.train(dataset), plain(1), threshold=0.3))


def test_promoting_a_bare_name_that_means_production_is_refused(api):
    dataset, name = api.upload(plain(50)), fresh_name()
    api.train(dataset, name=name, learner=STUMP)
    ok(api.alias(name, "production"))
    api.train(dataset, name=name, learner=STUMP)
    assert f"{name}@latest" in refused(api.alias(name, "production"))
    assert ok(api.alias(f"{name}@latest", "production"))["version"] == 2


@pytest.mark.parametrize("seed", range(10))
def test_areas_and_the_cheapest_threshold_match_their_oracles(seed):
    random = np.random.default_rng(seed)
    truth, positive = random.random(120) < 0.3, seed % 2
    score = np.clip(0.3 * truth + 0.7 * random.random(120), 0.05, 0.95).round(1)
    rows = sample(truth, truth, 2, weights=random.integers(0, 4, 120))
    outputs, weights = np.column_stack([1 - score, score]), {"sample_weight": rows.weights}
    said, pair = rows.predicted(outputs, truth), (truth == positive, outputs[:, positive])
    assert Metric("roc_auc", positive).value(said) == pytest.approx(
        oracle.roc_auc_score(*pair, **weights)
    )
    assert Metric("average_precision", positive).value(said) == pytest.approx(
        oracle.average_precision_score(*pair, **weights)
    )

    def cost(threshold):
        wrong = label_at(threshold, outputs, positive) != truth
        return (wrong * np.where(pair[0], 3, 1)) @ rows.weights

    cheapest = ThresholdCurve.of(rows, outputs, positive).cheapest(Costs(false_negative=3))
    assert cost(cheapest) == min(map(cost, np.linspace(0, 1, 101)))


def test_cv_is_the_mean_and_spread_of_its_folds():
    rows = numeric(200, 0)
    ridge, values = learner("linear", alpha=0), rows.table.values
    found = train(ridge, rows, None, 0, Context(), None, Assessment(4)).metrics.cv
    errors = [
        oracle.root_mean_squared_error(
            rows.target[test],
            Ridge(1e-9).fit(values[training], rows.target[training]).predict(values[test]),
        )
        for training, test in cross_validation(rows, 4, derive(0, -4))
    ]
    assert (found.n_folds, found.n_rows) == (4, 200)
    assert (found.error, found.std["rmse"]) == pytest.approx((np.mean(errors), np.std(errors)))


def test_a_stacks_weights_follow_the_metric():
    truth = np.random.default_rng(0).lognormal(0, 1.5, 2000)
    members = sample(np.tile([truth.mean(), np.median(truth)], (2000, 1)), truth, 0)
    by_rmse, by_mae = (
        Blend().fit(replace(members, judged_by=Metric(name)), 0, Context()).weights
        for name in ("rmse", "mae")
    )
    assert by_rmse[0] > 0.95 and by_mae[1] > 0.95
