"""Bagging (Breiman, 1996): members fitted to rows drawn with replacement, and then averaged."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.ensembles.bags import ModelBag, TreeBag
from core.ensembles.ballots import WAITING_BYTES_PER_ROW, Tally
from core.ensembles.base import Ensemble, Listener, Summed, add_up
from core.ensembles.drawing import Draw
from core.errors import Unsuitable
from core.learners.tree import Tree
from core.model.learner import Capability, Learner, filled
from core.model.members import WeightedSum, output_scale
from core.model.options import FeatureCount, count_features
from core.runtime.context import Context

if TYPE_CHECKING:
    from core.catalogue import AnyLearner


@dataclass(frozen=True, eq=False)
class Bagged(Summed, tag="bagged"):
    draw: Draw
    correction: Floats | None
    """For a balanced ensemble, the factors that take its votes back to the real class shares."""
    proximity_node_size: int = 1
    """For proximities, a node of at most so many rows counts as a leaf."""

    def finish(self, sums: Floats, n_votes: Floats | int) -> Floats:
        if self.correction is None:
            return sums / n_votes
        corrected = sums * self.correction
        return corrected / add_up(corrected.T)[:, None]

    def as_sum(self) -> WeightedSum:
        weights, scale = self.weights / self.n_members, output_scale(len(self.baseline))
        return WeightedSum(self.members, weights, self.baseline, scale, self.correction)

    def decide(self, outputs: Floats) -> Ints:
        if self.correction is None:
            return super().decide(outputs)
        # The label is the balanced vote. Rounding keeps a tied vote tied.
        votes = outputs / self.correction
        return super().decide((votes / add_up(votes.T)[:, None]).round(12))


class BaggingOptions(Ensemble):
    """The options that forests share with bagging."""

    n_estimators: int | None = Field(
        None,
        ge=1,
        le=10**6,
        description="The number of members. Default: 100; 300 trees of a forest on a small table; "
        "10 of a learner that is not a tree.",
        examples=[100],
    )
    max_samples: float = Field(
        1.0,
        gt=0,
        le=1,
        description="Each member's draws, as a fraction of the rows.",
        examples=[1.0],
    )
    voting: Literal["soft", "hard"] = Field(
        "soft",
        description="Average the members' probabilities, or count their labels.",
        examples=["soft"],
    )
    balance: bool = Field(
        False,
        description="Draw equally many rows from each class. The label is then the balanced vote, "
        "while the probabilities keep the real class shares.",
        examples=[False],
    )

    @property
    def capabilities(self) -> set[Capability]:
        return {"members", "curves", "trees", "proximities"}

    def check_task(self, shape: Shape) -> None:
        if not shape.n_classes and (self.balance or self.voting == "hard"):
            option = "balance" if self.balance else "hard voting"
            raise Unsuitable(f"{option} needs classes, and this is regression: leave it out.")

    def bag(
        self,
        estimator: Learner,
        bootstrap: bool,
        n_features: int,
        sample: Sample,
        seed: int,
        context: Context,
        listener: Listener | None,
    ) -> Bagged:
        draw = Draw(derive(seed, -1), bootstrap, self.max_samples, self.balance)
        hard, n_members = self.voting == "hard", filled(self.n_estimators)
        scored = tuple(each.table for each in (sample, listener.test) if each) if listener else ()
        options = n_members, sample, draw, n_features, hard, seed, scored
        bag = (
            TreeBag(estimator, *options)
            if isinstance(estimator, Tree)
            else ModelBag(estimator, *options)
        )
        tally = Tally(sample, bag.shared_values(), bootstrap, listener) if listener else None
        model = Bagged(
            bag.fill(tally, context),
            np.ones(n_members),
            np.zeros(sample.n_outputs),
            draw,
            draw.correction(sample) if self.balance else None,
            sample.task.proximity_node_size,
        )
        if tally:
            tally.finish(model.finish)
        return model

    def memory(self, shape: Shape) -> tuple[int, int]:
        [(estimator, n_members)] = self.nested()
        model, working = estimator.memory(self.member_shape(shape))
        return n_members * model, working + 16 * shape.n_rows

    def working_memory(self, shape: Shape, threads: int) -> int:
        """Beside each thread's own: the bins by row, and the ballots that wait to be added up."""
        per_row = shape.n_features + WAITING_BYTES_PER_ROW
        return super().working_memory(shape, threads) + per_row * shape.n_rows

    def member_shape(self, shape: Shape) -> Shape:
        return replace(shape, n_rows=math.ceil(shape.n_rows * self.max_samples))


class Bagging(BaggingOptions):
    """Any learner, fitted many times to rows drawn with replacement."""

    method: Literal["bagging"] = Field("bagging", description="The method.", examples=["bagging"])
    estimator: "AnyLearner" = Field(
        Tree(), description="The member. Default: a full tree.", examples=[{"method": "tree"}]
    )
    max_features: FeatureCount = Field(
        "all",
        description="Features drawn for each member: a count, a fraction below 1, `sqrt`, `log2` "
        "or `all`.",
        examples=["all"],
    )
    bootstrap: bool = Field(
        True,
        description="Draw each member's rows with replacement, which gives an out-of-bag error. "
        "Without, a member has `max_samples` of the rows, each once.",
        examples=[True],
    )

    @property
    def capabilities(self) -> set[Capability]:
        return super().capabilities if self.estimator.is_one_tree else {"members", "curves"}

    def resolve(self, shape: Shape) -> Self:
        self.check_task(shape)
        if self.balance and not self.bootstrap:
            raise Unsuitable("balance draws with replacement, so it needs bootstrap to be true.")
        estimator = self.estimator.resolve(self.member_shape(shape))
        resolved = self.model_copy(update={"estimator": estimator})
        n_estimators = 100 if estimator.is_one_tree else 10
        return resolved.with_defaults(n_estimators=n_estimators, max_features="all")

    def member_shape(self, shape: Shape) -> Shape:
        widest = sorted(shape.n_levels)[-count_features(self.max_features, shape.n_features) :]
        return replace(super().member_shape(shape), n_levels=tuple(widest))

    def nested(self) -> list[tuple[Learner, int]]:
        return [(self.estimator, filled(self.n_estimators))]

    def grow(
        self, sample: Sample, seed: int, context: Context, listener: Listener | None
    ) -> Bagged:
        n_features = count_features(self.max_features, len(sample.features))
        return self.bag(self.estimator, self.bootstrap, n_features, sample, seed, context, listener)
