"""What must hold for every method: determinism, storage, curves, awkward tables and cancelling."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from core.catalogue import METHODS, prepare
from core.errors import Cancelled, Unsuitable
from core.evaluation.fitted import Fitted
from core.evaluation.training import train
from core.model import stored
from core.objectives.task import supervised
from core.runtime.context import Context
from tests.core.samples import error, fit, halves, learner, mixed, predict, sample, trained

FEW = {"n_estimators": 6}
RECIPES = [
    ("tree", {}),
    ("random_forest", FEW),
    ("extra_trees", FEW | {"min_samples_leaf": 3}),
    ("gradient_boosting", FEW | {"subsample": 0.8, "max_features": 0.6, "early_stopping": True}),
    ("adaboost", FEW),
    (
        "adaboost",
        FEW | {"estimator": {"method": "random_forest", "n_estimators": 2, "max_depth": 3}},
    ),
    ("bagging", FEW | {"estimator": {"method": "gradient_boosting", **FEW}, "max_features": 0.8}),
    (
        "stacking",
        {"estimators": [{"method": "extra_trees", **FEW}, {"method": "adaboost", **FEW}], "cv": 2},
    ),
]
every_recipe = pytest.mark.parametrize(("method", "options"), RECIPES)
every_task = pytest.mark.parametrize("n_classes", [0, 2, 3])


@every_task
@every_recipe
def test_threads_and_waves_do_not_change_a_byte(method, options, n_classes, monkeypatch):
    def outcome(threads):
        training, test = halves(mixed(20_000, n_classes))
        result = trained(training, test, method, threads, **options)
        return stored.to_bytes(result.fitted), result.metrics, result.curves

    alone = outcome(1)
    monkeypatch.setattr("core.runtime.context.WAVE_SECONDS", 0)
    assert outcome(3) == alone


@every_task
@every_recipe
def test_the_stored_model_is_the_one_that_was_measured(method, options, n_classes):
    training, test = halves(mixed(600, n_classes))
    outcome = trained(training, test, method, **options)
    model = stored.from_bytes(stored.to_bytes(outcome.fitted), Fitted).model
    assert error(model, training) == pytest.approx(outcome.metrics.train.error)
    assert error(model, test) == pytest.approx(outcome.metrics.test.error)
    batch = predict(model, test.table)
    for row in range(5):
        np.testing.assert_array_equal(
            predict(model, test.table.take(np.array([row]))), batch[[row]]
        )
    if outcome.curves:
        assert len(outcome.curves.test) == outcome.n_members
        assert outcome.curves.test[-1] == pytest.approx(outcome.metrics.test.error)


@every_task
@pytest.mark.parametrize("method", ["random_forest", "adaboost", "gradient_boosting"])
def test_a_curves_point_is_the_error_of_that_many_members(method, n_classes):
    training, test = halves(mixed(600, n_classes))
    curves = trained(training, test, method, n_estimators=8).curves
    for n in (1, 4):
        assert curves.test[n - 1] == pytest.approx(
            error(fit(training.normalised(), method, n_estimators=n), test)
        )


@every_recipe
def test_rows_of_no_weight_teach_nothing(method, options):
    whole = mixed(600, 0)
    ignored = np.arange(600) % 3 == 0
    honest = whole.only(~ignored)
    spoilt = replace(mixed(600, 0).only(~ignored), target=np.where(ignored, 1e6, whole.target))
    first, second = (predict(fit(s, method, **options), whole.table) for s in (honest, spoilt))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    "method", sorted(set(METHODS) - {"isolation_forest", "linear", "search", "trend"})
)
def test_a_class_of_one_row_keeps_its_column(method):
    whole = mixed(120, 2)
    training = replace(whole, target=np.append(whole.target[:-1], 2), task=supervised(3))
    probabilities = predict(trained(training, None, method).fitted.model, training.table)
    assert probabilities.shape == (120, 3)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(25))
@every_recipe
def test_any_small_awkward_table_gives_finite_predictions_or_a_reason(method, options, seed):
    random = np.random.default_rng(seed)
    n_rows, n_classes = int(random.integers(2, 40)), int(random.choice([0, 2, 5]))
    columns = [
        random.choice([np.nan, 0, 1e308, -1e308, 5e-324], n_rows),
        np.full(n_rows, random.choice([np.nan, 7])),
        random.choice([np.nan, 0, 1, 199], n_rows),
        random.normal(size=n_rows),
    ]
    target = random.integers(0, n_classes or random.integers(1, 4), n_rows)
    weights = 10.0 ** random.integers(-9, 9, n_rows) if seed % 2 else None
    groups = random.integers(0, 4, n_rows) if seed % 3 == 0 else None
    training = sample(np.column_stack(columns), target, n_classes, [0, 0, 200, 0], weights, groups)
    try:
        outcome = trained(training, training, method, **options)
    except Unsuitable as refusal:
        assert "chance" in str(refusal) or "two groups" in str(refusal)
        return
    outputs = predict(outcome.fitted.model, training.table)
    assert np.isfinite(outputs).all()
    assert np.isfinite(outcome.metrics.test.error)
    if n_classes:
        np.testing.assert_allclose(outputs.sum(axis=1), 1)


@pytest.mark.parametrize("method", ["random_forest", "adaboost", "gradient_boosting", "stacking"])
def test_a_cancelled_run_stops_and_leaves_no_work_behind(method):
    progress = []

    def cancel_at_once(fraction):
        progress.append(fraction)
        threading.Thread(target=context.cancel).start()

    context = Context(2, cancel_at_once)
    endless = {"method": "gradient_boosting", "n_estimators": 10**6, "early_stopping": False}
    options = {
        "gradient_boosting": {"n_estimators": 10**6, "early_stopping": False},
        "stacking": {"estimators": [endless]},
    }.get(method, {"n_estimators": 10**6})
    if method == "stacking":
        threading.Timer(0.2, context.cancel).start()
    with pytest.raises(Cancelled):
        train(learner(method, **options), mixed(20_000, 2), None, 0, context)
    assert max(progress, default=0) < 0.5


@pytest.mark.parametrize(
    ("n_classes", "recipe", "reason"),
    [
        (0, {"method": "random_forest", "balance": True}, "needs classes"),
        (0, {"method": "bagging", "voting": "hard"}, "needs classes"),
        (0, {"method": "adaboost", "estimator": {"method": "logistic"}}, "logistic"),
        (2, {"method": "tree", "criterion": "squared_error"}, "does not apply"),
        (2, {"method": "gradient_boosting", "loss": "quantile"}, "does not apply"),
        (2, {"method": "extra_trees", "bootstrap": False, "balance": True}, "bootstrap"),
        (2, {"method": "random_forest", "max_features": 6}, "5 features"),
        (
            2,
            {"method": "bagging", "n_estimators": 200, "estimator": {"method": "adaboost"}},
            "20,000",
        ),
        (2, {"method": "bagging", "estimator": {"method": "stacking"}}, "nested 4 deep"),
    ],
)
def test_a_senseless_or_absurd_learner_is_refused_with_the_reason(n_classes, recipe, reason):
    with pytest.raises(Unsuitable, match=reason):
        prepare(learner(**recipe), mixed(50, n_classes).shape, max_members=10_000, max_depth=3)


@every_task
@pytest.mark.parametrize(
    "method", sorted(set(METHODS) - {"isolation_forest", "linear", "logistic", "trend"})
)
def test_a_resolved_learner_can_be_sent_again_unchanged(method, n_classes):
    shape = mixed(50, n_classes).shape
    resolved = learner(method).resolve(shape)
    assert learner(**resolved.model_dump()).resolve(shape) == resolved
