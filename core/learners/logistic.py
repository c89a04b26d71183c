"""Logistic regression with an L2 penalty: one score for two classes, multinomial for more."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field
from scipy.special import softmax

from core.arrays import Floats, Ints
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.errors import Unsuitable
from core.learners import affine
from core.model.learner import Learner, Model, Reads
from core.runtime.context import Context

_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class LogisticModel(Model, tag="logistic_model"):
    function: affine.Affine
    scored: Ints
    """The class that each of the function's outputs belongs to."""
    fixed_scores: Floats
    """For the others: 0 for the first of two classes, and -inf for one that had no rows."""

    def predict(self, table: Table, context: Context) -> Floats:
        scores = np.tile(self.fixed_scores, (len(table), 1))
        scores[:, self.scored] = self.function.scores(table, context)
        probabilities: Floats = softmax(scores, axis=1)
        return probabilities


class Logistic(Learner):
    """Logistic regression, on standardised numbers and one-hot categories."""

    method: Literal["logistic"] = Field(
        "logistic", description="The method.", examples=["logistic"]
    )
    C: float = Field(
        1.0,
        ge=1e-12,
        le=1e12,
        description="The inverse strength of the L2 penalty: smaller gives a smoother model.",
        examples=[1.0],
    )

    @property
    def reads(self) -> Reads:
        return "smooth"

    def resolve(self, shape: Shape) -> Self:
        if not shape.n_classes:
            raise Unsuitable(
                "`logistic` predicts classes, and this target is a number. Use `linear`."
            )
        return self

    def fit(self, sample: Sample, seed: int, context: Context) -> LogisticModel:
        labels = sample.labels[sample.rows]
        totals = np.bincount(labels, sample.weights[sample.rows], sample.n_classes)
        present = np.flatnonzero(totals)
        target = np.searchsorted(present, labels).astype(np.float64)
        priors = np.log(totals[present])
        if len(present) == 2:
            scored, intercepts, loss = present[1:], np.diff(priors), _binary_loss
        else:
            scored, intercepts, loss = present, priors - priors.mean(), _multinomial_loss
        function = affine.fit_affine(
            sample, target, intercepts, loss, 1 / self.C, _TOLERANCE, context
        )
        return LogisticModel(function, scored, np.where(totals > 0, 0, -np.inf))

    def memory(self, shape: Shape) -> tuple[int, int]:
        return affine.memory(shape)


def binary_log_loss(scores: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Each score's loss and its probability, at the cost of one exponential."""
    odds = np.exp(-np.abs(scores))
    losses = np.log(1 + odds) + np.maximum(scores, 0) - target * scores
    return losses, 0.5 + np.copysign(1 / (1 + odds) - 0.5, scores)


def _binary_loss(scores: Floats, target: Floats, weights: Floats) -> tuple[float, Floats, float]:
    losses, probabilities = binary_log_loss(scores, target)
    curvature = np.vdot(probabilities * (1 - probabilities), weights)
    return float(np.vdot(losses, weights)), (probabilities - target) * weights, float(curvature)


def _multinomial_loss(
    scores: Floats, target: Floats, weights: Floats
) -> tuple[float, Floats, float]:
    true = (target.astype(np.int64), np.arange(len(target)))
    scores -= scores.max(axis=0)
    true_scores = scores[true]
    odds = np.exp(scores, out=scores)
    totals = odds.sum(axis=0)
    impurity = 1 - np.einsum("kr,kr->r", odds, odds) / totals**2
    slopes = np.multiply(odds, weights / totals, out=odds)
    slopes[true] -= weights
    loss = float(weights @ (np.log(totals) - true_scores))
    return loss, slopes, float(weights @ impurity) / len(scores)
