"""The best model for someone who sets nothing: a stack, chosen from the table's shape.

Boosting is the strongest single method on most tables. Forests steady it where rows are few, and
linear and kernel models win where the truth is smooth. Members drop out as their cost grows.
"""

from typing import Any, Literal, Self

from pydantic import Field

from core.data.table import Shape
from core.ensembles.boosting_defaults import SMALL_TABLE_ROWS
from core.ensembles.forests import ExtraTrees, RandomForest
from core.ensembles.gradient_boosting import GradientBoosting, Power, Quantile
from core.ensembles.stacking import StackingOptions
from core.ensembles.trend import Trend
from core.errors import Unsuitable
from core.learners.linear import Linear
from core.learners.logistic import Logistic
from core.learners.svm import MAX_CLASSES, Svm
from core.model.learner import Learner
from core.objectives.losses import LossName

_MAX_SVM_ROWS = 20_000
_MAX_FOREST_ROWS = 100_000
_COSTLY_CELLS = 5_000_000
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
            shallow = {"max_leaf_nodes": 6, "random_cuts": 0.0}
            members += [GradientBoosting.model_validate(shallow), RandomForest(min_samples_leaf=3)]
            members.append(Svm())
        elif not small and shape.n_classes <= 2:
            members.append(GradientBoosting(max_leaf_nodes=100, random_cuts=0.9))
        # A text's scores are linear in its words, and often best left so.
        if _is_quick(shape) or any(column.kind == "text" for column in shape.columns):
            members.append(_linear(shape))
        if shape.n_rows <= _MAX_FOREST_ROWS:
            members.append(ExtraTrees(n_estimators=200 if small else 100))
        if shape.n_rows <= _MAX_SVM_ROWS:
            members.append(Svm(C=10.0))
        too_many_classes = shape.n_classes > MAX_CLASSES
        return [each for each in members if not (too_many_classes and isinstance(each, Svm))]

    def resolve(self, shape: Shape) -> Self:
        resolved = super().resolve(shape)
        asked = self.loss and self.default_members(shape)[0].resolve(shape).loss_function()
        if asked and resolved.loss_function() != asked:
            raise Unsuitable("With estimators or a final_estimator of your own, leave loss out.")
        return resolved

    def default_folds(self, shape: Shape) -> int:
        return 5 if _is_quick(shape) else 3


def _forecasters(shape: Shape) -> list[Learner]:
    """Later rows lie outside the training rows, where forests and kernel models do badly."""
    members: list[Learner] = [GradientBoosting(), GradientBoosting(max_leaf_nodes=6)]
    trends = [] if shape.n_classes else [Trend(), Trend(mode="multiplicative")]
    return [*members, _linear(shape), *trends]


def _linear(shape: Shape) -> Learner:
    return Logistic() if shape.n_classes else Linear()


def _is_quick(shape: Shape) -> bool:
    n_cells = shape.n_rows * shape.n_features * shape.n_outputs
    return shape.n_rows <= SMALL_TABLE_ROWS and n_cells <= _COSTLY_CELLS
