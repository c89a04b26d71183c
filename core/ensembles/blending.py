"""A stack's default final learner: the weighted average that is best by the job's metric."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import scipy

from core.arrays import Floats
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.ensembles.base import add_up
from core.model.learner import Learner, Model
from core.runtime.context import Context

_STEPS = 1.0, 0.4, 0.2, 0.1, 0.05, 0.02
_DOUBTED_ROWS = 80
"""Weights are fitted as if there were so many more rows, on which the members erred apart."""
_LEAST_WEIGHT = 0.15
"""A member's gain goes as the square of its weight."""


@dataclass(frozen=True, eq=False)
class Blended(Model, tag="blended"):
    weights: Floats
    """One for each member: none is negative, and they add up to 1."""

    def member_shares(self) -> Floats:
        return self.weights

    def predict(self, table: Table, context: Context) -> Floats:
        by_member = np.stack(np.split(table.values, len(self.weights), axis=1))
        return add_up(by_member * self.weights[:, None, None])


class Blend(Learner):
    sparing: bool = False
    """For members that are yet to be fitted: give weight only to those that are worth their time,
    and trust few rows less, since their stand-ins are noisy."""

    def fit(self, sample: Sample, seed: int, context: Context) -> Blended:
        sample = sample.take(sample.rows)
        by_member = sample.table.values.reshape(len(sample), -1, sample.n_outputs)
        shrinkage = _DOUBTED_ROWS / len(sample) if self.sparing else 1e-6
        weights = _least_squares(by_member, sample, shrinkage)
        if sample.metric.name not in ("brier", "rmse"):
            weights = _improved(weights, by_member, sample)
        return Blended(_without_light(weights) if self.sparing else weights)

    def memory(self, shape: Shape) -> tuple[int, int]:
        return 8 * shape.n_features, 24 * shape.n_rows * shape.n_features


def _least_squares(by_member: Floats, sample: Sample, shrinkage: float) -> Floats:
    truth = sample.task.ideal_outputs(sample.target)
    errors = (by_member - truth[:, None]) * np.sqrt(sample.weights)[:, None, None]
    errors /= np.abs(errors).max() or 1.0
    products = np.einsum("rak,rbk->ab", errors, errors)
    # The weights that minimise w'Pw and add up to 1 are a non-negative least squares
    # solution, rescaled. Shrinkage shares the weight between members that are alike.
    n_members = len(products)
    products = products / (products.diagonal().min() or 1.0)
    products += np.diag(products.diagonal() * shrinkage + 1e-12)
    system = np.vstack([np.linalg.cholesky(products).T, np.ones(n_members)])
    weights = scipy.optimize.nnls(system, np.append(np.zeros(n_members), 1.0))[0]
    shares: Floats = weights / weights.sum()
    return shares


def _without_light(weights: Floats) -> Floats:
    for member in np.argsort(weights, kind="stable"):
        if weights[member] < _LEAST_WEIGHT * weights.sum():
            weights[member] = 0
    shares: Floats = weights / weights.sum()
    return shares


def _improved(weights: Floats, by_member: Floats, sample: Sample) -> Floats:
    """Shift weight between pairs of members, in shrinking steps, while the metric gets better.

    It needs no gradient, since metrics such as the area under a curve have none.
    """

    def badness(weights: Floats) -> float:
        outputs = np.einsum("rmk,m->rk", by_member, weights)
        return sample.metric.badness(sample.predicted(outputs, outputs.argmax(axis=1)))

    least = badness(weights)
    for step in _STEPS:
        for giver, taker in permutations(range(len(weights)), 2):
            if moved := min(step, weights[giver]):
                shifted = weights.copy()
                shifted[[giver, taker]] += -moved, moved
                if (found := badness(shifted)) < least:
                    weights, least = shifted, found
    return weights
