"""Boosting on shards of the rows gives the very bytes that it gives on one machine."""

from dataclasses import replace

import numpy as np
import pytest

from core.evaluation.training import Assessment, train
from core.model.stored import to_bytes
from core.runtime.context import Context
from core.trees.binning import Binner
from tests.core.samples import fit, halves, learner, mixed, predict, sample
from tests.core.test_stored_tables import stored as in_store
from tests.core.thread_shards import ThreadSharding

N_ROWS = 33_000
FEW = {"n_estimators": 4, "max_leaf_nodes": 6, "early_stopping": False}
STOPPING = {"n_estimators": 40, "learning_rate": 1.0, "early_stopping": True, "n_iter_no_change": 1}
CASES = {
    "squared error": (0, {}),
    "two classes": (2, {"subsample": 0.5, "max_features": 2, "random_cuts": 0.5}),
    "many classes": (4, {"subsample": 0.8}),
    "quantile": (0, {"loss": "quantile", "quantile": 0.8, "subsample": 0.7}),
    "monotone": (0, {"loss": "absolute_error", "monotonic_cst": {"x0": 1, "x1": -1}}),
    "tweedie": (0, {"loss": "tweedie"}),
    "early stopping": (2, STOPPING),
    "pilots": (3, {"pilot_folds": 2}),
    "quantile pilot": (0, {"loss": "quantile", "quantile": 0.2, "pilot_folds": 1}),
}


def positive(n_classes):
    training = mixed(N_ROWS, n_classes)
    return replace(training, target=np.abs(training.target))


def stored(training, options, context):
    boosting = learner("gradient_boosting", **FEW | options).resolve(training.shape)
    return to_bytes(boosting.fit(training, 0, context))


@pytest.mark.parametrize("case", CASES)
def test_the_model_is_that_of_one_machine_even_if_shards_are_lost(case):
    n_classes, options = CASES[case]
    training, sharding = positive(n_classes), ThreadSharding([1, 3, 2], losses=[1, 15, 27])
    assert stored(training, options, sharding.context()) == stored(training, options, Context())
    assert not sharding.losses


@pytest.mark.parametrize("options", [STOPPING, {"loss": "quantile"}], ids=["stopping", "quantile"])
def test_a_shard_may_have_no_rows_to_fit_and_a_feature_may_vary_in_only_one(options):
    training = positive(0)
    training.table.values[:-30, 2], training.target[-30:] = 0, 50
    training.table.values[-30:, 2] = 1
    training = training.only(np.arange(N_ROWS) // 11_000 != 1)
    context = ThreadSharding([1] * 8).context(threads=1)
    assert stored(training, options, context) == stored(training, options, Context(2))


@pytest.mark.parametrize("options", [{}, STOPPING], ids=["all rounds", "stopping"])
def test_curves_and_metrics_are_those_of_one_machine_and_no_bins_stay_with_the_job(
    options, monkeypatch
):
    monkeypatch.setattr("core.data.table._EXCERPT_ROWS", (2000, 2000))
    held, boosting = halves(positive(0)), learner("gradient_boosting", **FEW | options)
    expected = train(boosting, *held, 0, Context(), assessment=Assessment(n_folds=2))
    binned, fill = [], Binner.fill
    monkeypatch.setattr(Binner, "fill", lambda b, t, c: binned.append(len(t)) or fill(b, t, c))
    monkeypatch.setattr("core.runtime.context.WAVE_SECONDS", 0)
    streamed = [replace(each, table=in_store(each.table, 3000)) for each in held]
    context = ThreadSharding([1, 1], lost_calls=[2, 3, 6, 7]).context()
    found = train(boosting, *streamed, 0, context, assessment=Assessment(n_folds=2))
    assert (found.curves, found.metrics) == (expected.curves, expected.metrics)
    assert to_bytes(found.fitted) == to_bytes(expected.fitted)
    assert max(binned) < 0.6 * len(held[0])


@pytest.mark.parametrize("seed", range(5))
def test_a_leaf_takes_numpys_weighted_quantile(seed):
    random = np.random.default_rng(seed)
    side, quantile = np.arange(400) % 2, random.uniform(0.05, 0.95)
    target = 8 * side + random.normal(size=400).round(seed) * 10.0 ** random.integers(-9, 1, 400)
    weights = random.uniform(0.1, 3, 400)
    training = sample(side, target, 0, weights=weights)
    options = {"loss": "quantile", "quantile": quantile, "n_estimators": 1, "learning_rate": 1.0}
    predicted = predict(fit(training, "gradient_boosting", **options), training.table)[:2, 0]
    expected = [
        np.quantile(target[k::2], quantile, weights=weights[k::2], method="inverted_cdf")
        for k in range(2)
    ]
    np.testing.assert_allclose(predicted, expected, rtol=0, atol=1e-13)
