"""AdaBoost, against its own theory and scikit-learn."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier

from core.errors import Unsuitable
from core.runtime.context import Context
from tests.core.samples import error, fit, halves, numeric, predict, sample, trained

STUMP = {"method": "tree", "max_depth": 1}


@pytest.mark.parametrize("learning_rate", [1.0, 0.5])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_errors_and_alphas_are_scikit_learns(n_classes, learning_rate):
    training = numeric(800, n_classes)
    options = {"n_estimators": 25, "learning_rate": learning_rate}
    oracle = AdaBoostClassifier(**options).fit(training.table.values, training.target)
    outcome = trained(training, None, "adaboost", estimator=STUMP, **options)
    curves, kept = outcome.curves, slice(outcome.n_members)
    assert outcome.n_members > 20
    np.testing.assert_allclose(curves.weighted_error, oracle.estimator_errors_[kept], rtol=1e-6)
    np.testing.assert_allclose(curves.alpha, oracle.estimator_weights_[kept] / 2, rtol=1e-5)
    staged = list(oracle.staged_score(training.table.values, training.target))
    np.testing.assert_allclose(curves.train, 1 - np.array(staged[kept]), atol=1e-9)


def test_training_error_stays_below_its_bound_as_the_weights_spread():
    curves = trained(numeric(600, 2), None, "adaboost", estimator=STUMP).curves
    errors = np.array(curves.weighted_error)
    assert (curves.train <= np.cumprod(2 * np.sqrt(errors * (1 - errors)))).all()
    # After one round, the wrong rows hold exactly half of the weight.
    assert curves.weight_quantiles[0] == [1] * 5
    assert curves.weight_quantiles[1][-1] * errors[0] == pytest.approx(0.5)


def test_a_perfect_first_member_is_the_whole_model():
    training = sample(np.arange(100), np.arange(100) > 40, 2)
    outcome = trained(training, None, "adaboost")
    assert (outcome.n_members, outcome.metrics.train.error) == (1, 0)
    assert "no mistakes" in outcome.stop_reason
    assert 0.9 < predict(outcome.fitted.model, training.table).max() < 1


def test_a_first_member_at_chance_is_a_clear_failure():
    with pytest.raises(Unsuitable, match="no better than chance"):
        fit(sample(np.zeros(100), np.arange(100) % 2, 2), "adaboost")


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_wild_learning_rate_keeps_every_figure_finite(n_classes):
    training = numeric(200, n_classes)
    outcome = trained(training, None, "adaboost", learning_rate=5, n_estimators=1000)
    for figures in (outcome.curves.alpha, outcome.curves.train, outcome.curves.weight_quantiles):
        assert np.isfinite(figures).all()
    assert np.min(outcome.curves.weight_quantiles) > 0
    assert np.isfinite(predict(outcome.fitted.model, training.table)).all()


@pytest.mark.parametrize("n_classes", [2, 5])
def test_confidence_matches_accuracy(n_classes):
    training, test = halves(numeric(6000, n_classes))
    model = fit(training, "adaboost")
    confidence = predict(model, test.table).max(axis=1).mean()
    assert confidence == pytest.approx(1 - error(model, test), abs=0.06)


def test_regression_is_the_weighted_median_after_every_member():
    training, test = halves(numeric(600, 0))
    outcome = trained(training, test, "adaboost", n_estimators=15)
    model = outcome.fitted.model
    said = np.hstack(list(model.members.each(test.table, (0, len(test)), Context())))
    for n in range(1, model.n_members + 1):
        medians = np.quantile(
            said[:, :n], 0.5, axis=1, weights=model.weights[:n], method="inverted_cdf"
        )
        assert outcome.curves.test[n - 1] == pytest.approx(
            np.sqrt(np.mean((medians - test.target) ** 2))
        )
    np.testing.assert_array_equal(predict(model, test.table)[:, 0], medians)
    assert outcome.curves.test[-1] < 0.9 * outcome.curves.test[0]


def test_regression_reweighs_by_druckers_rule():
    training = numeric(300, 0)
    outcome = trained(training, None, "adaboost", n_estimators=2)
    first, second = outcome.fitted.model.members.each(training.table, (0, 300), Context())
    losses = [np.abs(member[:, 0] - training.target) for member in (first, second)]
    losses = [loss / loss.max() for loss in losses]
    beta = losses[0].mean() / (1 - losses[0].mean())
    expected = [losses[0].mean(), np.average(losses[1], weights=beta ** (1 - losses[0]))]
    assert outcome.curves.weighted_error == pytest.approx(expected)
    assert outcome.curves.alpha[0] == pytest.approx(np.log(1 / beta))


def test_the_best_round_is_served():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 4))
    training = sample(values, np.exp(values[:, 0] / 2 + random.normal(0, 0.8, 600)), 0)
    tree = {"method": "tree", "max_depth": 3}
    outcome = trained(training, None, "adaboost", estimator=tree, n_estimators=400)
    assert outcome.metrics.train.error == pytest.approx(min(outcome.curves.train))
    assert len(outcome.curves.alpha) == len(outcome.curves.train) == outcome.n_members
    assert "was the best" in outcome.stop_reason


def test_rounds_that_undo_a_classifier_are_dropped():
    training = numeric(400, 2)
    options = {"estimator": STUMP, "learning_rate": 3}
    outcomes = [trained(training, None, "adaboost", n_estimators=n, **options) for n in range(1, 9)]
    assert any("was the best" in outcome.stop_reason for outcome in outcomes)
    for outcome in outcomes:
        assert outcome.metrics.train.error == error(outcome.fitted.model, training)
        assert outcome.metrics.train.error < outcomes[0].metrics.train.error + 0.06
