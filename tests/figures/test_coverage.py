"""Intervals and label sets hold in each class, and at each size of prediction."""

import numpy as np
import pytest

from core.evaluation.conformal import Conformal
from tests.figures.generated import BOOSTING, FOREST, covered, prices, rare


@pytest.mark.parametrize(
    "learner", [FOREST, FOREST | {"balance": True}, {"method": "logistic"}], ids=str
)
def test_each_class_is_covered_and_a_set_holds_its_label(api, learner):
    fresh = rare(10_000, 1)
    answer = api.predict(api.train(rare(10_000), learner=learner), fresh, coverage=0.9)
    for label in ("bad", "good"):
        assert covered(answer, fresh["y"])[fresh["y"] == label].mean() > 0.82
    assert covered(answer, answer["predictions"]).all()


@pytest.mark.parametrize("learner", [FOREST, BOOSTING], ids=lambda one: one["method"])
def test_each_fifth_of_skewed_prices_is_covered(api, learner):
    fresh = prices(10_000, 1)
    answer = api.predict(api.train(prices(5000), learner=learner), fresh, coverage=0.9)
    in_order = covered(answer, fresh["y"])[np.argsort(answer["predictions"])]
    assert in_order.reshape(5, -1).mean(axis=1) == pytest.approx([0.9] * 5, abs=0.06)
    assert np.min(answer["intervals"]) >= 0


@pytest.mark.parametrize("n_rows", [12, 60, 500])
def test_coverage_holds_on_average_however_few_rows_calibrate(n_rows):
    random, shares = np.random.default_rng(0), []
    for _ in range(150):
        said = random.uniform(1, 20, n_rows + 300)
        truth = said * random.lognormal(0, 0.4, len(said))
        conformal = Conformal.of_numbers(truth[:n_rows], said[:n_rows], True, False)
        low, high = conformal.intervals(said[n_rows:], 0.9).T
        shares.append(np.mean((low <= truth[n_rows:]) & (truth[n_rows:] <= high)))
    assert 0.885 < np.mean(shares) < 0.95


def test_a_class_with_too_few_rows_to_judge_is_in_every_set():
    truth = np.append(np.zeros(50, int), [1, 1])
    outputs = np.eye(2)[truth] * 0.98 + 0.01
    sets = Conformal.of_classes(truth, outputs).label_sets(outputs, truth, 0.9)
    assert sets[:, 1].all() and (sets[:, 0] == (truth == 0)).all()
