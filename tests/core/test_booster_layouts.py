"""Each way in which a booster lays out or shares its work gives the trees that it should."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from core.data.columns import Column
from core.data.table import Table
from core.model.stored import to_bytes
from core.runtime.context import Context
from core.trees.gbdt.layout import bundled
from tests.core.samples import fit, mixed, predict, sample, trained

PLAIN = {"learning_rate": 0.5, "l2_regularization": 1.0, "early_stopping": False}


def coarse(n_rows, n_values, seed=0):
    """Columns with so many values each, and some gaps. All of them matter."""
    random = np.random.default_rng(seed)
    values = np.column_stack([random.integers(0, n, n_rows) for n in n_values]).astype(float)
    effects = [random.normal(size=n)[values[:, i].astype(int)] for i, n in enumerate(n_values)]
    values[random.random(values.shape) < 0.05] = np.nan
    return sample(values, sum(effects) + effects[0] * effects[1] + random.normal(size=n_rows), 0)


@pytest.mark.parametrize(
    ("n_values", "n_leaves"),
    [
        ([2, 2, 3, 2, 5, 2, 40, 9, 2, 2, 12, 80], 31),
        ([200] * 9, 12),
        ([150] * 35, 12),
        ([255, 100, 30], 300),
    ],
    ids=["bundles", "two words", "three tiles", "slots of two bytes"],
)
def test_the_trees_are_scikit_learns(n_values, n_leaves):
    training, options = coarse(9000, n_values), {"max_leaf_nodes": n_leaves, "min_samples_leaf": 9}
    values = training.table.values
    oracle = HistGradientBoostingRegressor(max_iter=2, **PLAIN | options).fit(
        values, training.target
    )
    model = fit(training, "gradient_boosting", n_estimators=2, **PLAIN | options)
    agrees = np.isclose(predict(model, training.table)[:, 0], oracle.predict(values), atol=1e-3)
    assert agrees.all()


def test_features_share_a_byte_only_on_a_table_long_enough():
    numbers, n_bins = np.arange(6), np.array([3, 256, 80, 3, 600, 4])
    assert bundled(numbers, n_bins, 10_000) == [[0, 2], [1], [3, 5], [4]]
    assert bundled(numbers, n_bins, 200) == [[0], [1], [2], [3], [5], [4]]


@pytest.mark.parametrize("missing_target", [0, 1])
@pytest.mark.parametrize("step", [3, 255, 256, 700, 998])
def test_a_number_of_two_bytes_is_cut_at_its_step(step, missing_target):
    x = np.append(np.arange(1000.0).repeat(3), [np.nan] * 50)
    training = sample(x, np.where(np.isnan(x), missing_target, x > step), 0)
    options = {"learning_rate": 0.5, "l2_regularization": 0.0, "min_samples_leaf": 1}
    model = fit(
        training, "gradient_boosting", n_estimators=12, max_leaf_nodes=2, max_bins=1000, **options
    )
    np.testing.assert_allclose(predict(model, training.table)[:, 0], training.target, atol=1e-3)


@pytest.mark.parametrize("n_levels", [5, 33, 128, 200, 254, 700])
@pytest.mark.parametrize("share", [0.2, 0.8])
def test_levels_are_cut_between_the_low_and_the_high(n_levels, share):
    random = np.random.default_rng(n_levels)
    is_high = random.permutation(n_levels) < share * n_levels
    levels = random.permutation(np.arange(n_levels).repeat(30))
    target = (is_high + random.uniform(0, 0.2, n_levels))[levels]
    training = sample(levels, target, 0, [n_levels])
    options = PLAIN | {"l2_regularization": 0.0, "n_estimators": 1, "max_leaf_nodes": 2}
    outcome = trained(training, None, "gradient_boosting", **options | {"learning_rate": 1.0})
    means = np.array([target[is_high[levels] == side].mean() for side in (False, True)])
    expected = means[1 * is_high[levels]]
    np.testing.assert_allclose(predict(outcome.fitted.model, training.table)[:, 0], expected, 1e-4)
    # The curve shows where the booster itself sent the rows.
    assert outcome.curves.train == [pytest.approx(np.std(target - expected), 1e-4)]


@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (0, {}),
        (0, {"loss": "quantile", "subsample": 0.6}),
        (2, {"max_bins": 400}),
        (3, {}),
        (4, {}),
    ],
    ids=str,
)
def test_threads_change_nothing_on_a_table_long_enough_to_share_its_rows(n_classes, options):
    training, options = mixed(52_000, n_classes), PLAIN | options | {"n_estimators": 3}
    one, *others = (trained(training, None, "gradient_boosting", n, **options) for n in (1, 2, 3))
    for other in others:
        assert (to_bytes(other.fitted), other.curves) == (to_bytes(one.fitted), one.curves)


@pytest.mark.parametrize("kept", [1, 0.7, 0.3])
@pytest.mark.parametrize(
    ("n_classes", "options"),
    [
        (0, {}),
        (0, {"loss": "quantile", "pilot_folds": 2}),
        (0, {"loss": "tweedie"}),
        (2, {}),
        (5, {}),
    ],
    ids=str,
)
def test_the_training_curve_and_metrics_are_those_of_the_models_predictions(
    n_classes, options, kept
):
    random, training = np.random.default_rng(0), mixed(2500, n_classes)
    weights = random.uniform(0.5, 2, 2500) * (random.random(2500) < kept)
    training = replace(training, target=np.abs(training.target), weights=weights)
    if options.get("loss") == "tweedie":
        table, exposure = training.table, random.uniform(0.5, 2, 2500)
        values, n_levels = np.column_stack([table.values, exposure]), np.append(table.n_levels, 0)
        columns = *table.columns, Column("years", "exposure")
        training = replace(training, table=Table(values, n_levels, columns))
    outcome = trained(training, None, "gradient_boosting", n_estimators=70, **options)
    outputs = outcome.fitted.model.predict(training.table, Context())
    if n_classes:
        expected = np.average(outputs.argmax(axis=1) != training.target, weights=weights)
    else:
        expected = np.average((outputs[:, 0] - training.target) ** 2, weights=weights) ** 0.5
    assert len(outcome.curves.train) == outcome.n_members
    assert outcome.curves.train[-1] == pytest.approx(expected, rel=1e-5)
    assert outcome.metrics.train.error == pytest.approx(expected, rel=1e-9)


def test_the_packing_recovers_from_a_tree_that_drew_no_row():
    training = sample(np.arange(6.0), [0, 0, 0, 9, 9, 9], 0)
    options = {"subsample": 0.25, "min_samples_leaf": 1, "l2_regularization": 0.0}
    model = fit(training, "gradient_boosting", n_estimators=3000, **options)
    np.testing.assert_allclose(predict(model, training.table)[:, 0], training.target, atol=1e-3)
