"""Linear, logistic and SVM learners, against scikit-learn on densely prepared columns."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.svm import SVC, SVR

from core.data.sample import Sample, Shape
from core.data.table import UNSEEN, Table
from core.errors import Cancelled, Unsuitable
from core.learners.linear import Linear
from core.learners.logistic import Logistic
from core.learners.svm import MAX_ROWS, Svm, dual
from core.learners.svm.platt import couple
from core.model.stored import from_bytes, to_bytes
from core.objectives.task import supervised
from core.runtime.context import Context

CONTEXT = Context()
CASES = [(Linear(), 0), (Logistic(), 2), (Logistic(), 4), (Svm(), 0), (Svm(), 2), (Svm(), 4)]
every_case = pytest.mark.parametrize(
    ("learner", "n_classes"), CASES, ids=[f"{one.method}-{n}" for one, n in CASES]
)


def mixed(n_classes, n_rows=300, n_levels=5, seed=0):
    """Five numbers and two categories, with gaps, uneven weights and some rows of weight 0."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n_rows, 5))
    codes = rng.integers(0, [3, n_levels], (n_rows, 2))
    target = numbers[:, 0] - numbers[:, 1] + (codes[:, 0] == 1) + rng.normal(0, 0.5, n_rows)
    if n_classes:
        target = np.digitize(target, np.quantile(target, np.arange(1, n_classes) / n_classes))
    values = np.hstack([numbers * [1, 100, 0.01, 1, 1] + 50, codes])
    values[rng.random(values.shape) < 0.05] = np.nan
    table = Table(np.asfortranarray(values), np.array([0] * 5 + [3, n_levels]))
    return Sample(table, target * 1.0, supervised(n_classes), rng.choice([0, 0.5, 1, 2], n_rows))


def prepared(sample):
    """The slow, obvious preparation of every row, from the rows in the sample."""
    columns = []
    for values, n_levels in zip(sample.table.values.T, sample.table.n_levels, strict=True):
        known = ~np.isnan(values)
        weights = sample.weights[known]
        if n_levels:
            block = (values[:, None] == np.arange(n_levels)) * 1.0
            block[~known] = np.average(block[known], 0, weights)
        else:
            centred = values - np.average(values[known], 0, weights)
            block = np.nan_to_num(centred / np.average(centred[known] ** 2, 0, weights) ** 0.5)
        columns.append(block)
    return np.column_stack(columns)


def oracle(estimator, sample, target=None):
    rows, target = sample.rows, sample.target if target is None else target
    return estimator.fit(prepared(sample)[rows], target[rows], sample.weights[rows])


def outputs(learner, sample, table=None, context=CONTEXT):
    return learner.fit(sample, 0, context).predict(table or sample.table, context)


@pytest.mark.parametrize(("alpha", "peer"), [(0.0, LinearRegression()), (30.0, Ridge(30.0))])
def test_linear_matches_scikit_learn(alpha, peer):
    sample = mixed(0)
    expected = oracle(peer, sample).predict(prepared(sample))
    np.testing.assert_allclose(outputs(Linear(alpha=alpha), sample)[:, 0], expected, atol=1e-8)


def test_least_squares_shares_a_coefficient_between_copies_of_a_column():
    x = np.random.default_rng(0).normal(size=50)
    table = Table(np.column_stack([x, x, np.full(50, 0.1)]), np.zeros(3, np.int64))
    new = Table(np.array([[1.0, 0.0, 7.0]]), table.n_levels)
    assert outputs(
        Linear(alpha=0), Sample(table, 4 * x, supervised(0), np.ones(50)), new
    ) == pytest.approx(2)


def test_ridge_matches_scikit_learn_on_thousands_of_levels():
    sample = mixed(0, n_rows=1500, n_levels=2000)
    expected = oracle(Ridge(), sample).predict(prepared(sample))
    found = outputs(Linear(), sample)[:, 0]
    np.testing.assert_allclose(found[sample.rows], expected[sample.rows], atol=1e-3)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
