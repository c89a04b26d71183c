"""Stacking (Wolpert, 1992): a final learner, fitted to its members' out-of-fold predictions."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.data.splitters import Fold, cross_validation
from core.data.table import Table
from core.ensembles.base import Ensemble, HeldOutMember, Listener, OutOfFold
from core.ensembles.blending import Blend
from core.ensembles.cross_fitting import CrossFit, cross_fit
from core.ensembles.forests import RandomForest
from core.ensembles.gradient_boosting import GradientBoosting
from core.errors import Unsuitable
from core.model.learner import Capability, Learner, Model, Reads, filled
from core.model.members import ModelList
from core.runtime.context import Context

if TYPE_CHECKING:
    from core.catalogue import AnyLearner


@dataclass(frozen=True, eq=False)
class Stacked(Model, tag="stacked"):
    members: tuple[Model, ...]
    final: Model
    places: tuple[int, ...] | None = None

    def predict(self, table: Table, context: Context) -> Floats:
        outputs = [member.predict(table, context) for member in self.members]
        return self.final.predict(_side_by_side(outputs), context)

    def decide(self, outputs: Floats) -> Ints:
        return self.final.decide(outputs)

    @property
    def n_members(self) -> int:
        return len(self.members)

    def as_members(self) -> ModelList:
        return ModelList(self.members, hard=False)

    def member_shares(self) -> Floats | None:
        return _shares(self.final)

    def member_places(self) -> tuple[int, ...] | None:
        return self.places


class StackingOptions(Ensemble):
    """All of stacking but the choice of members when none are given."""

    estimators: "list[AnyLearner] | None" = Field(
        None,
        min_length=1,
        max_length=100,
        description="The members. Default: a random forest and gradient boosting; in `auto`, "
        "by the table's shape.",
        examples=[[{"method": "random_forest"}, {"method": "gradient_boosting"}]],
    )
    final_estimator: "AnyLearner | None" = Field(
        None,
        description="What combines the members. Default: a non-negative weighted average.",
        examples=[None],
    )
    cv: int | None = Field(
        None,
        ge=2,
        le=100,
        description="The number of folds. Default: 5; `auto` tries only the first few on a "
        "large table.",
        examples=[5],
    )

    @property
    def capabilities(self) -> set[Capability]:
        return {"members"}

    @property
    def reads(self) -> Reads:
        return "columns"

    @abstractmethod
    def default_members(self, shape: Shape) -> list[Learner]: ...

    def default_folds(self, shape: Shape) -> int:
        return 5

    def resolve(self, shape: Shape) -> Self:
        cv = self.cv or max(2, min(self.default_folds(shape), shape.n_rows))
        if shape.n_rows < cv:
            raise Unsuitable(f"cv is {cv}, but there are only {shape.n_rows} training rows.")
        members = self.estimators or self.default_members(shape)
        final = self.final_estimator and self.final_estimator.resolve(
            _final_shape(shape, len(members))
        )
        resolved = [member.resolve(shape) for member in members]
        return self.model_copy(update={"estimators": resolved, "final_estimator": final, "cv": cv})

    def nested(self) -> list[tuple[Learner, int]]:
        learners = [*filled(self.estimators), self.final_estimator]
        return [(learner, filled(self.cv) + 1) for learner in learners if learner]

    def memory(self, shape: Shape) -> tuple[int, int]:
        final = (self.final_estimator or Blend()).memory(
            _final_shape(shape, len(filled(self.estimators)))
        )
        models = sum(member.memory(shape)[0] for member in filled(self.estimators))
        return models + final[0], self.working_memory(shape, 1)

    def working_memory(self, shape: Shape, threads: int) -> int:
        """The members are fitted side by side, and then what combines them."""
        needs = [sum(member.memory(shape)) for member in filled(self.estimators)]
        fitting = sum(sorted(needs * (filled(self.cv) + 1))[-threads:])
        final_shape = _final_shape(shape, len(needs))
        combining = sum((self.final_estimator or Blend()).memory(final_shape))
        return 24 * shape.n_rows * final_shape.n_features + max(fitting, combining)

    def grow(
        self, sample: Sample, seed: int, context: Context, listener: Listener | None
    ) -> Stacked:
        folds, learners = self.folds(sample, seed), filled(self.estimators)
        members = cross_fit(learners, sample, folds, seed, context.part(0, 0.95))
        combiner = self.final_estimator or Blend()
        final = self.combine(combiner, members, sample, seed, context.part(0.95, 1), listener)
        return Stacked(tuple(members.models), final)

    def folds(self, sample: Sample, seed: int) -> list[Fold]:
        if folds := cross_validation(sample, filled(self.cv), derive(seed, -1)):
            return folds
        raise Unsuitable(
            "Stacking needs at least two groups, or two times, to have rows that a member did "
            "not see."
        )

    def combine(
        self,
        combiner: Learner,
        members: CrossFit,
        sample: Sample,
        seed: int,
        context: Context,
        listener: Listener | None,
    ) -> Model:
        """Fit the final learner. For a listener it is cross-validated too, on the same outputs."""
        stacked = replace(sample, table=_side_by_side(members.outputs), allowed_features=None)
        stacked = stacked.only(members.tested)
        if not listener:
            return combiner.fit(stacked, derive(derive(seed, -2), 0), context.inner())
        folds = cross_validation(stacked, filled(self.cv), derive(seed, -1))
        here = replace(context, cluster=None)
        combined = cross_fit([combiner], stacked, folds, derive(seed, -2), here)
        [final], [outputs] = combined.models, combined.outputs
        if combined.tested.any():
            methods = [each.method_name for each in filled(self.estimators)]
            shares = _shares(final)
            weights = [None] * len(methods) if shares is None else shares.tolist()
            told = list(map(HeldOutMember, methods, members.outputs, members.labels, weights))
            listener(OutOfFold(combined.tested, told, outputs))
        return final


class Stacking(StackingOptions):
    """Several learners, and a final one that learns how to combine them."""

    method: Literal["stacking"] = Field(
        "stacking", description="The method.", examples=["stacking"]
    )

    def default_members(self, shape: Shape) -> list[Learner]:
        return [RandomForest(), GradientBoosting()]


def _shares(final: Model) -> Floats | None:
    """A final model with members of its own weighs those, and not the stack's."""
    return None if final.as_members() else final.member_shares()


def _final_shape(shape: Shape, n_members: int) -> Shape:
    return replace(shape, n_levels=(0,) * (n_members * shape.n_outputs), columns=())


def _side_by_side(outputs: list[Floats]) -> Table:
    values = np.concatenate(outputs, axis=1)
    return Table(values, np.zeros(values.shape[1], np.int64))
