"""Importance, diversity, bias and variance, and coverage, against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from pydantic import TypeAdapter

from core.catalogue import METHODS, AnyLearner
from core.data.columns import Column
from core.data.sample import Sample
from core.data.table import Table
from core.errors import Cancelled, Unsuitable
from core.evaluation.training import train
from core.inspection import bias_variance
from core.inspection.bias_variance import decompose
from core.inspection.diversity import measure_diversity
from core.inspection.importance import measure_importance
from core.inspection.shuffled_trees import ShuffledTrees
from core.model.stored import to_bytes
from core.objectives.task import supervised
from core.runtime.context import Context

CONTEXT = Context()
FOREST = {"method": "random_forest", "n_estimators": 15}
STUMP = {"method": "tree", "max_depth": 1}


def learner(options):
    return TypeAdapter(AnyLearner).validate_python(options)


def generated(n_classes, n_rows=600, seed=0):
    """Feature 0 matters most and feature 1 less; 2 is noise and 3 is constant."""
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.normal(size=(n_rows, 3)), np.ones(n_rows)])
    target = 2 * values[:, 0] + values[:, 1] + rng.normal(0, 0.5, n_rows)
    if n_classes:
        target = np.digitize(target, [-1, 1]) * 1.0
    return Sample(
        Table(values, np.zeros(4, np.int64)),
        target,
        supervised(n_classes),
        rng.random(n_rows) + 0.5,
    )


def sine(n_rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n_rows)
    target = x + 2 * np.sin(1.5 * x) + rng.normal(0, 0.5, n_rows)
    return Sample(Table(x[:, None], np.zeros(1, np.int64)), target, supervised(0), np.ones(n_rows))


def trained(options, n_classes, n_rows=600):
    training, test = generated(n_classes, n_rows), generated(n_classes, n_rows, seed=1)
    return train(learner(options), training, test, 0, CONTEXT), training, test


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize(
    ("options", "rows"),
    [
        (FOREST, "oob"),
        ({"method": "bagging", "estimator": {"method": "svm"}, "n_estimators": 3}, "oob"),
        ({"method": "extra_trees", "n_estimators": 15}, "test"),
        ({"method": "adaboost", "n_estimators": 10}, "test"),
        ({"method": "gradient_boosting", "n_estimators": 30}, "test"),
        ({"method": "stacking", "estimators": [FOREST, STUMP]}, "test"),
    ],
)
def test_importance_ranks_the_features_by_their_true_effect(options, rows, n_classes):
    outcome, training, test = trained(options, n_classes)
    found = measure_importance(outcome.fitted.model, training, test, 0, CONTEXT)
    metrics, rises = getattr(outcome.metrics, rows), found.rises.mean(axis=1)
    assert (found.measured_on, found.n_rows) == (rows, metrics.n_rows)
    assert found.error == pytest.approx(metrics.error)
    assert rises[0] > rises[1] > 3 * abs(rises[2])
    assert rises[3] == 0
    if options["method"] in ("bagging", "stacking"):
        assert found.impurity is None
    else:
        assert (found.impurity.sum(), found.impurity.argmax()) == (pytest.approx(1), 0)


def test_shuffling_a_linear_models_feature_adds_twice_its_variance():
    outcome, training, test = trained({"method": "linear"}, 0, 5000)
    found = measure_importance(outcome.fitted.model, training, test, 0, CONTEXT)
    expected = np.sqrt(0.25 + 2 * np.array([4, 1, 0, 0])) - 0.5
    np.testing.assert_allclose(found.rises.mean(axis=1), expected, atol=0.08)


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting", "adaboost"])
def test_following_detours_gives_the_importance_of_predicting_again(method, n_classes, monkeypatch):
    random = np.random.default_rng(0)
    values = np.c_[random.normal(size=(400, 3)), random.integers(9, size=400), np.zeros(400)]
    values[:, 2] = 1.7e12 + 8.64e7 * random.integers(60, size=400)
    target = values[:, 0] * values[:, 1] + values[:, 3] % 2 + values[:, 2] // 8.64e7 % 7 / 4
    values[::7, 1] = np.nan
    kinds = ["number", "number", "date", "category", "number"]
    table = Table(values, np.array([0, 0, 0, 9, 0]), tuple(map(Column, "abcde", kinds)))
    target = target.argsort().argsort() * n_classes // 400 if n_classes else target
    rows = Sample(table, 1.0 * target, supervised(n_classes), np.ones(400))
    training, test = rows.take(np.arange(300)), rows.take(np.arange(300, 400))
    model = train(METHODS[method](n_estimators=12), training, test, 0, CONTEXT).fitted.model
    found = measure_importance(model, training, test, 0, CONTEXT).rises
    monkeypatch.setattr(ShuffledTrees, "of", lambda *_: None)
    wanted = measure_importance(model, training, test, 0, CONTEXT).rises
    np.testing.assert_allclose(found, wanted, atol=1e-12)
    assert wanted[:4].any(axis=1).all() and not found[4].any()


def test_importance_is_refused_without_unseen_rows():
    outcome, training, _ = trained(STUMP, 0)
    with pytest.raises(Unsuitable, match="test_fraction"):
        measure_importance(outcome.fitted.model, training, None, 0, CONTEXT)


@pytest.mark.parametrize("with_test", [True, False])
def test_disagreement_is_the_mean_over_pairs_of_members(with_test):
    outcome, training, test = trained(FOREST, 3, 5000)
    model, rows = outcome.fitted.model, test if with_test else training
    found = measure_diversity(model, training, test if with_test else None, CONTEXT)
    said = [one.argmax(axis=1) for one in model.members.each(rows.table, (0, len(rows)), CONTEXT)]
    speaks = [model.draw.out_of_bag(training, n) | with_test for n in range(15)]
    pairs = list(combinations(range(15), 2))
    n_pairs = sum(speaks[a] & speaks[b] for a, b in pairs)
    differing = sum(speaks[a] & speaks[b] & (said[a] != said[b]) for a, b in pairs)
    expected = np.average(differing / np.maximum(n_pairs, 1), 0, rows.weights * (n_pairs > 0))
    errors = [np.average(said[n] != rows.labels, 0, rows.weights * speaks[n]) for n in range(15)]
    assert found.disagreement == pytest.approx(expected)
    np.testing.assert_allclose(found.errors, errors)
    metrics = outcome.metrics.test if with_test else outcome.metrics.oob
    assert found.ensemble_error == pytest.approx(metrics.error)


@pytest.mark.parametrize("member", ["tree", "linear"])
def test_an_averages_squared_error_is_its_members_less_their_disagreement(member):
    outcome, training, test = trained({"method": "bagging", "estimator": {"method": member}}, 0)
    found = measure_diversity(outcome.fitted.model, training, test, CONTEXT)
    assert found.disagreement == pytest.approx(np.mean(found.errors**2) - found.ensemble_error**2)


def split(options, training, test, rounds=20, context=CONTEXT):
    return decompose(learner(options).resolve(training.shape), training, test, rounds, 0, context)


@pytest.mark.parametrize("n_classes", [0, 3])
def test_bias_and_variance_add_up_to_the_mean_loss_of_the_refits(n_classes, monkeypatch):
    predictions, refit = [], bias_variance._refit

    def recorded(*arguments):
        predictions.append(refit(*arguments))
        return predictions[-1]

    monkeypatch.setattr(bias_variance, "_refit", recorded)
    test = generated(n_classes, seed=1)
    found = split({"method": "tree"}, generated(n_classes), test)
    rounds = np.array(predictions)
    if n_classes:
        main = np.array([np.bincount(labels).argmax() for labels in rounds.T])
        losses, biases = rounds != test.labels, main != test.labels
        assert found.variance == found.variance_unbiased - found.variance_biased
        assert found.variance_biased > 0
    else:
        losses, biases = (rounds - test.target) ** 2, (rounds.mean(axis=0) - test.target) ** 2
    assert found.bias == pytest.approx(np.average(biases, weights=test.weights))
    assert found.loss == pytest.approx(np.average(losses.mean(axis=0), weights=test.weights))


def test_on_a_sine_bagging_cuts_variance_and_boosting_cuts_bias():
    line, tree, bagged, stump, boosted = (
        split(options, sine(300, 0), sine(1000, 1))
        for options in (
            {"method": "linear", "alpha": 0.0},
            {"method": "tree"},
            {"method": "bagging", "n_estimators": 30},
            STUMP,
            {"method": "gradient_boosting", "max_depth": 1, "n_estimators": 300},
        )
    )
    assert line.bias > 4 * tree.bias
    assert tree.variance > 4 * line.variance
    assert bagged.variance < 0.7 * tree.variance
    assert boosted.bias < stump.bias / 3


def test_bias_and_variance_set_rows_aside_when_there_is_no_test_set():
    found = split({"method": "tree"}, sine(500, 0), None)
    assert found.n_rows == 100
    assert found.bias > 0.2  # The noise is 0.25, and a tree would show none on its own rows.


REPORTS = {
    "importance": lambda model, a, b, context: measure_importance(model, a, b, 0, context),
    "diversity": measure_diversity,
    "bias-variance": lambda _, a, b, context: split(FOREST, a, b, 4, context),
}


@pytest.mark.parametrize("report", REPORTS.values(), ids=REPORTS)
def test_a_report_is_the_same_on_any_threads_and_can_be_cancelled(report):
    outcome, training, test = trained(FOREST, 0, 9000)
    arguments, progress = (outcome.fitted.model, training, test), []
    alone = to_bytes(report(*arguments, Context(on_progress=progress.append)))
    assert alone == to_bytes(report(*arguments, Context(threads=3)))
    assert (progress == sorted(progress), progress[-1]) == (True, 1)
    stopped = Context()
    stopped.cancel()
    with pytest.raises(Cancelled):
        report(*arguments, stopped)
