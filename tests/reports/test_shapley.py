"""Contributions against Shapley's definition, which sums over every set of features."""

from dataclasses import replace
from functools import cache
from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy.special import softmax

from core.data.columns import Column
from core.features.fitting import fit_model
from core.inspection.explainers import explainer_for
from core.inspection.sampled_shap import SampledShap
from core.inspection.tree_shap.covers import leaf_covers
from core.inspection.tree_shap.values import TreeShap
from core.runtime.context import Context
from core.trees.nodes import read_splits
from tests.core.samples import fit, learner, mixed, numeric, predict, sample

ONE = Context()


def shapley(worth, n_features):
    """(features, outputs), from the worth of each set of known features."""
    worth, values = cache(worth), []
    for feature in range(n_features):
        others = set(range(n_features)) - {feature}
        sets = (frozenset(s) for size in range(n_features) for s in combinations(others, size))
        gains = ((worth(s | {feature}) - worth(s)) / comb(n_features - 1, len(s)) for s in sets)
        values.append(sum(gains) / n_features)
    return np.array(values)


def expected_output(forest, training, row):
    """The trees' sum given some of a row's features, following the training rows elsewhere."""
    leaves = forest.leaves(training.table, ONE)

    @cache
    def split(position):
        found = read_splits(forest.nodes, np.array([position]))
        return int(found.features[0]), int(found.lefts[0]), int(found.rights[0])

    @cache
    def leaves_under(position):
        _, left, right = split(position)
        return [position] if left == position else leaves_under(left) + leaves_under(right)

    @cache
    def rows_at(tree, position):
        return np.flatnonzero(np.isin(leaves[tree], leaves_under(position)))

    @cache
    def side_taken(tree, position):
        feature, left, right = split(position)
        probe = training.table.take(rows_at(tree, position)[:1])
        probe.values[0, feature] = row[feature]
        return left if forest.leaves(probe, ONE)[tree, 0] in leaves_under(left) else right

    def below(tree, position, known):
        feature, left, right = split(position)
        if left == position:
            return forest.values[forest.nodes[position]]
        if feature in known:
            return below(tree, side_taken(tree, position), known)
        covers = [training.weights[rows_at(tree, child)].sum() for child in (left, right)]
        return np.average([below(tree, child, known) for child in (left, right)], 0, covers)

    def worth(known):
        total = np.zeros(training.n_outputs)
        for tree, first in enumerate(forest.first_outputs):
            output = below(tree, int(forest.roots[tree]), known)
            total[first : first + len(output)] += output
        return total

    return worth


@pytest.mark.parametrize("seed", range(12))
def test_tree_values_are_shapley_values(seed):
    random = np.random.default_rng(seed)
    n_classes = [0, 2, 3][seed % 3]
    method = ["random_forest", "extra_trees", "gradient_boosting", "bagging"][seed % 4]
    training = mixed(int(random.integers(20, 90)), n_classes, seed)
    forest = fit(training, method, n_estimators=2).members
    halves = map(training.table.take, [slice(9), slice(9, None)])
    covers = leaf_covers(forest, halves, training.weights, ONE)
    trees = TreeShap.of(forest, np.ones(len(forest)), training.n_outputs, covers)
    rows = mixed(20, n_classes, seed + 100).table.take(slice(3))
    rows.values[0, 3:], rows.values[1, seed % 5] = -1, np.nan
    for row, found in zip(rows.values, trees.values(rows, ONE).T, strict=True):
        worth = expected_output(forest, training, row)
        np.testing.assert_allclose(found, shapley(worth, 5), atol=1e-12)
        np.testing.assert_allclose(trees.mean, worth(frozenset()), atol=1e-12)


