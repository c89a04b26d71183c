"""Monotone constraints: on a grid, and against scikit-learn's trees and a slow boosted tree."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from core.errors import Unsuitable
from tests.core import slow_trees
from tests.core.samples import error, fit, halves, labelled, mixed, predict, sample

CONSTRAINTS = {"x0": 1, "x1": -1}


def wavy(n_rows, n_classes, seed=0):
    """A trend in the two constrained columns, with waves and noise that go against it."""
    random = np.random.default_rng(seed)
    x = random.integers(0, 25, (n_rows, 3)) / 25
    signal = 2 * x[:, 0] - 2 * x[:, 1] + 0.4 * np.sin(12 * x).sum(axis=1)
    target = labelled(signal + random.normal(0, 0.4, n_rows), n_classes)
    return sample(x, target, n_classes, weights=random.uniform(0.5, 2, n_rows)).normalised()


@pytest.mark.parametrize(
    ("method", "n_classes", "options"),
    [
        *(
            (method, n_classes, {} if method == "tree" else {"n_estimators": 30})
            for method in ("tree", "random_forest", "extra_trees", "gradient_boosting")
            for n_classes in (0, 2)
        ),
        ("tree", 2, {"criterion": "entropy", "max_leaf_nodes": 50}),
        ("gradient_boosting", 0, {}),
        ("gradient_boosting", 0, {"loss": "quantile", "quantile": 0.8}),
        ("gradient_boosting", 0, {"loss": "absolute_error", "n_estimators": 50}),
        ("gradient_boosting", 0, {"loss": "gamma", "n_estimators": 50}),
    ],
    ids=str,
)
def test_predictions_keep_their_direction_on_a_grid(method, n_classes, options):
    """The table has gaps and categories. Only the first column has a trend."""
    whole = mixed(1600, n_classes)
    training, test = halves(whole if n_classes else replace(whole, target=whole.target + 10))
    free, held = (fit(training, method, monotonic_cst=c, **options) for c in (None, CONSTRAINTS))

    def worst_step(model):
        steps = []
        for column, direction in enumerate(CONSTRAINTS.values()):
            grid = np.repeat(test.table.values[:100], 40, axis=0)
            grid[:, column] = np.tile(np.linspace(-3, 3, 40), 100)
            along = predict(model, test.table.with_values(grid))[:, -1].reshape(100, 40)
            steps.append((direction * np.diff(along)).min())
        return min(steps)

    assert worst_step(free) < -1e-4
    assert worst_step(held) > -1e-12
    assert error(held, test) < 1.5 * error(free, test)


@pytest.mark.parametrize("limits", [{"max_depth": 5}, {"max_leaf_nodes": 15}], ids=str)
@pytest.mark.parametrize("n_classes", [0, 2])
def test_a_tree_is_scikit_learns(n_classes, limits):
    training, limits = wavy(3000, n_classes), limits | {"min_samples_leaf": 40}
    values = training.table.values
    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    oracle = kind(monotonic_cst=[1, -1, 0], **limits).fit(values, training.target, training.weights)
    expected = oracle.predict_proba(values)[:, 1] if n_classes else oracle.predict(values)
    ours = predict(fit(training, "tree", monotonic_cst=CONSTRAINTS, **limits), training.table)
    np.testing.assert_allclose(ours[:, -1], expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_boosted_tree_is_the_slow_one(seed):
    training = wavy(600, 0, seed)
    target, weights = training.target, training.weights

    def value(rows, bounds):
        return np.clip(np.average(target[rows], weights=weights[rows]), *bounds)

    def squares(rows, bounds):
        return weights[rows] @ (target[rows] - value(rows, bounds)) ** 2

    def splits(rows, bounds):
        for column, direction in zip(training.table.values[rows].T, [1, -1, 0], strict=True):
            for goes_left in slow_trees.candidate_lefts(column, False):
                low, high = (rows[goes_left], rows[~goes_left])[:: direction or 1]
                if min(len(low), len(high)) < 10:
                    continue
                gain = squares(rows, bounds) - squares(low, bounds) - squares(high, bounds)
                middle = (value(low, bounds) + value(high, bounds)) / 2
                if not direction:
                    yield gain, (low, bounds), (high, bounds)
                elif value(low, bounds) < value(high, bounds):
                    yield gain, (low, (bounds[0], middle)), (high, (middle, bounds[1]))

    leaves = [(np.arange(600), (-np.inf, np.inf))]
    while len(leaves) < 10:
        found = ((i, *split) for i, leaf in enumerate(leaves) for split in splits(*leaf))
        index, _, *children = max(found, key=lambda split: split[1])
        leaves[index : index + 1] = children

    one_tree = {"n_estimators": 1, "learning_rate": 1.0, "l2_regularization": 0.0}
    limits = {"max_leaf_nodes": 10, "min_samples_leaf": 10, "monotonic_cst": CONSTRAINTS}
    ours = predict(fit(training, "gradient_boosting", **one_tree, **limits), training.table)
    for rows, bounds in leaves:
        np.testing.assert_allclose(ours[rows], value(rows, bounds), atol=1e-4)


@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting"])
@pytest.mark.parametrize(
    ("n_classes", "name", "cause"),
    [(0, "x00", "Did you mean 'x0'"), (0, "x3", "a category column"), (3, "x0", "two classes")],
)
def test_a_constraint_that_cannot_hold_is_refused(method, n_classes, name, cause):
    with pytest.raises(Unsuitable, match=cause):
        fit(mixed(50, n_classes), method, monotonic_cst={name: 1})
