"""Gradient boosting, against scikit-learn's histogram boosting."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from core.trees.gbdt.packing import Packing, packing_for
from tests.core.samples import (
    error,
    fit,
    halves,
    labelled,
    mixed,
    numeric,
    predict,
    sample,
    trained,
)


@pytest.mark.parametrize(
    "limits", [{"max_leaf_nodes": 8}, {"max_leaf_nodes": 31, "max_depth": 3}], ids=str
)
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_early_rounds_are_scikit_learns(n_classes, limits):
    training = numeric(2000, n_classes, n_values=30)
    options = {"learning_rate": 0.3, "min_samples_leaf": 20, "l2_regularization": 2.0, **limits}
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    oracle = kind(max_iter=4, **options).fit(training.table.values, training.target)
    expected = getattr(oracle, "predict_proba", oracle.predict)(training.table.values)
    ours = predict(fit(training, "gradient_boosting", n_estimators=4, **options), training.table)
    np.testing.assert_allclose(ours, expected.reshape(ours.shape), atol=1e-4)


@pytest.mark.parametrize(
    ("loss", "quantile"), [("absolute_error", None), ("quantile", 0.9), ("quantile", 0.2)]
)
def test_a_quantile_loss_leaves_that_share_of_the_weight_below(loss, quantile):
    random = np.random.default_rng(0)
    x, weights = random.random(8000), random.uniform(0.5, 2, 8000)
    skewed = 10 * x + random.exponential(size=8000)
    training, test = halves(sample(x, skewed, 0, weights=weights))
    options = {"n_estimators": 150, "max_leaf_nodes": 4, "loss": loss, "quantile": quantile}
    predicted = predict(fit(training, "gradient_boosting", **options), test.table)[:, 0]
    truth = 10 * test.table.values[:, 0] - np.log(1 - (quantile or 0.5))
    assert np.mean(test.target <= predicted) == pytest.approx(quantile or 0.5, abs=0.03)
    oracle = HistGradientBoostingRegressor(
        loss=loss, quantile=quantile, max_iter=150, max_leaf_nodes=4, min_samples_leaf=5
    ).fit(training.table.values, training.target, training.weights)
    theirs = oracle.predict(test.table.values)
    assert np.abs(predicted - truth).mean() < 1.25 * np.abs(theirs - truth).mean()


@pytest.mark.parametrize("l2", [None, 0.0])
def test_a_class_of_ten_rows_among_fifty_thousand_does_not_diverge(l2):
    random = np.random.default_rng(0)
    values = random.normal(size=(50_000, 4))
    labels = (values[:, 0] > 0.5).astype(int)
    labels[:10], values[:10, 1] = 2, values[:10, 1] + 2
    options = {"n_estimators": 80, "early_stopping": False, "l2_regularization": l2}
    outcome = trained(sample(values, labels, 3), None, "gradient_boosting", **options)
    assert max(outcome.curves.train[20:]) < 0.003


def test_early_stopping_keeps_the_best_round_and_never_sees_the_test_rows():
    training, test = halves(numeric(1200, 2))
    options = {"n_estimators": 500, "learning_rate": 0.3, "early_stopping": True}
    stopped = trained(training, test, "gradient_boosting", **options)
    best = stopped.n_members
    assert stopped.stop_reason == f"early stopping: round {best} of {best + 30} was the best"
    assert len(stopped.curves.test) == best < 100
    cut_short = fit(training, "gradient_boosting", **options | {"n_estimators": best})
    np.testing.assert_array_equal(
        predict(stopped.fitted.model, test.table), predict(cut_short, test.table)
    )


@pytest.mark.parametrize(
    "options", [{"subsample": 0.3}, {"max_features": 1}, {"random_cuts": 1.0}], ids=str
)
def test_each_kind_of_randomness_changes_the_model_and_keeps_it_good(options):
    training, test = halves(mixed(3000, 0))
    plain, random = (
        fit(training, "gradient_boosting", n_estimators=100, **o) for o in ({}, options)
    )
    assert 0 < abs(error(random, test) / error(plain, test) - 1) < 0.15


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_the_targets_units_do_not_matter(scale, offset):
    plain = numeric(500, 0)
    moved = sample(plain.table.values, plain.target * scale + offset, 0)
    errors = [error(fit(s, "gradient_boosting", n_estimators=20), s) for s in (plain, moved)]
    assert errors[1] == pytest.approx(errors[0] * scale, rel=0.02)


def test_the_precision_that_fifty_million_rows_get_is_enough(monkeypatch):
    """With 2⁷ times fewer rows and 7 bits off each field, a row is rounded just as coarsely."""
    n_rows, real = 50_000_000 >> 7, packing_for(50_000_000)
    coarse = Packing(real.hessian_shift + 14, real.gradient_shift + 7, real.count_shift)
    assert 2 ** (coarse.gradient_shift - coarse.hessian_shift) < n_rows / 20
    training, test = numeric(n_rows, 2, n_features=3), numeric(20_000, 2, seed=1, n_features=3)

    def brier():
        model = fit(training, "gradient_boosting", n_estimators=40, early_stopping=False)
        return np.mean((predict(model, test.table)[:, 1] - test.target) ** 2)

    exact = brier()
    monkeypatch.setattr("core.trees.gbdt.booster.packing_for", lambda _: coarse)
    assert 0 < abs(brier() / exact - 1) < 0.02


def test_categories_that_matter_only_together_are_found():
    random = np.random.default_rng(0)
    levels, signs = random.integers(0, 20, (20_000, 2)), random.choice([-1, 1], 20)
    target = signs[levels[:, 0]] * signs[levels[:, 1]] + random.normal(size=20_000)
    values = np.column_stack([levels, random.normal(size=(20_000, 6))])
    training, test = halves(sample(values, target, 0, [20, 20, 0, 0, 0, 0, 0, 0]))
    # The noise alone is 1, and a model that misses the interaction scores √2.
    assert error(fit(training, "gradient_boosting", n_estimators=100), test) < 1.15


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("options", [{}, {"n_estimators": 100}], ids=str)
def test_an_outer_quantile_holds_on_new_rows_of_a_small_table(options, seed):
    random = np.random.default_rng(seed)
    a = random.random(5500)
    whole = sample(a, 10 * a + random.normal(size=5500), 0)
    training, test = whole.take(np.arange(500)), whole.take(np.arange(500, 5500))
    outcome = trained(
        training, test, "gradient_boosting", loss="quantile", quantile=0.99, **options
    )
    assert np.mean(test.target < predict(outcome.fitted.model, test.table)[:, 0]) >= 0.96
    # The true quantile scores 0.027, and the best constant 0.07.
    assert outcome.metrics.test.pinball < 0.045


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_the_defaults_do_not_overfit_a_small_noisy_table(n_classes):
    random = np.random.default_rng(0)
    x = random.normal(size=12_000)
    whole = sample(x, labelled(x + random.normal(size=12_000), n_classes), n_classes)
    training, test = whole.take(np.arange(2000)), whole.take(np.arange(2000, 12_000))
    truth = test.task.ideal_outputs(test.target)
    boosted, linear = (
        np.mean((predict(fit(training, method), test.table) - truth) ** 2)
        for method in ("gradient_boosting", "logistic" if n_classes else "linear")
    )
    assert boosted < 1.02 * linear


def test_pilots_let_a_clean_table_have_every_round():
    values = np.random.default_rng(0).random((600, 3))
    model = fit(sample(values, np.sin(5 * values).prod(axis=1), 0), "gradient_boosting")
    assert (model.n_members, model.stop_reason) == (1000, "reached n_estimators (1000)")


@pytest.mark.parametrize("options", [{}, {"early_stopping": True}], ids=str)
def test_the_latest_rows_are_learnt_though_they_chose_the_rounds(options):
    days = np.arange(1000.0)
    trend = sample(days, days + np.random.default_rng(0).normal(size=1000), 0)
    model = fit(replace(trend, times=days), "gradient_boosting", **options)
    assert predict(model, trend.table)[-1, 0] > 980


def test_patience_alone_turns_early_stopping_on():
    model = fit(numeric(600, 2), "gradient_boosting", n_iter_no_change=4)
    best = model.n_members
    assert model.stop_reason == f"early stopping: round {best} of {best + 4} was the best"


def test_a_node_below_min_samples_split_is_a_leaf():
    training = numeric(1000, 0)
    model = fit(training, "gradient_boosting", n_estimators=1, min_samples_split=1000)
    assert len(np.unique(predict(model, training.table))) == 2


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "quantile", "poisson"])
@pytest.mark.parametrize("kept_together", ["nothing", "one group", "one instant", "times"])
def test_pilots_cope_with_too_few_rows_for_folds(kept_together, loss, n_rows):
    rows = np.arange(n_rows)
    training = sample(rows, rows == 1, 3 if loss == "log_loss" else 0)
    fields = {
        "one group": {"groups": 0 * rows},
        "one instant": {"times": 0.0 * rows},
        "times": {"times": 1.0 * rows},
    }
    model = fit(replace(training, **fields.get(kept_together, {})), "gradient_boosting", loss=loss)
    assert (np.abs(predict(model, training.table)) < 2).all()


def test_pilots_stop_once_a_table_is_all_but_learnt():
    x = np.random.default_rng(0).integers(0, 20, (3000, 2))
    training = sample(x, x[:, 0] // 7, 3)
    model = fit(training, "gradient_boosting")
    assert model.n_members < 500
    assert predict(model, training.table).max(axis=1).min() > 0.99
