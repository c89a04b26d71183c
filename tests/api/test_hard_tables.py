"""Tables on which other tools have given wrong models or wrong errors."""

import numpy as np
import pytest

from tests.api import tables
from tests.harness.calls import ok


def noise(n_rows, seed=0, n_columns=4):
    values = np.random.default_rng(seed).normal(size=(n_columns, n_rows)).round(4)
    return {f"x{i}": column for i, column in enumerate(values)}


def coin(n_rows, share=0.5, seed=100):
    return np.where(np.random.default_rng(seed).random(n_rows) < share, "heads", "tails")


@pytest.mark.parametrize("n_trees", [1, 2, 3])
def test_rows_never_out_of_bag_are_left_out_of_its_error(lite, n_trees):
    learner = {"method": "random_forest", "n_estimators": n_trees}
    oob = lite.train(tables.mixed(2000), learner=learner, test_fraction=0)["metrics"]["oob"]
    assert oob["n_rows"] / 2000 == pytest.approx(1 - (1 - np.exp(-1)) ** n_trees, abs=0.04)
    assert oob["error"] < 0.2


@pytest.mark.parametrize("method", ["random_forest", "bagging"])
def test_a_balanced_ensemble_finds_nothing_in_coin_flips(lite, method):
    table = noise(2000) | {"y": coin(2000, 0.2)}
    model = lite.train(table, learner={"method": method, "balance": True})
    assert model["metrics"]["oob"]["balanced_error"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("method", ["random_forest", "extra_trees", "bagging"])
def test_balancing_finds_more_of_a_rare_class_with_honest_probabilities(lite, method):
    def rare(seed):
        table = noise(6000, seed)
        risk = table["x0"] + np.random.default_rng(seed + 50).normal(0, 0.7, 6000)
        return table | {"y": np.where(risk > np.quantile(risk, 0.98), "rare", "usual")}

    dataset_id, fresh = lite.upload(rare(0)), rare(1)
    plain, balanced = (
        lite.predict(lite.train(dataset_id, learner={"method": method, "balance": b}), fresh)
        for b in (False, True)
    )

    def recall(answer):
        return np.mean(np.array(answer["predictions"])[fresh["y"] == "rare"] == "rare")

    assert recall(balanced) > recall(plain)
    assert np.mean(balanced["probabilities"], axis=0)[0] == pytest.approx(0.02, abs=0.012)


@pytest.mark.parametrize(
    "learner",
    [
        *({"method": m} for m in ["random_forest", "adaboost", "gradient_boosting", "svm", "auto"]),
        {"method": "stacking", "estimators": [{"method": "tree"}, {"method": "logistic"}]},
    ],
    ids=lambda learner: learner["method"],
)
def test_a_class_with_one_row_keeps_its_probability(lite, learner):
    table = tables.mixed(150)
    table["y"] = ["lone", *table["y"][1:].tolist()]
    answer = lite.predict(lite.train(table, learner=learner), table)
    assert answer["classes"] == ["lone", "no", "yes"]
    assert np.shape(answer["probabilities"]) == (150, 3)
    np.testing.assert_allclose(np.sum(answer["probabilities"], axis=1), 1, atol=1e-6)


def test_a_stack_is_not_fooled_by_a_tree_that_memorises_noise(lite):
    table = noise(3000)
    table["y"] = np.where((table["x0"] > 0) ^ (coin(3000, 0.25) == "heads"), "a", "b")
    dataset_id = lite.upload(table)
    members = [{"method": "tree"}, {"method": "logistic"}]
    stack, *alone = (
        lite.train(dataset_id, learner=learner)["metrics"]["test"]["error"]
        for learner in [{"method": "stacking", "estimators": members}, *members]
    )
    assert stack <= min(alone) + 0.02


def test_errors_by_group_are_those_of_new_customers(lite):
    customer = np.repeat(np.arange(400), 6)
    table = {name: x[customer] + noise(2400, 1)[name] / 1000 for name, x in noise(400).items()}
    table |= {"customer": [f"c{number}" for number in customer], "y": coin(400)[customer]}
    dataset_id = lite.upload(table)
    leaky = lite.train(dataset_id, exclude=["customer"])["metrics"]
    honest = lite.train(dataset_id, group="customer")["metrics"]
    assert leaky["oob"]["error"] < 0.1
    assert honest["oob"]["error"] == pytest.approx(0.5, abs=0.1)
    assert honest["test"]["error"] == pytest.approx(0.5, abs=0.17)


def test_heavy_rows_outvote_light_ones(lite):
    table = {"x": [1.5] * 40, "z": [0, 1] * 20, "w": [9] * 10 + [1] * 30}
    table["y"] = ["heavy"] * 10 + ["light"] * 30
    model = lite.train(table, weight="w", test_fraction=0, learner={"method": "tree"})
    [probabilities] = lite.predict(model, [{"x": 1.5, "z": 0}])["probabilities"]
    assert probabilities == pytest.approx([0.75, 0.25], abs=1e-8)


def test_adaboost_stops_at_a_perfect_member(lite):
    table = {"x": [1.5, 7.5] * 30, "y": ["a", "b"] * 30}
    model = lite.train(table, learner={"method": "adaboost"})
    assert model["n_members"] == 1 and model["stop_reason"]
    assert lite.predict(model, {"x": [1.5, 7.5]})["predictions"] == ["a", "b"]


def test_adaboost_fails_clearly_when_its_first_member_is_no_better_than_chance(lite):
    table = {"p": [0, 0, 1, 1] * 20, "q": [0, 1, 0, 1] * 20, "y": ["a", "b", "b", "a"] * 20}
    learner = {"method": "adaboost", "estimator": {"method": "tree", "max_depth": 1}}
    job = lite.ended(ok(lite.submit(table, learner=learner, test_fraction=0), 202))
    assert (job["state"], job["model_id"], job["attempts"]) == ("failed", None, 1)
    assert "chance" in job["error"]


def test_adaboost_stays_finite_at_a_wild_learning_rate(lite):
    learner = {"method": "adaboost", "learning_rate": 5, "n_estimators": 1000}
    model = lite.train(tables.mixed(), learner=learner)
    curves = lite.get(f"/models/{model['id']}/curves")
    figures = [*curves["alpha"], *curves["weighted_error"], model["metrics"]["test"]["log_loss"]]
    assert np.isfinite(np.array(figures, float)).all()
    assert np.isfinite(np.array(lite.predict(model, tables.mixed())["probabilities"], float)).all()


def test_gradient_boosting_does_not_diverge_on_a_tiny_class(lite):
    table = noise(50_000)
    table["y"] = np.where(table["x0"] > 0, "a", "b")
    table["y"][np.argsort(table["x1"])[:10]] = "c"
    model = lite.train(table, learner={"method": "gradient_boosting"})
    assert model["metrics"]["test"]["error"] < 0.005


def test_outlier_scores_are_finite_when_most_rows_are_identical(lite):
    table = {name: np.where(np.arange(200) < 90, 1.5, x) for name, x in noise(200).items()}
    model = lite.train(table | {"y": np.repeat(["a", "b"], 100)})
    report = lite.get(f"/models/{model['id']}/outliers", limit=200, wait=60)
    assert np.isfinite(np.array([item["score"] for item in report["items"]], float)).all()
