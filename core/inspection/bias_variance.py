"""A learner's loss, split into bias and variance by refitting it on bootstrap samples.

Squared loss splits in the usual way, and 0-1 loss as Domingos (2000) defines it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from core.arrays import Array
from core.data.randomness import derive
from core.data.sample import Sample
from core.data.splitters import holdout
from core.data.table import Table
from core.ensembles.drawing import Draw
from core.errors import Unsuitable
from core.model.learner import Learner
from core.model.stored import Stored
from core.runtime.context import Context

_SET_ASIDE = 0.2


@dataclass(frozen=True)
class Decomposition(Stored, tag="decomposition"):
    bias: float
    variance: float
    variance_unbiased: float | None
    variance_biased: float | None
    n_rows: int

    @property
    def loss(self) -> float:
        return self.bias + self.variance


@dataclass(frozen=True)
class _Plan:
    learner: Learner
    training: Sample
    test: Table
    seed: int


def decompose(
    learner: Learner,
    training: Sample,
    test: Sample | None,
    rounds: int,
    seed: int,
    context: Context,
) -> Decomposition:
    """`learner` is resolved. Without test rows, some training rows are set aside."""
    if test is None:
        aside = holdout(training, _SET_ASIDE, seed)
        if not aside.any():
            raise Unsuitable(
                "There are too few rows or groups to set any aside. Train on a larger table, or "
                "with a test_dataset_id."
            )
        training, test = training.take(np.flatnonzero(~aside)), training.take(np.flatnonzero(aside))
    learner.prepare(training, context)
    waves = context.share_out(_refit, _Plan(learner, training, test.table, seed), rounds)
    split = _zero_one_loss if test.n_classes else _squared_loss
    return split(chain.from_iterable(waves), test)


def _refit(plan: _Plan, number: int, context: Context) -> Array:
    """One round's labels or values for the test rows."""
    training, seed = plan.training, derive(plan.seed, number)
    counts = Draw(derive(seed, -3)).counts(training, 0)
    model = plan.learner.fit(training.reweighted(counts * training.weights), seed, context)
    outputs = model.predict(plan.test, context)
    return model.decide(outputs) if training.n_classes else outputs[:, 0]


def _squared_loss(rounds: Iterator[Array], test: Sample) -> Decomposition:
    means, variances = np.zeros((2, len(test)))
    for n, values in enumerate(rounds, 1):
        shift = values - means
        means += shift / n
        variances += (shift * (values - means) - variances) / n
    bias = _mean((means - test.target) ** 2, test)
    return Decomposition(bias, _mean(variances, test), None, None, len(test.rows))


def _zero_one_loss(rounds: Iterator[Array], test: Sample) -> Decomposition:
    rows, votes = np.arange(len(test)), np.zeros((len(test), test.n_classes), np.uint16)
    for labels in rounds:
        votes[rows, labels] += 1
    is_biased = votes.argmax(axis=1) != test.labels
    right = votes[rows, test.labels] / votes.sum(axis=1)
    unbiased, biased = _mean((1 - right) * ~is_biased, test), _mean(right * is_biased, test)
    return Decomposition(
        _mean(is_biased, test), unbiased - biased, unbiased, biased, len(test.rows)
    )


def _mean(values: Array, sample: Sample) -> float:
    return float(np.average(values, weights=sample.weights))
