"""The losses for counts, amounts and quantiles, against scikit-learn and their own derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from core.data.columns import Column
from core.data.table import Table
from core.errors import Unsuitable
from core.objectives.pinball import Pinball
from core.objectives.tweedie import Tweedie
from tests.core import slow_trees
from tests.core.samples import fit, halves, learner, predict, sample, trained

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
EXACT = {
    "learning_rate": 0.3,
    "max_leaf_nodes": 6,
    "min_samples_leaf": 30,
    "l2_regularization": 0.0,
}


def amounts(loss, n_rows=1000, exposed=False):
    """A sample, and each row's true mean."""
    random = np.random.default_rng(0)
    values, exposure = random.integers(0, 12, (n_rows, 3)) / 12, random.uniform(0.1, 3, n_rows)
    mean = np.exp(values[:, 0] - values[:, 1] ** 2) * (exposure if exposed else 1)
    target = {
        "poisson": random.poisson(mean),
        "tweedie": random.gamma(3 * random.poisson(mean), 1 / 3),
        "gamma": random.gamma(8, mean / 8),
    }[loss]
    plain = sample(values, target, 0, weights=random.uniform(0.5, 2, n_rows)).normalised()
    if not exposed:
        return plain, mean
    columns = (*plain.table.columns, Column("years", "exposure"))
    table = Table(np.column_stack([values, exposure]), np.zeros(4, np.int64), columns)
    return replace(plain, table=table), mean


@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_early_rounds_are_scikit_learns(loss):
    training, _ = amounts(loss)
    values = training.table.values
    oracle = HistGradientBoostingRegressor(loss=loss, max_iter=4, **EXACT)
    expected = oracle.fit(values, training.target, training.weights).predict(values)
    model = fit(training, "gradient_boosting", loss=loss, n_estimators=4, **EXACT)
    np.testing.assert_allclose(predict(model, training.table)[:, 0], expected, rtol=1e-4)


@pytest.mark.parametrize(("loss", "power"), POWERS.items())
def test_an_exposure_is_an_offset_on_the_log_scale(loss, power):
    training, _ = amounts(loss, exposed=True)
    target, weights, exposure = training.target, training.weights, training.table.exposure
    features = Table(training.table.values[:, :3], np.zeros(3, np.int64))
    rate = (weights * target * exposure ** (1 - power)).sum() / (
        weights * exposure ** (2 - power)
    ).sum()
    mean = rate * exposure
    for _ in range(2):
        gradients = weights * (target - mean) * mean ** (1 - power)
        hessians = weights * ((power - 1) * target + (2 - power) * mean) * mean ** (1 - power)

        def purity(rows, gradients=gradients, hessians=hessians):
            return gradients[rows].sum() ** 2 / hessians[rows].sum()

        for rows in slow_trees.grow(features, purity, 6, 30):
            mean[rows] *= np.exp(0.3 * gradients[rows].sum() / hessians[rows].sum())

    options = EXACT | {"n_estimators": 2, "loss": loss}
    model = fit(training, "gradient_boosting", **options)
    np.testing.assert_allclose(predict(model, training.table)[:, 0], mean, rtol=1e-4)


@pytest.mark.parametrize("power", [1, 1.2, 1.9, 2])
def test_the_deviance_is_scikit_learns(power):
    training, mean = amounts("gamma" if power == 2 else "tweedie")
    expected = mean_tweedie_deviance(training.target, mean, power=power)
    assert Tweedie(power).row_losses(training.target, mean).mean() == pytest.approx(expected)


def test_the_pinball_loss_is_scikit_learns():
    training, mean = amounts("gamma")
    expected = mean_pinball_loss(training.target, mean, alpha=0.8)
    assert Pinball(0.8).row_losses(training.target, mean).mean() == pytest.approx(expected)


COUNTER = {"method": "gradient_boosting", "n_estimators": 20}


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("gradient_boosting", {}),
        ("gradient_boosting", {"loss": "tweedie", "power": 1.2}),
        ("auto", {}),
        ("stacking", {"estimators": [COUNTER, COUNTER | {"max_depth": 1}]}),
        ("bagging", {"estimator": COUNTER, "n_estimators": 3}),
    ],
    ids=str,
)
def test_an_exposure_multiplies_the_prediction_and_the_deviance_judges_it(method, options):
    whole, mean = amounts("poisson", 4000, exposed=True)
    training, test = halves(whole)
    outcome = trained(training, test, method, **options)
    predicted = predict(outcome.fitted.model, test.table)[:, 0]
    doubled = test.table.with_values(test.table.values * [1, 1, 1, 2])
    np.testing.assert_allclose(predict(outcome.fitted.model, doubled)[:, 0], 2 * predicted)

    def deviance(means):
        power = options.get("power", 1)
        return mean_tweedie_deviance(test.target, means, sample_weight=test.weights, power=power)

    assert outcome.metrics.test.deviance == pytest.approx(deviance(predicted))
    assert deviance(predicted) < 1.05 * deviance(mean[1::2])
    if outcome.curves:
        assert outcome.curves.test[-1] == pytest.approx(outcome.metrics.test.error, rel=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_an_amounts_units_do_not_matter(scale):
    training, _ = amounts("tweedie")
    plain, scaled = (
        predict(fit(each, "gradient_boosting", loss="tweedie", n_estimators=5), training.table)
        for each in (training, replace(training, target=training.target * scale))
    )
    np.testing.assert_allclose(scaled, plain * scale, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "lowest", "cause"),
    [
        ({"loss": "poisson"}, -1, "goes down to -1"),
        ({"loss": "gamma"}, 0, "above 0"),
        ({"loss": "poisson", "power": 1.5}, 1, "only with loss 'tweedie'"),
    ],
)
def test_what_a_loss_cannot_fit_is_refused(options, lowest, cause):
    with pytest.raises(Unsuitable, match=cause):
        fit(sample(range(9), np.arange(9) + lowest, 0), "gradient_boosting", **options)


def test_an_exposure_needs_a_log_link():
    training, _ = amounts("poisson", exposed=True)
    with pytest.raises(Unsuitable, match="exposure needs the loss"):
        learner("gradient_boosting", loss="squared_error").resolve(training.shape)
