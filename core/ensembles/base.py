"""What all ensembles share: the sum of votes as a model, and what they report while they grow."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.sample import Sample
from core.data.table import Table
from core.learners.tree import TreeModel
from core.model.learner import Learner, Model
from core.model.members import ROWS_PER_BLOCK, Members, ModelList, Scale, WeightedSum
from core.objectives.loss import Link
from core.runtime.context import Context
from core.trees.joining import join


@dataclass(frozen=True, eq=False)
class Summed(Model):
    """A model that starts from a baseline and adds its members' weighted votes."""

    members: Members
    weights: Floats
    baseline: Floats
    """One number for each output."""

    def predict(self, table: Table, context: Context) -> Floats:
        return self.finish(
            self.members.total(table, self.weights, self.baseline, context), self.n_members
        )

    @abstractmethod
    def finish(self, sums: Floats, n_votes: Floats | int) -> Floats:
        """Turn (rows, outputs) sums into predictions."""

    @property
    def n_members(self) -> int:
        return len(self.members)

    def as_members(self) -> Members:
        return self.members


@dataclass(frozen=True, eq=False)
class Boosted(Summed, tag="boosted"):
    """Scores that are the prediction or its logarithm, or give probabilities by a softmax."""

    members_per_round: int
    sharpness: float
    """The softmax's inverse temperature."""
    stop_reason: str
    link: Link = "identity"

    def predict(self, table: Table, context: Context) -> Floats:
        outputs = super().predict(table, context)
        if self.link == "log" and table.exposure is not None:
            outputs *= table.exposure[:, None]
        return outputs

    def finish(self, sums: Floats, n_votes: Floats | int) -> Floats:
        if self.link == "log":
            return np.exp(sums)
        if sums.shape[1] == 1:
            return sums
        return softmax(sums if self.sharpness == 1 else sums * self.sharpness)

    @property
    def n_members(self) -> int:
        return len(self.members) // self.members_per_round

    def as_sum(self) -> WeightedSum:
        if len(self.baseline) == 1:
            scale: Scale = "log" if self.link == "log" else "value"
            return WeightedSum(self.members, self.weights, self.baseline, scale)
        factor = self.sharpness
        return WeightedSum(self.members, self.weights * factor, self.baseline * factor, "log_odds")

    def member_shares(self) -> Floats:
        return self.weights / float(self.weights.sum())


def softmax(scores: Floats) -> Floats:
    """SciPy's adds eight or more classes in another order, which would change stored models."""
    if len(scores) > ROWS_PER_BLOCK:
        shares = np.empty(scores.shape)
        for start in range(0, len(scores), ROWS_PER_BLOCK):
            rows = slice(start, start + ROWS_PER_BLOCK)
            shares[rows] = softmax(scores[rows])
        return shares
    # NumPy is slow to reduce short rows, so the classes go first.
    by_class = np.ascontiguousarray(scores.T)
    powers = np.exp(by_class - by_class.max(axis=0))
    return np.ascontiguousarray((powers / add_up(powers)).T)


def add_up(by_class: Floats) -> Floats:
    """The sum of the rows, in an order that does not depend on their length as `sum`'s does."""
    total: Floats = np.add.accumulate(by_class, axis=0)[-1]
    return total


def as_members(models: Sequence[Model], hard: bool, context: Context) -> Members:
    """Trees become one flat forest."""
    forests = [model.forest for model in models if isinstance(model, TreeModel)]
    if not forests:
        return ModelList(tuple(models), hard)
    forest = join(forests, context)
    return forest.hardened() if hard else forest


@dataclass(frozen=True)
class NewMembers:
    """The members that were fitted since the listener was last called."""

    members: Members
    weights: Floats
    baseline: Floats | None
    """None if the votes are not summed, so that errors can only be scored at the end."""
    members_per_round: int = 1
    trace: dict[str, list[Any]] = field(default_factory=dict)
    """As `NewPoints.points`. The members are not run over a sample whose curve is here."""
    link: Link = "identity"


@dataclass(frozen=True)
class NewPoints:
    """From an ensemble that scores its own members: the listener runs nothing."""

    points: dict[str, list[Any]]
    """By the name of a field of `Curves`: one for each member since the last call."""


@dataclass(frozen=True)
class Predictions:
    """What the finished model would predict, where the ensemble knows that already."""

    name: str
    """Of the rows: `train`, `test` or `oob`."""
    outputs: Floats
    rows: Mask | None = None
    """The rows that have one, if not all."""


@dataclass(frozen=True)
class HeldOutMember:
    """What one member of a stack says out of fold."""

    method: str
    outputs: Floats
    labels: Ints
    weight: float | None = None
    """Its share, if the stack is a weighted average."""


@dataclass(frozen=True)
class OutOfFold:
    """Predictions on training rows by fits that did not see them."""

    rows: Mask
    """The rows that have one. Looking forward, the earliest do not."""
    members: list[HeldOutMember]
    of_ensemble: Floats


News: TypeAlias = NewMembers | NewPoints | Predictions | OutOfFold


class Listener(Protocol):
    """Keeps the curves, and the predictions by which the model will be measured."""

    @property
    def test(self) -> Sample | None:
        """Rows that an ensemble may score for the listener, and must never learn from."""

    def __call__(self, news: News) -> None: ...


class Ensemble(Learner):
    @abstractmethod
    def grow(self, sample: Sample, seed: int, context: Context, listener: Listener | None) -> Model:
        """Fit, and tell the listener what it needs for curves and held-out scores."""

    def fit(self, sample: Sample, seed: int, context: Context) -> Model:
        return self.grow(sample, seed, context, None)
