"""Least squares and ridge regression."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.errors import Unsuitable
from core.learners import affine
from core.learners.preparation import TargetScale
from core.model.learner import Learner, Model, Reads
from core.runtime.context import Context

_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class LinearModel(Model, tag="linear_model"):
    function: affine.Affine
    scale: TargetScale

    def predict(self, table: Table, context: Context) -> Floats:
        return self.scale.undo(self.function.scores(table, context))


class Linear(Learner):
    """Least squares or ridge regression, on standardised numbers and one-hot categories."""

    method: Literal["linear"] = Field("linear", description="The method.", examples=["linear"])
    alpha: float = Field(
        1.0,
        ge=0,
        le=1e12,
        description="The strength of the ridge penalty; 0 is ordinary least squares.",
        examples=[1.0],
    )

    @property
    def reads(self) -> Reads:
        return "smooth"

    def resolve(self, shape: Shape) -> Self:
        if shape.n_classes:
            raise Unsuitable(
                "`linear` predicts numbers, and this target has classes. Use `logistic`."
            )
        return self

    def fit(self, sample: Sample, seed: int, context: Context) -> LinearModel:
        scale = TargetScale.fit(sample)
        target = scale.apply(sample.target[sample.rows])
        function = affine.fit_affine(
            sample, target, np.zeros(1), _squared_loss, self.alpha, _TOLERANCE, context
        )
        return LinearModel(function, scale)

    def memory(self, shape: Shape) -> tuple[int, int]:
        return affine.memory(shape)


def _squared_loss(scores: Floats, target: Floats, weights: Floats) -> tuple[float, Floats, float]:
    residuals = scores - target
    slopes = residuals * weights
    return float(np.vdot(slopes, residuals)) / 2, slopes, weights.sum()
