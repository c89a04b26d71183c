"""AdaBoost: SAMME for classes (Zhu and others, 2009), and R2 for numbers (Drucker, 1997)."""

import math
import operator
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import Field
from scipy.optimize import minimize_scalar

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.splitters import holdout
from core.data.table import Sample, Shape
from core.ensembles.base import Boosted, Ensemble, Listener, NewMembers, as_members, softmax
from core.ensembles.median import MedianBoosted
from core.errors import Unsuitable
from core.learners.tree import Tree
from core.model.learner import Capability, Learner, Model, filled
from core.model.members import Members
from core.runtime.context import Context
from core.runtime.jit import kernel

if TYPE_CHECKING:
    from core.catalogue import AnyLearner

WEIGHT_QUANTILES = (0.0, 0.25, 0.5, 0.75, 1.0)

_WEIGHT_FLOOR = 1e-12
_PILOT_ROWS = 4000


@dataclass(frozen=True)
class _Round:
    model: Model
    error: float
    alpha: float
    weights: Floats
    """The row weights that it was fitted to, with a mean of 1."""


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
        rounds = _Rounds(self, sample, seed, context)
        if not sample.n_classes:
            members, alphas = rounds.gather(listener)
            return MedianBoosted(members, alphas, rounds.stop_reason)
        fits: list[Callable[[], Any]] = [
            partial(rounds.gather, listener),
            partial(self._calibrate, sample, derive(seed, -1), context.inner(1)),
        ]
        (members, alphas), sharpness = context.map(operator.call, fits)
        baseline = np.zeros(sample.n_classes)
        return Boosted(members, alphas, baseline, 1, sharpness / alphas.sum(), rounds.stop_reason)

    def _calibrate(self, sample: Sample, seed: int, context: Context) -> float:
        """The softmax's factor on vote shares, from a pilot fit and rows that it did not see."""
        if len(sample.rows) > _PILOT_ROWS:
            sample = sample.only(~holdout(sample, 1 - _PILOT_ROWS / len(sample.rows), seed))
        sample = sample.take(sample.rows)
        unseen = holdout(sample, 0.3, derive(seed, 0))
        try:
            pilot = list(_Rounds(self, sample.only(~unseen), seed, context))
        except Unsuitable:
            pilot = []
        if not pilot or not unseen.any():
            return 1.0
        judged, alphas = sample.take(np.flatnonzero(unseen)), np.array([r.alpha for r in pilot])
        members = as_members([r.model for r in pilot], hard=True, context=context)
        shares = members.total(
            judged.table, alphas / alphas.sum(), np.zeros(sample.n_classes), context
        )
        return _best_sharpness(shares, judged)


def _best_sharpness(shares: Floats, judged: Sample) -> float:
    # Softened labels, as in Platt scaling, keep a pilot with no mistakes from claiming certainty.
    doubt = 1 / (len(judged) + 2)
    truth = np.eye(judged.n_classes)[judged.labels] * (1 - doubt) + doubt / judged.n_classes
    truth *= judged.weights[:, None]

    def log_loss(log_sharpness: float) -> float:
        return -float((truth * np.log(softmax(shares * math.exp(log_sharpness)) + 1e-300)).sum())

    return math.exp(minimize_scalar(log_loss, bounds=(-3, 8), options={"xatol": 0.01}).x)