def test_logistic_matches_scikit_learn(n_classes, C):
    sample = mixed(n_classes)
    peer = oracle(LogisticRegression(C=C, tol=1e-10, max_iter=10_000), sample)
    expected = peer.predict_proba(prepared(sample))
    np.testing.assert_allclose(outputs(Logistic(C=C), sample), expected, atol=0.01)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_svm_decisions_match_scikit_learn(kernel, n_classes):
    sample, options = mixed(n_classes), {"kernel": kernel, "C": 2.0, "gamma": 0.2, "coef0": 1.0}
    peer = oracle(SVC(**options, decision_function_shape="ovo", tol=1e-6), sample)
    expected = peer.decision_function(prepared(sample))
    model = Svm(**options).fit(sample, 0, CONTEXT)
    found = model.supports.evaluate(sample.table, model.decisions, CONTEXT)
    np.testing.assert_allclose(found, -expected[:, None] if n_classes == 2 else expected, atol=0.02)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_svm_regression_matches_scikit_learn_on_the_standardised_target(kernel):
    sample, options = mixed(0), {"kernel": kernel, "gamma": 0.1, "epsilon": 0.2}
    mean = np.average(sample.target, 0, sample.weights)
    deviation = np.average((sample.target - mean) ** 2, 0, sample.weights) ** 0.5
    peer = oracle(SVR(**options, tol=1e-6), sample, (sample.target - mean) / deviation)
    expected = peer.predict(prepared(sample)) * deviation + mean
    np.testing.assert_allclose(outputs(Svm(**options), sample)[:, 0], expected, atol=0.02)


def test_a_small_kernel_cache_changes_nothing(monkeypatch):
    sample = mixed(2)
    expected = outputs(Svm(), sample)
    monkeypatch.setattr(dual, "CACHE_BYTES", 1)
    np.testing.assert_array_equal(outputs(Svm(), sample), expected)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_an_overfitted_svm_is_as_sure_as_it_is_right_on_new_rows(n_classes):
    new = mixed(n_classes, 4000, seed=1)
    probabilities = outputs(Svm(C=100.0), mixed(n_classes, 1500), new.table)
    accuracy = (probabilities.argmax(axis=1) == new.labels).mean()
    assert accuracy > 1.5 / n_classes
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_coupling_recovers_the_probabilities_behind_consistent_pairs():
    expected = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    a, b = np.triu_indices(5, 1)
    np.testing.assert_allclose(couple(np.log(expected[:, a] / expected[:, b]), 5), expected)


@every_case
def test_threads_batches_memory_order_and_storage_change_no_bit(learner, n_classes):
    sample = mixed(n_classes, 1000 if learner.method == "svm" else 50_000)
    model = learner.fit(sample, 0, CONTEXT)
    expected = model.predict(sample.table, CONTEXT)
    np.testing.assert_array_equal(outputs(learner, sample, context=Context(threads=3)), expected)
    loaded = from_bytes(to_bytes(model), type(model))
    for rows in (np.array([0]), np.array([999]), np.arange(5, 42), slice(3, 9), np.arange(0)):
        np.testing.assert_array_equal(
            loaded.predict(sample.table.take(rows), CONTEXT), expected[rows]
        )


@every_case
def test_rows_of_weight_zero_and_other_features_are_not_read(learner, n_classes):
    sample = replace(mixed(n_classes), allowed_features=np.array([0, 1, 5]))
    values = sample.table.values.copy()
    values[:, [2, 3, 4, 6]] = 1
    values[sample.weights == 0] = 2
    changed = replace(sample, table=Table(values, sample.table.n_levels))
    np.testing.assert_array_equal(outputs(learner, changed, sample.table), outputs(learner, sample))


