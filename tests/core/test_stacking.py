"""Stacking, and the holdouts and folds that it rests on."""

import numpy as np
import pytest
from scipy.optimize import minimize

from core.data.splitters import folds, holdout
from core.ensembles.blending import Blend
from core.runtime.context import Context
from tests.core.samples import error, fit, halves, numeric, predict, sample, trained


@pytest.mark.parametrize("final", [None, {"method": "logistic"}])
def test_a_tree_that_memorises_noise_does_not_spoil_the_stack(final):
    random = np.random.default_rng(0)
    values = random.normal(size=(4000, 4))
    training, test = halves(sample(values, (values[:, 0] > 0) ^ (random.random(4000) < 0.2), 2))
    members = [{"method": "tree"}, {"method": "logistic"}]
    outcome = trained(training, test, "stacking", estimators=members, final_estimator=final)
    tree, logistic = outcome.metrics.out_of_fold.members
    assert tree.error > 0.3 > logistic.error
    assert outcome.metrics.test.error < error(fit(training, "logistic"), test) + 0.02


def test_out_of_fold_predictions_respect_groups():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 4)
    twins = sample(
        random.normal(size=(300, 3))[groups], random.integers(0, 2, 300)[groups], 2, groups=groups
    )
    held_out = trained(twins, None, "stacking", estimators=[{"method": "tree"}]).metrics.out_of_fold
    assert held_out.error == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_the_default_final_learner_is_the_best_weighted_average(seed):
    random = np.random.default_rng(seed)
    truth, weights = random.normal(size=200), random.uniform(0.5, 2, 200)
    said = truth[:, None] + random.normal(size=(200, 4)) @ random.normal(size=(4, 4))
    ours = Blend().fit(sample(said, truth, 0, weights=weights), 0, Context()).weights
    expected = minimize(
        lambda w: np.average((said @ w - truth) ** 2, weights=weights),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(ours, expected, atol=1e-3)


def test_members_are_refitted_to_all_the_training_rows():
    training = numeric(300, 0)
    stack = fit(training, "stacking", estimators=[{"method": "linear"}])
    np.testing.assert_allclose(
        predict(stack, training.table), predict(fit(training, "linear"), training.table)
    )


@pytest.mark.parametrize("seed", range(10))
def test_holdouts_and_folds_are_stratified_and_leave_every_class_in(seed):
    random = np.random.default_rng(seed)
    sizes = np.append(random.integers(2, 200, 5), 1)
    labels = random.permutation(np.repeat(np.arange(6), sizes))
    rows = sample(labels, labels, 6)
    held_out = np.bincount(labels, holdout(rows, 0.2, seed))
    assert (np.abs(held_out - 0.2 * sizes) <= 1).all()
    assert (held_out < sizes).all()
    per_fold = np.bincount(labels * 5 + folds(rows, 5, seed), minlength=30).reshape(6, 5)
    assert np.ptp(per_fold, axis=1).max() <= 1


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole(seed):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 150, 1500)
    rows = sample(groups, random.integers(0, 3, 150)[groups], 3, groups=groups)
    held_out = holdout(rows, 0.25, seed)
    assert held_out.mean() == pytest.approx(0.25, abs=0.03)
    for parts in (held_out, folds(rows, 4, seed)):
        assert len(set(zip(groups, parts, strict=True))) == len(set(groups))
