"""The options of the SVM, and its fit: one machine for regression or for each pair of classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, count
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.sample import Sample, Shape
from core.data.splitters import folds
from core.errors import Unsuitable
from core.learners.preparation import Preparation, TargetScale
from core.learners.svm.dual import CACHE_BYTES, Dual
from core.learners.svm.model import Supports, SvmClassifier, SvmRegressor
from core.learners.svm.platt import HeldOut, fit_sigmoids
from core.learners.svm.similarity import RBF, Formula, Points, mean_overlaps
from core.model.learner import Learner, Model, Part, Reads, Rehearsal
from core.runtime.context import Context

MAX_ROWS = 50_000
MAX_CLASSES = 100

_N_FOLDS = 5
_ENOUGH_HELD_OUT = 200
"""A pair's sigmoid gets no more folds once its smaller class has given this many decisions."""
_FOLD_TOLERANCE = 0.05
"""Decisions that only fit a sigmoid need not be exact."""
_REHEARSAL_TOLERANCE = 0.2


class Svm(Learner):
    """A kernel support vector machine, on standardised numbers and one-hot categories."""

    method: Literal["svm"] = Field("svm", description="The method.", examples=["svm"])
    kernel: Literal["rbf", "linear", "poly"] = Field(
        "rbf", description="How the similarity of two rows is measured.", examples=["rbf"]
    )
    C: float = Field(
        1.0,
        ge=1e-6,
        le=1e6,
        description="The cost of a training error: smaller gives a smoother model.",
        examples=[1.0],
    )
    gamma: Annotated[float, Field(gt=0, le=1e6)] | Literal["scale", "auto"] = Field(
        "scale",
        description="The scale of the `rbf` and `poly` kernels: a number, `scale` for 1 over the "
        "prepared columns' total variance, or `auto` for 1 over their number.",
        examples=["scale"],
    )
    degree: int = Field(
        3, ge=1, le=10, description="The degree of the `poly` kernel.", examples=[3]
    )
    coef0: float = Field(
        0.0, ge=0, le=1e6, description="The constant term of the `poly` kernel.", examples=[1.0]
    )
    epsilon: float = Field(
        0.1,
        ge=0,
        le=10,
        description="In regression, errors up to this many of the target's standard deviations "
        "cost nothing.",
        examples=[0.1],
    )
    tol: float = Field(
        1e-3,
        ge=1e-6,
        lt=1,
        description="The solver stops when no row is further than this from optimal.",
        examples=[0.001],
    )

    @property
    def reads(self) -> Reads:
        return "kernel"

    def resolve(self, shape: Shape) -> Self:
        if shape.n_rows > MAX_ROWS:
            raise Unsuitable(
                f"`svm` trains on at most {MAX_ROWS:,} rows, and would get {shape.n_rows:,}. Use "
                "`bagging` with `svm` as its `estimator` and a small `max_samples`."
            )
        if shape.n_classes > MAX_CLASSES:
            raise Unsuitable(
                f"`svm` takes at most {MAX_CLASSES} classes, and the target has "
                f"{shape.n_classes:,}. Use `random_forest` or `logistic`."
            )
        return self

    def memory(self, shape: Shape) -> tuple[int, int]:
        model = 8 * shape.n_rows * (shape.n_features + shape.n_outputs + 1)
        # Classes are told apart in pairs, and each pair caches the kernel among its own rows.
        n_rows = shape.n_rows * min(3 / max(shape.n_classes, 1), 1)
        return model, model + min(CACHE_BYTES, int(4 * n_rows**2))

    def fit(self, sample: Sample, seed: int, context: Context) -> Model:
        preparation = Preparation.fit(sample)
        formula = self._formula(preparation)
        rows = sample.rows
        if sample.n_classes:
            rows = rows[np.argsort(sample.labels[rows], kind="stable")]
        points = Points.of(*preparation.apply(sample.table, rows), formula)
        costs = self.C * sample.weights[rows].clip(1e-100, 1e100)
        problem = _Problem(sample, rows, preparation, formula, points, costs, self.tol)
        if sample.n_classes:
            return problem.classify(seed, context)
        return problem.regress(self.epsilon, context)

    def rehearse(self, parts: Sequence[Part], seed: int, context: Context) -> Rehearsal:
        rough = self.model_copy(update={"tol": max(self.tol, _REHEARSAL_TOLERANCE)})
        return Rehearsal(Learner.rehearse(rough, parts, seed, context).models, self)

    def _formula(self, preparation: Preparation) -> Formula:
        shares, n_numbers = preparation.shares, len(preparation.numeric)
        if self.kernel == "linear":
            return Formula(1, 1.0, 0.0, *mean_overlaps(preparation))
        if self.gamma == "scale":
            gamma = 1 / max(n_numbers + float((shares * (1 - shares)).sum()), 1e-6)
        elif self.gamma == "auto":
            gamma = 1 / max(n_numbers + int(np.count_nonzero(shares)), 1)
        else:
            gamma = float(self.gamma)
        degree = RBF if self.kernel == "rbf" else self.degree
        return Formula(degree, gamma, float(self.coef0), *mean_overlaps(preparation))


