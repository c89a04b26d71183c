"""AdaBoost's rounds: fit a member, give it a say, and weigh the rows again."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample
from core.ensembles.median import MedianBoosted
from core.errors import Unsuitable
from core.model.learner import Learner, Model
from core.model.members import Members
from core.runtime.context import Context
from core.runtime.jit import kernel

_WEIGHT_FLOOR = 1e-12


class Plan(NamedTuple):
    estimator: Learner
    n_rounds: int
    learning_rate: float


@dataclass(frozen=True)
class Round:
    model: Model
    error: float
    alpha: float
    weights: Floats
    """The row weights that it was fitted to, with a mean of 1."""


class Rounds:
    """Iterating fits the members. Afterwards, `stop_reason` says why there were no more."""

    def __init__(self, plan: Plan, sample: Sample, seed: int, context: Context) -> None:
        self._plan, self._sample, self._seed, self._context = plan, sample, seed, context
        self.stop_reason = f"reached n_estimators ({plan.n_rounds})"
        self._vote = _RunningVote(sample)

    def __iter__(self) -> Iterator[Round]:
        (estimator, n_rounds, learning_rate), sample = self._plan, self._sample
        n_rows, inner = len(sample.rows), self._context.inner()
        # Classes that this sample lacks cannot be guessed, so they do not count towards chance.
        present = np.unique(sample.labels[sample.rows]) if sample.n_classes else ()
        n_classes = max(2, len(present))
        weights = sample.weights * (n_rows / sample.weights.sum())
        for index in range(n_rounds):
            self._context.advance(index / n_rounds)
            model = estimator.fit(sample.reweighted(weights), derive(self._seed, index), inner)
            labels, losses = _losses(model, sample, inner)
            error = _mean_loss(losses, weights)
            if error >= 1 - 1 / n_classes - 1e-12:
                self.stop_reason = f"member {index + 1} was no better than chance"
                if index == 0 and sample.n_classes:
                    raise Unsuitable(
                        f"AdaBoost's first member is no better than chance (weighted error "
                        f"{error:.3f}). Use a stronger estimator, or other features."
                    )
                if index == 0:
                    yield Round(model, error, 1.0, weights)
                return
            counted = error or 1 / (2 * max(n_rows, 2))
            step = learning_rate * math.log((1 - counted) / counted * (n_classes - 1))
            if labels is not None:
                self._vote.add(labels, step)
            yield Round(model, error, step / 2 if sample.n_classes else step, weights)
            if error == 0 and index == 0:
                self.stop_reason = "the first member made no mistakes"
                return
            weights = _reweigh(weights, losses, step, n_rows, sample.n_classes > 0)

    def best_round(self, members: Members, alphas: Floats) -> int:
        """The last round whose training error is the least, or for classes, within noise of it.

        Rounds that chase a few wild rows can undo the fit to all the others. A share of wrong
        rows is coarse, though, and margins go on improving while it stands still.
        """
        if self._sample.n_classes:
            errors = np.array(self._vote.errors)
            least = errors.min()
            allowed = least + 2 * math.sqrt(max(least, 0.01) / len(self._sample.rows))
        else:
            errors = MedianBoosted(members, alphas, "").error_curve(self._sample, self._context)
            allowed = errors.min()
        return int(np.flatnonzero(errors <= allowed)[-1]) + 1


class _RunningVote:
    """The share of the training rows that the members so far get wrong, after each round."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._leaders = sample, np.zeros(len(sample), np.int64)
        self._votes = np.zeros((len(sample), sample.n_classes))
        self.errors: list[float] = []

    def add(self, labels: Ints, say: float) -> None:
        _add_votes(labels, say, self._votes, self._leaders)
        wrong = np.not_equal(self._leaders, self._sample.labels).astype(np.float64)
        self.errors.append(_mean_loss(wrong, self._sample.weights))


def _losses(model: Model, sample: Sample, context: Context) -> tuple[Ints | None, Floats]:
    """Any labels, and each row's loss up to 1: wrong or not, or its share of the largest error."""
    if sample.n_classes:
        labels = model.classify(sample.table, context)
        return labels, np.not_equal(labels, sample.labels).astype(np.float64)
    outputs = model.predict(sample.table, context)
    errors: Floats = np.abs(outputs[:, 0] - sample.target) * (sample.weights > 0)
    return None, errors / (errors.max() or 1.0)


@kernel
def _add_votes(labels: Ints, say: float, votes: Floats, leaders: Ints) -> None:
    for row in range(len(labels)):
        votes[row, labels[row]] += say
        if votes[row, labels[row]] > votes[row, leaders[row]]:
            leaders[row] = labels[row]


@kernel
def _mean_loss(losses: Floats, weights: Floats) -> float:
    lost = total = 0.0
    for row in range(len(weights)):
        lost += weights[row] * losses[row]
        total += weights[row]
    return lost / total


@kernel
def _reweigh(
    weights: Floats, losses: Floats, step: float, n_rows: int, all_or_nothing: bool
) -> Floats:
    """Right rows shrink, which after normalising is the same as wrong ones growing, but finite."""
    updated, shrink = np.empty_like(weights), max(math.exp(-step), 1e-200)
    if all_or_nothing:
        for row in range(len(weights)):
            updated[row] = weights[row] * (losses[row] + (1 - losses[row]) * shrink)
    else:
        for row in range(len(weights)):
            updated[row] = weights[row] * math.exp(max(-step * (1 - losses[row]), -460.0))
    scale = n_rows / updated.sum()
    for row in range(len(weights)):
        updated[row] = max(updated[row] * scale, _WEIGHT_FLOOR * (weights[row] > 0))
    return updated