class _Rounds:
    """Iterating fits the members. Afterwards, `stop_reason` says why there were no more."""

    def __init__(self, options: AdaBoost, sample: Sample, seed: int, context: Context) -> None:
        self._options, self._sample, self._seed, self._context = options, sample, seed, context
        self.stop_reason = f"reached n_estimators ({options.n_estimators})"
        self._vote = _RunningVote(sample)

    def __iter__(self) -> Iterator[_Round]:
        options, sample, inner = self._options, self._sample, self._context.inner()
        estimator, n_rows = filled(options.estimator), len(sample.rows)
        # Classes that this sample lacks cannot be guessed, so they do not count towards chance.
        n_classes = (
            max(2, sum(map(bool, map(len, sample.rows_by_class)))) if sample.n_classes else 2
        )
        weights = sample.weights * (n_rows / sample.weights.sum())
        for index in range(options.n_estimators):
            self._context.advance(index / options.n_estimators)
            model = estimator.fit(sample.reweighted(weights), derive(self._seed, index), inner)
            labels, losses = _losses(model, sample, inner)
            error = _mean_loss(losses, weights)
            if error >= 1 - 1 / n_classes - 1e-12:
                self.stop_reason = f"member {index + 1} was no better than chance"
                if index == 0 and sample.n_classes:
                    raise Unsuitable(
                        f"AdaBoost's first member is no better than chance (weighted error "
                        f"{error:.3f}). Use a stronger estimator, or other features."
                    )
                if index == 0:
                    yield _Round(model, error, 1.0, weights)
                return
            counted = error or 1 / (2 * max(n_rows, 2))
            step = options.learning_rate * math.log((1 - counted) / counted * (n_classes - 1))
            if labels is not None:
                self._vote.add(labels, step)
            yield _Round(model, error, step / 2 if sample.n_classes else step, weights)
            if error == 0 and index == 0:
                self.stop_reason = "the first member made no mistakes"
                return
            weights = _reweigh(weights, losses, step, n_rows, sample.n_classes > 0)

    def gather(self, listener: Listener | None) -> tuple[Members, Floats]:
        """Fit all the members, and give them with their α."""
        n_classes = self._sample.n_classes
        models: list[Model] = []
        alphas: list[float] = []
        for wave, trace in self._in_waves(traced=listener is not None):
            models += wave
            alphas += trace["alpha"]
            if listener:
                members = as_members(wave, hard=n_classes > 0, context=self._context)
                baseline = np.zeros(n_classes) if n_classes else None
                listener(NewMembers(members, np.array(trace["alpha"]), baseline, trace=trace))
        members = as_members(models, hard=n_classes > 0, context=self._context)
        if (n_kept := self._best_round(members, np.array(alphas))) < len(models):
            self.stop_reason = f"round {n_kept} of {len(models)} was the best"
            members = as_members(models[:n_kept], hard=n_classes > 0, context=self._context)
        return members, np.array(alphas[:n_kept])

    def _best_round(self, members: Members, alphas: Floats) -> int:
        """The last round whose training error is the least, or for classes, within noise of it.

        Rounds that chase a few wild rows can undo the fit to all the others. A share of wrong
        rows is coarse, though, and margins go on improving while it stands still.
        """
        if self._sample.n_classes:
            errors = np.array(self._vote.errors)
            least = errors.min()
            allowed = least + 2 * math.sqrt(max(least, 0.01) / len(self._sample.rows))
        else:
            errors = MedianBoosted(members, alphas, "").error_curve(self._sample, self._context)
            allowed = errors.min()
        return int(np.flatnonzero(errors <= allowed)[-1]) + 1

    def _in_waves(self, traced: bool) -> Iterator[tuple[list[Model], dict[str, list[Any]]]]:
        """The members of each short while, with their points of AdaBoost's own curves."""
        rounds, rows = iter(self), self._sample.rows
        ranks = [round(quantile * (len(rows) - 1)) for quantile in WEIGHT_QUANTILES]
        while True:
            deadline, models, trace = self._context.wave_deadline(), [], defaultdict(list)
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


class _RunningVote:
    """The share of the training rows that the members so far get wrong, after each round."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._leaders = sample, np.zeros(len(sample), np.int64)
        self._votes = np.zeros((len(sample), sample.n_classes))
        self.errors: list[float] = []

    def add(self, labels: Ints, say: float) -> None:
        _add_votes(labels, say, self._votes, self._leaders)
        wrong = np.not_equal(self._leaders, self._sample.labels).astype(np.float64)
        self.errors.append(_mean_loss(wrong, self._sample.weights))


def _losses(model: Model, sample: Sample, context: Context) -> tuple[Ints | None, Floats]:
    """Any labels, and each row's loss up to 1: wrong or not, or its share of the largest error."""
    if sample.n_classes:
        labels = model.classify(sample.table, context)
        return labels, np.not_equal(labels, sample.labels).astype(np.float64)
    outputs = model.predict(sample.table, context)
    errors: Floats = np.abs(outputs[:, 0] - sample.target) * (sample.weights > 0)
    return None, errors / (errors.max() or 1.0)


@kernel
def _add_votes(labels: Ints, say: float, votes: Floats, leaders: Ints) -> None:
    for row in range(len(labels)):
        votes[row, labels[row]] += say
        if votes[row, labels[row]] > votes[row, leaders[row]]:
            leaders[row] = labels[row]


@kernel
def _mean_loss(losses: Floats, weights: Floats) -> float:
    lost = total = 0.0
    for row in range(len(weights)):
        lost += weights[row] * losses[row]
        total += weights[row]
    return lost / total


@kernel
def _reweigh(
    weights: Floats, losses: Floats, step: float, n_rows: int, all_or_nothing: bool
) -> Floats:
    """Right rows shrink, which after normalising is the same as wrong ones growing, but finite."""
    updated, shrink = np.empty_like(weights), max(math.exp(-step), 1e-200)
    if all_or_nothing:
        for row in range(len(weights)):
            updated[row] = weights[row] * (losses[row] + (1 - losses[row]) * shrink)
    else:
        for row in range(len(weights)):
            updated[row] = weights[row] * math.exp(max(-step * (1 - losses[row]), -460.0))
    scale = n_rows / updated.sum()
    for row in range(len(weights)):
        updated[row] = max(updated[row] * scale, _WEIGHT_FLOOR * (weights[row] > 0))
    return updated
