"""Confidence intervals hold the figure that a very large sample gives, about 95 times in 100."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import binomtest

from core.evaluation.metrics import figures_of, measure
from core.evaluation.uncertainty import confidence_intervals
from core.runtime.context import Context
from tests.core.samples import sample

N_TRIALS = 150


def classes(random, n_rows, shift=0, group_size=1):
    x, draws = (
        f(size=n_rows // group_size).repeat(group_size) for f in (random.normal, random.random)
    )
    chances = expit(1.5 * x + shift + random.normal(0, 0.2, n_rows))
    rows = sample(x, draws < expit(1.5 * x + shift), 2, groups=np.arange(n_rows) // group_size)
    return rows, np.column_stack([1 - chances, chances]), (chances > 0.5).astype(np.int64)


def numbers(random, n_rows, memory=0):
    x, noise = random.normal(size=(2, n_rows))
    rows = sample(x, x + lfilter([1], [1, -memory], noise), 0, weights=random.uniform(1, 3, n_rows))
    times = np.arange(float(n_rows)) if memory else None
    return replace(rows, times=times), x[:, None], np.zeros(n_rows, np.int64)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "n_rows", "options"),
    [
        (classes, 400, {"shift": -4}),
        (classes, 300, {"group_size": 10}),
        (numbers, 60, {}),
        (numbers, 400, {"memory": 0.8}),
    ],
    ids=["rare class", "groups", "few weighted rows", "errors that persist"],
)
def test_intervals_cover_and_are_not_much_wider_than_they_must_be(draw, n_rows, options):
    random = np.random.default_rng(0)
    truths = figures_of(measure(*draw(random, 300_000, **options)))
    trials = [draw(random, n_rows, **options) for _ in range(N_TRIALS)]
    intervals = [confidence_intervals(*trial, 20, Context()) for trial in trials]
    for name in (name for name, truth in truths.items() if truth is not None):
        lows, highs = np.array([found[name] for found in intervals], np.float64).T
        spread = np.std([figures_of(measure(*trial))[name] for trial in trials])
        assert np.mean((lows <= truths[name]) & (truths[name] <= highs)) >= 0.9, name
        assert np.median(highs - lows) < 1.7 * 2 * 1.96 * spread, name


def test_no_mistakes_give_wilsons_interval_and_one_group_gives_none():
    truth = np.arange(150) % 2
    rows, outputs = sample(truth, truth, 2), np.eye(2)[truth]
    found = confidence_intervals(rows, outputs, truth, 200, Context())["error"]
    assert found == pytest.approx(binomtest(0, 150).proportion_ci(method="wilson"), abs=5e-4)
    one_group = replace(rows, groups=np.zeros(150, np.int64))
    assert confidence_intervals(one_group, outputs, truth, 200, Context())["error"] is None


def test_with_ample_rows_the_blocks_own_figures_give_the_same_intervals(monkeypatch):
    random = np.random.default_rng(0)
    rows, outputs, labels = classes(random, 40_000, shift=-2)
    rows = replace(rows, groups=None, weights=random.uniform(1, 3, len(rows)))
    quick = confidence_intervals(rows, outputs, labels, 20, Context())
    monkeypatch.setattr("core.evaluation.uncertainty._AMPLE", np.inf)
    exact = confidence_intervals(rows, outputs, labels, 20, Context())
    assert quick != exact
    for name, (low, high) in exact.items():
        assert quick[name] == pytest.approx((low, high), abs=(high - low) / 30), name
