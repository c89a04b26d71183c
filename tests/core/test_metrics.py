"""Metrics against scikit-learn's, and conformal coverage on fresh rows."""

import numpy as np
import pytest
from sklearn import metrics as oracle

from core.errors import Unsuitable
from core.evaluation.conformal import Conformal
from core.evaluation.metrics import measure
from tests.core.samples import halves, numeric, predict, sample, trained


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr("core.objectives.metric._ROWS_PER_BLOCK", 7)
        monkeypatch.setattr("core.objectives.ranking._ROWS_AT_ONCE", 7)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification_metrics(blocks, n_classes, weighted):
    random = np.random.default_rng(0)
    truth = random.integers(0, n_classes, 300)
    votes = random.integers(1, 4, (300, n_classes)) + np.eye(n_classes)[truth]
    shares, given = votes / votes.sum(axis=1, keepdims=True), votes.argmax(axis=1)
    weights = random.uniform(0.1, 3, 300) if weighted else np.ones(300)
    ours = measure(sample(truth, truth, n_classes, weights=weights), shares, given)
    by = {"sample_weight": weights}
    scores = shares[:, 1] if n_classes == 2 else shares
    assert ours.error == pytest.approx(1 - oracle.accuracy_score(truth, given, **by))
    assert ours.balanced_error == pytest.approx(
        1 - oracle.balanced_accuracy_score(truth, given, **by)
    )
    assert ours.log_loss == pytest.approx(oracle.log_loss(truth, shares, **by))
    assert ours.brier == pytest.approx(
        oracle.brier_score_loss(truth, shares, scale_by_half=False, **by)
    )
    assert ours.roc_auc == pytest.approx(
        oracle.roc_auc_score(truth, scores, multi_class="ovr", **by)
    )
    is_class = truth if n_classes == 2 else np.eye(n_classes)[truth]
    assert ours.average_precision == pytest.approx(
        oracle.average_precision_score(is_class, scores, **by)
    )
    np.testing.assert_allclose(ours.confusion, oracle.confusion_matrix(truth, given, **by))
    np.testing.assert_allclose(
        [(each.precision, each.recall, each.f1) for each in ours.per_class],
        np.transpose(oracle.precision_recall_fscore_support(truth, given, **by)[:3]),
    )


def test_regression_metrics(blocks):
    truth, noise, weights = np.random.default_rng(0).random((3, 100))
    given, by = truth + noise / 4, {"sample_weight": weights}
    ours = measure(sample(truth, truth, 0, weights=weights), given[:, None], np.zeros(100, int))
    assert ours.error == pytest.approx(oracle.root_mean_squared_error(truth, given, **by))
    assert ours.mae == pytest.approx(oracle.mean_absolute_error(truth, given, **by))
    assert ours.r2 == pytest.approx(oracle.r2_score(truth, given, **by))


def test_undefined_figures_are_none():
    zeros = np.zeros(5, int)
    one_class = measure(sample(zeros, zeros, 2), np.eye(2)[zeros], zeros)
    assert (one_class.roc_auc, one_class.per_class[1].recall) == (None, None)
    assert measure(sample(zeros, zeros + 0.1, 0), np.ones((5, 1)), zeros).r2 is None


@pytest.mark.parametrize("n_classes", [0, 4])
@pytest.mark.parametrize("method", ["random_forest", "gradient_boosting", "stacking"])
def test_coverage_holds_on_fresh_rows(method, n_classes):
    known, fresh = halves(numeric(8000, n_classes))
    options = {
        "estimators": [
            {"method": "tree", "max_depth": 8},
            {"method": "extra_trees", "n_estimators": 30},
        ]
    }
    fitted = trained(*halves(known), method, **options if method == "stacking" else {}).fitted
    outputs = predict(fitted.model, fresh.table)
    if n_classes:
        covered = fitted.conformal.label_sets(outputs, fitted.decide(outputs), 0.9)[
            np.arange(len(fresh)), fresh.labels
        ]
    else:
        low, high = fitted.conformal.intervals(outputs, 0.9).T
        covered = (low <= fresh.target) & (fresh.target <= high)
    assert covered.mean() == pytest.approx(0.9, abs=0.03)


def test_a_model_keeps_only_so_many_scores_of_each_class(monkeypatch):
    monkeypatch.setattr("core.evaluation.fitted._ROWS_TO_CALIBRATE", 100)
    rows = sample(np.arange(1000), np.arange(1000) < 30, 2)
    conformal = trained(rows, rows, "tree").fitted.conformal
    assert np.diff(conformal.ends, prepend=0).tolist() == [100, 30]


def test_coverage_is_refused_without_enough_unseen_rows():
    with pytest.raises(Unsuitable, match="has none"):
        trained(numeric(50, 0), None, "tree").fitted.conformal.intervals(np.zeros(1), 0.9)
    with pytest.raises(Unsuitable, match=r"at most 0\.9\."):
        Conformal(np.arange(9.0)).intervals(np.zeros(1), 0.95)
