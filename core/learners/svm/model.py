"""Fitted support vector machines."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Floats, Ints
from core.data.table import Table
from core.learners.preparation import Preparation, TargetScale
from core.learners.svm.platt import couple
from core.learners.svm.similarity import Arrays, Formula, Points, mean_overlaps, similarities
from core.model.learner import Model
from core.model.stored import Stored
from core.runtime.context import Context
from core.runtime.jit import inline, kernel

_WORK_PER_BLOCK = 1 << 26


@dataclass(frozen=True, eq=False)
class Supports(Stored, tag="supports"):
    """The support vectors of every pair of classes, each stored once. Regression has one class."""

    preparation: Preparation
    degree: int
    gamma: float
    coef0: float
    points: Points
    bounds: Ints
    """Class c has the points from `bounds[c]` to `bounds[c + 1]`."""
    coefficients: Floats
    """(classes - 1, points): each point's coefficient against the other classes, in order."""

    @cached_property
    def formula(self) -> Formula:
        return Formula(self.degree, self.gamma, self.coef0, *mean_overlaps(self.preparation))

    def evaluate(
        self, table: Table, finish: Callable[[Floats], Floats], context: Context
    ) -> Floats:
        """`finish` gets blocks of (rows, classes, classes - 1) weighted sums of similarities."""
        shape = (len(self.bounds) - 1, len(self.coefficients))
        work = len(self.points.norms) * (table.n_features + shape[0]) + 64 * shape[0] ** 2
        size = min(max(1, _WORK_PER_BLOCK // work), 4096)

        def block(bounds: tuple[int, int]) -> Floats:
            rows = np.arange(*bounds)
            new = Points.of(*self.preparation.apply(table, rows), self.formula)
            sums, scratch = np.empty((len(rows), *shape)), np.empty(len(self.points.norms))
            supports = (self.points.arrays, self.bounds, self.coefficients)
            _weigh(new.arrays, supports, self.formula, scratch, sums)
            return finish(sums)

        return np.concatenate(context.map_blocks(block, len(table), size))


@dataclass(frozen=True, eq=False)
class SvmRegressor(Model, tag="svm_regressor"):
    supports: Supports
    intercept: float
    scale: TargetScale

    def predict(self, table: Table, context: Context) -> Floats:
        sums = self.supports.evaluate(table, lambda sums: sums[:, 0], context)
        return self.scale.undo(sums + self.intercept)


@dataclass(frozen=True, eq=False)
class SvmClassifier(Model, tag="svm_classifier"):
    supports: Supports
    intercepts: Floats
    slopes: Floats
    offsets: Floats
    present: Ints
    """The classes that had rows."""
    n_classes: int

    def predict(self, table: Table, context: Context) -> Floats:
        def finish(sums: Floats) -> Floats:
            return couple(self.decisions(sums) * self.slopes + self.offsets, len(self.present))

        probabilities = np.zeros((len(table), self.n_classes))
        probabilities[:, self.present] = self.supports.evaluate(table, finish, context)
        return probabilities

    def decisions(self, sums: Floats) -> Floats:
        """(rows, pairs), positive for a pair's first class."""
        a, b = np.triu_indices(len(self.present), 1)
        return sums[:, a, b - 1] + sums[:, b, a] + self.intercepts


@kernel
def _weigh(
    new: Arrays,
    supports: tuple[Arrays, Ints, Floats],
    formula: Formula,
    scratch: Floats,
    sums: Floats,
) -> None:
    points, bounds, coefficients = supports
    for row in range(len(sums)):
        similarities(new, row, points, formula, scratch)
        for own in range(len(bounds) - 1):
            near = scratch[bounds[own] : bounds[own + 1]]
            for other in range(len(coefficients)):
                weights = coefficients[other, bounds[own] : bounds[own + 1]]
                sums[row, own, other] = _dot(weights, near)


@inline
def _dot(x: Floats, y: Floats) -> float:
    """Four running sums, so that no addition waits for the last."""
    a = b = c = d = 0.0
    for quarter in range(len(x) // 4):
        i = 4 * quarter
        a += x[i] * y[i]
        b += x[i + 1] * y[i + 1]
        c += x[i + 2] * y[i + 2]
        d += x[i + 3] * y[i + 3]
    for i in range(len(x) // 4 * 4, len(x)):
        a += x[i] * y[i]
    return (a + b) + (c + d)
