"""The best model for someone who sets nothing: a stack, chosen from the table's shape.

Boosting is the strongest single method on most tables. Forests steady it where rows are few, and
linear and kernel models win where the truth is smooth. Each candidate rehearses on a few folds, and
only those that earn a weight there are fitted in earnest.
"""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.ensembles.base import Listener
from core.ensembles.blending import Blend, Blended
from core.ensembles.boosting_defaults import SMALL_TABLE_ROWS
from core.ensembles.cross_fitting import telling_folds
from core.ensembles.forests import ExtraTrees
from core.ensembles.gradient_boosting import GradientBoosting, Power, Quantile
from core.ensembles.rehearsing import fit_all, rehearse_all
from core.ensembles.stacking import Stacked, StackingOptions
from core.ensembles.trend import Trend
from core.errors import Unsuitable
from core.learners.linear import Linear
from core.learners.logistic import Logistic
from core.learners.svm import MAX_CLASSES, Svm
from core.model.learner import Learner, filled
from core.objectives.losses import LossName
from core.runtime.context import Context

_TINY_TABLE_ROWS = 2000
_MAX_SVM_ROWS = 20_000
_MAX_FOREST_ROWS = 100_000
_COSTLY_CELLS = 5_000_000
_TESTED_ROWS = 2000
_SVM_TOLERANCE = 0.05
_ONE_LOSS: list[dict[str, Any]] = [
    {},
    {"max_leaf_nodes": 3, "random_cuts": 0.5},
    {"max_leaf_nodes": 6, "random_cuts": 1.0},
]
"""The other methods have no loss to choose, and counts often have weak signals: so, small trees."""


class Auto(StackingOptions):
    """A stack whose members and folds suit the table. It needs no options."""

    method: Literal["auto"] = Field("auto", description="The method.", examples=["auto"])
    loss: LossName | None = Field(
        None,
        description="A loss of gradient boosting, such as `poisson`. The members are then all "
        "boostings with it. Default: none, or `poisson` with an `exposure`.",
        examples=[None],
    )
    quantile: Quantile = None
    power: Power = None

    def default_members(self, shape: Shape) -> list[Learner]:
        loss = self.model_dump(include={"loss", "quantile", "power"}, exclude_none=True)
        if loss or shape.has_exposure:
            return [GradientBoosting.model_validate(loss | each) for each in _ONE_LOSS]
        if shape.has_times:
            return _forecasters(shape)
        small = shape.n_rows <= SMALL_TABLE_ROWS
        members: list[Learner] = [GradientBoosting()]
        if _is_quick(shape):
            members.append(GradientBoosting(max_leaf_nodes=6, random_cuts=0.0))
        elif not small and shape.n_classes <= 2:
            members.append(GradientBoosting(max_leaf_nodes=100, random_cuts=0.9))
        # A text's scores are linear in its words, and often best left so.
        if _is_quick(shape) or any(column.kind == "text" for column in shape.columns):
            members.append(_linear(shape))
        if shape.n_rows <= _MAX_FOREST_ROWS:
            members.append(_forest(shape))
        if shape.n_rows <= _MAX_SVM_ROWS and shape.n_classes <= MAX_CLASSES:
            costs = (1.0, 10.0) if _is_quick(shape) else (10.0,)
            members += [Svm(C=cost, tol=_SVM_TOLERANCE) for cost in costs]
        return members

    def resolve(self, shape: Shape) -> Self:
        resolved = super().resolve(shape)
        asked = self.loss and self.default_members(shape)[0].resolve(shape).loss_function()
        if asked and resolved.loss_function() != asked:
            raise Unsuitable("With estimators or a final_estimator of your own, leave loss out.")
        return resolved

    def default_folds(self, shape: Shape) -> int:
        return 3 if shape.has_times and not _is_quick(shape) else 5

    def memory(self, shape: Shape) -> tuple[int, int]:
        """About half of the members earn a weight, and only those are fitted in full."""
        models, working = super().memory(shape)
        return models if self.final_estimator else models // 2, working

    def working_memory(self, shape: Shape, threads: int) -> int:
        return super().working_memory(shape, threads) // (1 if self.final_estimator else 2)

    def grow(
        self, sample: Sample, seed: int, context: Context, listener: Listener | None
    ) -> Stacked:
        if self.final_estimator:
            return super().grow(sample, seed, context, listener)
        folds = telling_folds(self.folds(sample, seed), sample, _TESTED_ROWS)
        said, settled = rehearse_all(
            filled(self.estimators), sample, folds, derive(seed, -3), context.part(0, 0.35)
        )
        blend = self.combine(
            Blend(sparing=True), said, sample, seed, context.part(0.35, 0.4), listener
        )
        weights = filled(blend.member_shares())
        kept = np.flatnonzero(weights).tolist()
        models = fit_all([settled[place] for place in kept], sample, seed, context.part(0.4, 1))
        return Stacked(tuple(models), Blended(weights[kept]), tuple(kept))


def _forecasters(shape: Shape) -> list[Learner]:
    """Later rows lie outside the training rows, where forests and kernel models do badly."""
    members: list[Learner] = [GradientBoosting(), GradientBoosting(max_leaf_nodes=6)]
    trends = [] if shape.n_classes else [Trend(), Trend(mode="multiplicative")]
    return [*members, _linear(shape), *trends]


def _forest(shape: Shape) -> Learner:
    """A full regression tree has a leaf for each row, which many rows make slow and large."""
    if shape.n_rows <= _TINY_TABLE_ROWS:
        return ExtraTrees(n_estimators=200)
    full = shape.n_classes or shape.n_rows <= SMALL_TABLE_ROWS
    return ExtraTrees(n_estimators=100, min_samples_leaf=1 if full else 3)


def _linear(shape: Shape) -> Learner:
    return Logistic() if shape.n_classes else Linear()


def _is_quick(shape: Shape) -> bool:
    n_cells = shape.n_rows * shape.n_features * shape.n_outputs
    return shape.n_rows <= SMALL_TABLE_ROWS and n_cells <= _COSTLY_CELLS
