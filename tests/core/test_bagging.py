"""Bagging and forests: votes, out-of-bag error, groups and balance."""

import numpy as np
import pytest
from sklearn import ensemble

from core.model.stored import to_bytes
from core.runtime.context import Context
from tests.core.samples import error, fit, halves, mixed, numeric, predict, sample, trained


def said(model, rows):
    return np.array(list(model.members.each(rows, (0, len(rows)), Context())))


@pytest.mark.parametrize("n_classes", [0, 2, 4])
@pytest.mark.parametrize("method", ["random_forest", "extra_trees", "bagging"])
def test_accuracy_is_scikit_learns(method, n_classes):
    training, test = halves(numeric(4000, n_classes))
    name = method.title().replace("_", "") + ("Classifier" if n_classes else "Regressor")
    options = {"n_estimators": 60} | ({} if method == "bagging" else {"max_features": 2})
    oracle = getattr(ensemble, name)(random_state=0, **options)
    theirs = oracle.fit(training.table.values, training.target).predict(test.table.values)
    expected = np.mean(theirs != test.target) if n_classes else np.std(theirs - test.target)
    assert error(fit(training, method, **options), test) == pytest.approx(expected, rel=0.08)


@pytest.mark.parametrize("n_members", [1, 3, 12])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize(
    "estimator", [{"method": "tree", "min_samples_leaf": 3}, {"method": "svm"}]
)
def test_out_of_bag_error_uses_only_members_that_did_not_draw_the_row(
    estimator, n_classes, n_members
):
    training = mixed(300, n_classes)
    outcome = trained(training, None, "bagging", estimator=estimator, n_estimators=n_members)
    model = outcome.fitted.model
    unseen = np.array([model.draw.counts(training, m) == 0 for m in range(n_members)])
    rows = unseen.any(axis=0)
    means = (said(model, training.table) * unseen[..., None]).sum(0)[rows] / unseen.sum(0)[
        rows, None
    ]
    truth = training.target[rows]
    losses = means.argmax(axis=1) != truth if n_classes else (means[:, 0] - truth) ** 2
    expected = np.average(losses, weights=training.weights[rows]) ** (1 if n_classes else 0.5)
    assert outcome.metrics.oob.n_rows == rows.sum()
    assert outcome.metrics.oob.error == pytest.approx(expected)
    assert outcome.curves.oob[-1] == pytest.approx(expected)


def test_a_member_is_fitted_to_exactly_the_rows_that_it_drew():
    values = np.arange(200.0)
    training = sample(values, np.random.default_rng(0).random(200), 0)
    model = fit(training, "bagging", n_estimators=3, max_samples=0.5)
    for member, outputs in enumerate(said(model, training.table)):
        counts = model.draw.counts(training, member)
        assert counts.sum() == 100
        np.testing.assert_array_equal(outputs[:, 0] == training.target, counts > 0)


@pytest.mark.parametrize("estimator", [{"method": "tree", "max_depth": 2}, {"method": "logistic"}])
def test_hard_votes_count_labels(estimator):
    training = mixed(300, 3)
    soft, hard = (
        fit(training, "bagging", estimator=estimator, n_estimators=7, voting=voting)
        for voting in ("soft", "hard")
    )
    members = said(soft, training.table)
    np.testing.assert_allclose(predict(soft, training.table), members.mean(axis=0))
    np.testing.assert_allclose(predict(hard, training.table), np.eye(3)[members.argmax(2)].mean(0))


def test_each_member_keeps_to_its_own_features():
    model = fit(numeric(300, 2), "bagging", n_estimators=1, max_features=2)
    assert np.count_nonzero(model.members.gains) == 2


@pytest.mark.parametrize("balance", [False, True])
def test_out_of_bag_error_with_groups_is_the_error_on_new_groups(balance):
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(400), 5)
    values = random.normal(size=(400, 4))[groups] + random.normal(0, 0.001, (2000, 4))
    coin_flips = random.integers(0, 2, 400)[groups]

    def out_of_bag(groups):
        training = sample(values, coin_flips, 2, groups=groups)
        return trained(training, None, "random_forest", balance=balance).metrics.oob.error

    assert out_of_bag(None) < 0.1
    assert out_of_bag(groups) == pytest.approx(0.5, abs=0.08)


def test_a_balanced_forest_on_coin_flips_is_at_chance():
    random = np.random.default_rng(0)
    training = sample(random.normal(size=(3000, 4)), random.random(3000) < 0.1, 2)
    oob = trained(training, None, "random_forest", balance=True).metrics.oob
    assert oob.balanced_error == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("random_forest", {}),
        ("extra_trees", {}),
        ("bagging", {"estimator": {"method": "adaboost", "n_estimators": 20}}),
    ],
)
def test_balance_raises_recall_and_keeps_probabilities_true(method, options):
    random = np.random.default_rng(0)
    rare = random.random(16_000) < 0.02
    training, test = halves(sample(random.normal(size=(16_000, 3)) + rare[:, None], rare, 2))
    plain, balanced = (trained(training, test, method, balance=b, **options) for b in (False, True))
    recalls = [outcome.metrics.test.per_class[1].recall for outcome in (plain, balanced)]
    assert recalls[1] > recalls[0] + 0.3
    assert predict(balanced.fitted.model, test.table)[:, 1].mean() == pytest.approx(0.02, abs=0.012)
    assert balanced.curves.test[-1] == pytest.approx(balanced.metrics.test.error)


def test_a_tiny_class_does_not_starve_a_balanced_draw():
    labels = np.repeat([0, 1, 2], [3, 60, 900])
    training = sample(np.arange(len(labels)), labels, 3)
    draw = fit(training, "random_forest", n_estimators=1, balance=True).draw
    assert np.bincount(labels, draw.counts(training, 0)).tolist() == [3, 60, 100]


@pytest.mark.parametrize(
    "options",
    [{}, {"min_samples_leaf": 4}, {"voting": "hard", "max_depth": 3}, {"bootstrap": False}],
    ids=str,
)
@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_curves_from_growing_are_those_of_the_stored_trees(n_classes, options, monkeypatch):
    """On several blocks of rows, some of weight 0, and however the members arrive."""
    options = options | ({} if n_classes else {"voting": "soft"})
    training, test = halves(mixed(8406, n_classes))
    training = training.only(np.arange(len(training)) % 7 > 0)
    outcome = trained(training, test, "random_forest", n_estimators=9, **options)
    for rows, curve in ((training, outcome.curves.train), (test, outcome.curves.test)):
        means = said(outcome.fitted.model, rows.table).cumsum(0) / np.arange(1, 10)[:, None, None]
        losses = means.argmax(2) != rows.target if n_classes else (means[..., 0] - rows.target) ** 2
        expected = np.average(losses, axis=1, weights=rows.weights) ** (1 if n_classes else 0.5)
        np.testing.assert_allclose(curve, expected, atol=1e-12)

    monkeypatch.setattr("core.runtime.context.WAVE_SECONDS", 0)
    again = trained(training, test, "random_forest", threads=2, n_estimators=9, **options)
    assert (again.curves, again.metrics) == (outcome.curves, outcome.metrics)
    assert to_bytes(again.fitted) == to_bytes(outcome.fitted)