def test_sampled_values_are_exact_for_pairs_and_near_for_the_rest():
    class Formula:
        def __init__(self, third):
            self.third = third

        def predict(self, table, context):
            a, b, c, _ = table.values.T
            return (a + a * b + np.sin(c) + self.third * a * b * c)[:, None]

    training = numeric(500, 0, n_features=4)
    rows = training.table.take(slice(5))
    for third, tolerance in ((0, 1e-12), (1, 0.01)):
        model = Formula(third)
        walks = SampledShap.of(model, training, 0, ONE)
        for row, found in zip(rows.values, walks.values(rows, ONE), strict=True):

            def worth(known, row=row, model=model, background=walks.background):
                values = np.where(np.isin(range(4), list(known)), row, background.values)
                return predict(model, background.with_values(values)).mean(axis=0)

            np.testing.assert_allclose(found, shapley(worth, 4), atol=tolerance)
        assert walks.mean == pytest.approx(predict(model, training.table).mean(), abs=0.03)


FEW = {"n_estimators": 5}


@pytest.mark.parametrize(
    ("method", "options", "n_classes", "scale", "is_exact"),
    [
        ("tree", {}, 70, "probability", True),
        ("tree", {"min_samples_leaf": 999}, 0, "value", True),
        ("random_forest", {"n_estimators": 150}, 0, "value", True),
        ("random_forest", FEW | {"balance": True}, 3, "probability", True),
        ("bagging", FEW | {"voting": "hard"}, 2, "probability", True),
        ("gradient_boosting", FEW, 2, "log_odds", True),
        ("gradient_boosting", FEW, 3, "log_odds", True),
        ("adaboost", FEW, 3, "log_odds", True),
        ("adaboost", FEW, 0, "value", False),
        ("logistic", {}, 3, "probability", False),
        ("svm", {}, 0, "value", False),
        ("stacking", {"estimators": [{"method": "tree"}, {"method": "linear"}]}, 0, "value", False),
    ],
)
def test_contributions_add_up_whatever_the_batch_and_threads(
    method, options, n_classes, scale, is_exact
):
    training = mixed(400, n_classes)
    if options.get("balance"):
        training = training.only((training.target > 0) | (np.arange(400) % 5 == 0))
    model = fit(training, method, **options)
    explainer = explainer_for(model, training, 0, ONE)
    rows = mixed(140, n_classes, seed=1).table.take(slice(140 if is_exact else 6))
    found = explainer.contributions(rows, ONE)
    assert (explainer.scale, explainer.is_exact) == (scale, is_exact)
    total = explainer.base + found.sum(axis=1)
    total = softmax(total, axis=1) if scale == "log_odds" else total
    np.testing.assert_allclose(total, predict(model, rows), atol=1e-10)
    assert np.array_equal(explainer.contributions(rows.take(slice(3, 4)), Context(2)), found[3:4])


def test_an_exposure_contributes_its_logarithm():
    random = np.random.default_rng(0)
    years, risk = random.uniform(0.1, 3, 300), random.normal(size=300)
    training = sample(np.column_stack([years, risk]), random.poisson(years * np.exp(risk)), 0)
    table = replace(training.table, columns=(Column("years", "exposure"), Column("risk")))
    training = replace(training, table=table)
    model = fit(training, "gradient_boosting", loss="poisson", **FEW)
    explainer = explainer_for(model, training, 0, ONE)
    found = explainer.contributions(table, ONE)
    assert explainer.scale == "log"
    np.testing.assert_allclose(found[:, 0, 0], np.log(years) - np.log(years).mean())
    np.testing.assert_allclose(np.exp(explainer.base + found.sum(axis=1)), predict(model, table))


def test_a_dates_derived_features_count_for_the_date():
    days, noise = np.arange(700), np.random.default_rng(0).normal(size=700)
    is_weekend = (days + 3) % 7 >= 5
    training = sample(np.column_stack([noise, days * 86_400_000]), 50 * is_weekend, 0)
    table = replace(training.table, columns=(Column("noise"), Column("day", "date")))
    training = replace(training, table=table)
    model = fit_model(learner("tree").resolve(training.shape), training, 0, ONE)
    found = explainer_for(model, training, 0, ONE).contributions(table, ONE)
    np.testing.assert_allclose(found[:, 1, 0], training.target - training.target.mean())
    assert found.shape == (700, 2, 1)
