"""AdaBoost's options, and its members gathered into a model."""

import math
import operator
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample, Shape
from core.ensembles.adaboost.rounds import Plan, Round, Rounds
from core.ensembles.adaboost.sharpness import fit_sharpness
from core.ensembles.base import Boosted, Ensemble, Listener, NewMembers, as_members
from core.ensembles.median import MedianBoosted
from core.learners.tree import Tree
from core.model.learner import Capability, Learner, Model, filled
from core.model.members import Members
from core.runtime.context import Context

if TYPE_CHECKING:
    from core.catalogue import AnyLearner

_WEIGHT_QUANTILES = 0.0, 0.25, 0.5, 0.75, 1.0


class AdaBoost(Ensemble):
    """Any learner, fitted again and again with more weight on the rows that it got wrong."""

    method: Literal["adaboost"] = Field(
        "adaboost", description="The method.", examples=["adaboost"]
    )
    estimator: "AnyLearner | None" = Field(
        None,
        description="The member. Default: a tree that is deeper the more classes there are.",
        examples=[{"method": "tree", "max_depth": 1}],
    )
    n_estimators: int = Field(100, ge=1, le=10**6, description="The most rounds.", examples=[100])
    learning_rate: float = Field(
        1.0, gt=0, le=100, description="The factor on each member's α.", examples=[1.0]
    )

    @property
    def capabilities(self) -> set[Capability]:
        of_trees = self.estimator is None or self.estimator.is_one_tree
        return {"members", "curves", "trees"} if of_trees else {"members", "curves"}

    def resolve(self, shape: Shape) -> Self:
        depth = math.ceil(2.5 * math.log2(shape.n_classes)) if shape.n_classes else 8
        estimator = self.estimator or Tree(max_depth=depth)
        return self.model_copy(update={"estimator": estimator.resolve(shape)})

    def nested(self) -> list[tuple[Learner, int]]:
        return [(filled(self.estimator), self.n_estimators)]

    def memory(self, shape: Shape) -> tuple[int, int]:
        model, working = filled(self.estimator).memory(shape)
        return self.n_estimators * model, working + 8 * shape.n_rows * (shape.n_outputs + 6)

    def working_memory(self, shape: Shape, threads: int) -> int:
        return self.memory(shape)[1]  # One round at a time.

    def grow(self, sample: Sample, seed: int, context: Context, listener: Listener | None) -> Model:
        plan = Plan(filled(self.estimator), self.n_estimators, self.learning_rate)
        rounds = Rounds(plan, sample, seed, context)
        if not sample.n_classes:
            return MedianBoosted(*_gather(rounds, sample, context, listener))
        fits: list[Callable[[], Any]] = [
            partial(_gather, rounds, sample, context, listener),
            partial(fit_sharpness, plan, sample, derive(seed, -1), context.inner(1)),
        ]
        (members, alphas, reason), sharpness = context.map(operator.call, fits)
        baseline = np.zeros(sample.n_classes)
        return Boosted(members, alphas, baseline, 1, sharpness / alphas.sum(), reason)


def _gather(
    rounds: Rounds, sample: Sample, context: Context, listener: Listener | None
) -> tuple[Members, Floats, str]:
    """Fit all the members. Gives those up to the best round, their α, and the reason to stop."""
    hard = sample.n_classes > 0
    models: list[Model] = []
    alphas: list[float] = []
    for wave, trace in _in_waves(iter(rounds), sample.rows, context, traced=listener is not None):
        models += wave
        alphas += trace["alpha"]
        if listener:
            members, baseline = as_members(wave, hard, context), np.zeros(sample.n_classes)
            says = np.array(trace["alpha"])
            listener(NewMembers(members, says, baseline if hard else None, trace=trace))
    members, reason = as_members(models, hard, context), rounds.stop_reason
    if (n_kept := rounds.best_round(members, np.array(alphas))) < len(models):
        reason = f"round {n_kept} of {len(models)} was the best"
        members = as_members(models[:n_kept], hard, context)
    return members, np.array(alphas[:n_kept]), reason


def _in_waves(
    rounds: Iterator[Round], rows: Ints, context: Context, traced: bool
) -> Iterator[tuple[list[Model], dict[str, list[Any]]]]:
    """The members of each short while, with their points of AdaBoost's own curves."""
    ranks = [round(quantile * (len(rows) - 1)) for quantile in _WEIGHT_QUANTILES]
    while True:
        deadline, models, trace = context.wave_deadline(), [], defaultdict(list)
        for round_ in rounds:
            models.append(round_.model)
            trace["alpha"].append(round_.alpha)
            trace["weighted_error"].append(round_.error)
            if traced:
                trace["weight_quantiles"].append(np.sort(round_.weights[rows])[ranks].tolist())
            if time.monotonic() > deadline:
                break
        if not models:
            return
        yield models, trace