@dataclass(frozen=True)
class _Problem:
    sample: Sample
    rows: Ints
    """The sample's rows by class, which is the order of `points` and `costs`."""
    preparation: Preparation
    formula: Formula
    points: Points
    costs: Floats
    tolerance: float

    def regress(self, epsilon: float, context: Context) -> SvmRegressor:
        scale = TargetScale.fit(self.sample)
        target = scale.apply(self.sample.target[self.rows])
        dual = Dual(self.points, self.formula, target, float(epsilon))
        dual.solve(-self.costs, self.costs, self.tolerance, context)
        supports = self._supports(np.array([0, len(target)]), dual.coefficients[None])
        return SvmRegressor(supports, dual.intercept, scale)

    def classify(self, seed: int, context: Context) -> SvmClassifier:
        present, starts = np.unique(self.sample.labels[self.rows], return_index=True)
        bounds = np.append(starts, len(self.rows))
        members = np.split(np.arange(len(self.rows)), starts[1:])
        fold = folds(self.sample, _N_FOLDS, seed)[self.rows]
        weights = self.costs / self.costs.mean()
        pairs = list(combinations(range(len(present)), 2))
        coefficients = np.zeros((len(present) - 1, len(self.rows)))
        finished = count(1)

        def fit_pair(pair: tuple[int, int]) -> tuple[float, HeldOut]:
            a, b = pair
            both = np.concatenate([members[a], members[b]])
            signs = np.where(both < bounds[b], 1.0, -1.0)
            dual = Dual(self.points.take(both), self.formula, signs, 0.0)
            costs, own = signs * self.costs[both], context if len(pairs) == 1 else context.inner()
            decisions = _solve_by_folds(dual, costs, fold[both], self.tolerance, own)
            coefficients[np.where(signs > 0, b - 1, a), both] = dual.coefficients
            context.advance(next(finished) / len(pairs))
            held = ~np.isnan(decisions)
            is_first = (signs[held] + 1) / 2
            return dual.intercept, HeldOut(decisions[held], is_first, weights[both[held]])

        fitted = context.map(fit_pair, pairs)
        intercepts = np.array([intercept for intercept, _ in fitted])
        slopes, offsets = intercepts, intercepts
        if fitted:
            slopes, offsets = fit_sigmoids([held for _, held in fitted], context.inner())
        supports = self._supports(bounds, coefficients)
        return SvmClassifier(supports, intercepts, slopes, offsets, present, self.sample.n_classes)

    def _supports(self, bounds: Ints, coefficients: Floats) -> Supports:
        used = np.flatnonzero(coefficients.any(axis=0))
        degree, gamma, coef0, *_ = self.formula
        kept = (self.points.take(used), np.searchsorted(used, bounds), coefficients.take(used, 1))
        return Supports(self.preparation, degree, gamma, coef0, *kept)


def _solve_by_folds(
    dual: Dual, signed_costs: Floats, fold: Ints, tolerance: float, context: Context
) -> Floats:
    """Solve without one fold at a time, then on all rows. Gives the held-out decisions, or NaN."""
    low, high = np.minimum(signed_costs, 0), np.maximum(signed_costs, 0)
    smaller = min(np.count_nonzero(low), np.count_nonzero(high))
    n_folds = min(_N_FOLDS, -(-_ENOUGH_HELD_OUT * _N_FOLDS // int(smaller)))
    stretches = [
        context.part(n / (n_folds + 1), (n + 1) / (n_folds + 1)) for n in range(n_folds + 1)
    ]
    decisions = np.full(len(fold), np.nan)
    for number in range(n_folds):
        kept = fold != number
        if low[kept].any() and high[kept].any():
            dual.restart()
            dual.solve(low * kept, high * kept, max(tolerance, _FOLD_TOLERANCE), stretches[number])
            decisions[~kept] = dual.decisions[~kept]
    dual.solve(low, high, tolerance, stretches[-1])
    return decisions