@every_case
def test_an_unseen_level_is_treated_as_missing(learner, n_classes):
    sample = mixed(n_classes)
    sample = sample.only(sample.table.values[:, 6] != 4)
    rows = np.array([[50, 50, 50, 50, 50, 1, code] for code in (np.nan, UNSEEN, 4, 0)])
    missing, unseen, not_drawn, seen = outputs(learner, sample, Table(rows, sample.table.n_levels))
    assert missing.tolist() == unseen.tolist() == not_drawn.tolist() != seen.tolist()


@every_case
@pytest.mark.parametrize("unit", [1e304, 1e-304])
def test_the_unit_of_a_column_does_not_matter(learner, n_classes, unit):
    sample = mixed(n_classes)
    table = Table(sample.table.values * [unit, unit, 1, 1, 1, 1, 1], sample.table.n_levels)
    target_unit = 1 if n_classes else unit
    scaled = replace(sample, table=table, target=sample.target * target_unit)
    found = outputs(learner, scaled) / target_unit
    np.testing.assert_allclose(found, outputs(learner, sample), atol=0.02)


@pytest.mark.parametrize(
    ("learner", "n_classes"),
    [*CASES, (Svm(kernel="poly", degree=10), 3), (Svm(kernel="linear"), 0)],
)
def test_values_near_the_largest_float_give_finite_predictions(learner, n_classes):
    sample = mixed(n_classes)
    rows = np.array([[1.7e308] * 5 + [0, 0], [-1.7e308, 1.7e308, 0, 0, 0, 0, 0]])
    assert np.isfinite(outputs(learner, sample, Table(rows, sample.table.n_levels))).all()


@pytest.mark.parametrize("learner", [Logistic(), Svm()])
@pytest.mark.parametrize("present", [[2], [1, 3], [0, 2, 3]])
def test_a_class_without_rows_keeps_its_column(learner, present):
    sample = mixed(4)
    probabilities = outputs(learner, sample.only(np.isin(sample.labels, present)))
    assert np.flatnonzero(probabilities.any(axis=0)).tolist() == present
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@every_case
def test_features_that_say_nothing_give_the_average(learner, n_classes):
    target = np.arange(400.0) % (n_classes or 3)
    table = Table(np.tile([0.1, np.nan, np.nan], (400, 1)), np.array([0, 0, 2]))
    found = outputs(learner, Sample(table, target, supervised(n_classes), np.ones(400)))
    np.testing.assert_allclose(found, 1 / n_classes if n_classes else 1, atol=0.15)


@every_case
def test_one_row_of_each_class_is_enough(learner, n_classes):
    target = np.arange(float(n_classes or 1))
    table = Table(target[:, None].copy(), np.zeros(1, np.int64))
    assert np.isfinite(
        outputs(learner, Sample(table, target, supervised(n_classes), 1 + 0 * target))
    ).all()


@every_case
def test_a_fit_reports_progress_and_stops_when_cancelled(learner, n_classes):
    context = Context(on_progress=lambda fraction: context.cancel())
    with pytest.raises(Cancelled):
        learner.fit(mixed(n_classes), 0, context)


def test_a_long_svm_fit_is_cancelled_in_mid_solve():
    context = Context()
    threading.Timer(0.3, context.cancel).start()
    with pytest.raises(Cancelled):
        Svm(kernel="linear", C=1e6).fit(mixed(0, 40_000), 0, context)


@pytest.mark.parametrize(
    ("learner", "shape", "remedy"),
    [
        (Linear(), Shape(10, (0,), supervised(2)), "`logistic`"),
        (Logistic(), Shape(10, (0,), supervised(0)), "`linear`"),
        (Svm(), Shape(MAX_ROWS + 1, (0,), supervised(2)), "`max_samples`"),
        (Svm(), Shape(1000, (0,), supervised(500)), "`random_forest`"),
    ],
)
def test_a_refusal_names_the_remedy(learner, shape, remedy):
    with pytest.raises(Unsuitable, match=remedy):
        learner.resolve(shape)
