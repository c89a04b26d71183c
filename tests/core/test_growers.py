"""Both growers, against the slow splitter, on numbers, categories, gaps and uneven weights."""

import numpy as np
import pytest
from scipy.special import expit, logit, xlogy

from tests.core import slow_trees
from tests.core.samples import fit, labelled, predict, sample

N_LEAVES = 5


def awkward(seed, n_classes, with_category=True):
    random = np.random.default_rng(seed)
    values = random.integers(0, (12, 12, 12, 3), (500, 4)).astype(float)
    signal = np.sin(values[:, :3] @ random.random(3) / 3) + 0.3 * (values[:, 3] == 1)
    values[:, 1:3][random.random((500, 2)) < 0.1] = np.nan
    target = labelled(signal + random.normal(0, 0.3, 500), n_classes)
    n_levels = [0, 0, 0, 3 * with_category]
    return sample(values, target, n_classes, n_levels, random.uniform(0.5, 2, 500))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("min_rows", [1, 40])
@pytest.mark.parametrize(
    ("n_classes", "criterion"),
    [(0, "squared_error"), (2, "gini"), (2, "entropy"), (3, "gini"), (3, "entropy")],
)
def test_a_tree_is_the_slow_one(n_classes, criterion, min_rows, seed):
    # With more than two classes, no one order of the levels need hold the best set.
    training = awkward(seed, n_classes, with_category=n_classes <= 2)
    truth, weights = training.task.ideal_outputs(training.target), training.weights

    def value(rows):
        return weights[rows] @ truth[rows] / weights[rows].sum()

    def purity(rows):
        mean = value(rows)
        return (
            weights[rows].sum() * (xlogy(mean, mean) if criterion == "entropy" else mean**2).sum()
        )

    options = {"criterion": criterion, "min_samples_leaf": min_rows, "max_leaf_nodes": N_LEAVES}
    ours = predict(fit(training, "tree", **options), training.table)
    for rows in slow_trees.grow(training.table, purity, N_LEAVES, min_rows):
        np.testing.assert_allclose(ours[rows] - value(rows), 0, atol=1e-7)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("min_rows", "l2"), [(1, 0.0), (40, 5.0)])
@pytest.mark.parametrize("n_classes", [0, 2])
def test_two_boosted_rounds_are_the_slow_ones(n_classes, min_rows, l2, seed):
    training = awkward(seed, n_classes).normalised()
    target, weights = training.target, training.weights
    mean = np.average(target, weights=weights)
    scores = np.full(len(target), logit(mean) if n_classes else mean)
    for _ in range(2):
        predicted = expit(scores) if n_classes else scores
        gradients = weights * (target - predicted)
        hessians = weights * (predicted * (1 - predicted) if n_classes else 1)

        def purity(rows, gradients=gradients, hessians=hessians):
            return gradients[rows].sum() ** 2 / (hessians[rows].sum() + l2)

        for rows in slow_trees.grow(training.table, purity, N_LEAVES, min_rows):
            scores[rows] += 0.5 * gradients[rows].sum() / (hessians[rows].sum() + l2)

    options = {"min_samples_leaf": min_rows, "max_leaf_nodes": N_LEAVES, "l2_regularization": l2}
    model = fit(training, "gradient_boosting", n_estimators=2, learning_rate=0.5, **options)
    ours = predict(model, training.table)[:, -1]
    np.testing.assert_allclose(ours, expit(scores) if n_classes else scores, atol=1e-5)
