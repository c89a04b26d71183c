"""Fit a learner and measure it. The model that is served is the one that was measured."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.data.table import LARGEST_TARGET, Sample
from core.ensembles.base import Ensemble, NewMembers, OutOfFold, Summed
from core.ensembles.blending import Blended
from core.ensembles.median import MedianBoosted
from core.ensembles.stacking import Stacked
from core.errors import Unsuitable
from core.evaluation.conformal import nonconformity
from core.evaluation.curves import Curves, CurveScorer
from core.evaluation.metrics import MemberError, MetricSet, StackErrors, error, measure
from core.model.learner import Learner, Model
from core.model.stored import Stored
from core.runtime.context import Context


@dataclass(frozen=True, eq=False)
class Fitted(Stored, tag="fitted"):
    model: Model
    conformity: Floats
    """See `core.evaluation.conformal`. Empty if the model saw every row."""


@dataclass(frozen=True)
class Outcome:
    fitted: Fitted
    learner: Learner
    metrics: MetricSet
    curves: Curves | None
    fit_seconds: float
    """Binning and fitting, without the scoring that is done along the way."""

    @property
    def n_members(self) -> int:
        return self.fitted.model.n_members

    @property
    def stop_reason(self) -> str | None:
        return getattr(self.fitted.model, "stop_reason", None)


def train(
    learner: Learner,
    training: Sample,
    test: Sample | None,
    seed: int,
    context: Context,
    on_curves: Callable[[Curves], None] | None = None,
) -> Outcome:
    test = test if test and len(test.rows) else None
    for sample in filter(None, (training, test)):
        if np.abs(sample.target).max() > LARGEST_TARGET:
            raise Unsuitable(f"The target has values beyond ±{LARGEST_TARGET:g}: rescale it.")
    learner = learner.resolve(training.shape)
    observer = _Observer(training, test, context.inner(), on_curves)
    started, fitting = time.perf_counter(), context.part(0, 0.98)
    if isinstance(learner, Ensemble):
        model = learner.grow(training, seed, fitting, observer.hear)
    else:
        model = learner.fit(training, seed, fitting)
    # A cluster goes on fitting while this machine scores, so there the time is not taken off.
    fit_seconds = time.perf_counter() - started - (0 if context.cluster else observer.seconds)

    scored = observer.predictions(model)
    metrics = MetricSet.model_validate(
        {
            name: measure(part, outputs, model.decide(outputs))
            for name, (part, outputs) in scored.items()
        }
    )
    unseen = scored.get("oob") or scored.get("test")
    if observer.out_of_fold and isinstance(model, Stacked):
        tested = training.only(observer.out_of_fold.rows)
        metrics.out_of_fold = _stack_errors(learner, model, tested, observer.out_of_fold)
        unseen = tested, observer.out_of_fold.of_ensemble
    fitted = Fitted(model, nonconformity(*unseen) if unseen else np.empty(0))
    return Outcome(fitted, learner, metrics, observer.final_curves(model), fit_seconds)


class _Observer:
    """Listens to a growing ensemble, and keeps what will be needed to measure it."""

    def __init__(
        self,
        training: Sample,
        test: Sample | None,
        context: Context,
        on_curves: Callable[[Curves], None] | None,
    ) -> None:
        self._samples = {"train": training} | ({"test": test} if test else {})
        self._scorer, self._context, self._on_curves = (
            CurveScorer(self._samples, context),
            context,
            on_curves,
        )
        self.out_of_fold: OutOfFold | None = None
        self.seconds = 0.0

    def hear(self, news: NewMembers | OutOfFold) -> None:
        if isinstance(news, OutOfFold):
            self.out_of_fold = news
            return
        started = time.perf_counter()
        self._scorer.add(news)
        if self._on_curves:
            self._on_curves(self._scorer.curves())
        self.seconds += time.perf_counter() - started

    def predictions(self, model: Model) -> dict[str, tuple[Sample, Floats]]:
        """The outputs on the training, test and out-of-bag rows, where there are any."""
        if not isinstance(model, Summed):
            return {
                name: (s, model.predict(s.table, self._context))
                for name, s in self._samples.items()
            }
        scored = {}
        for name, staged in self._scorer.stages.items():
            voted = staged.n_votes > 0
            if (sample := staged.sample.only(voted)).weights.any():
                sums = np.where(voted[:, None], staged.sums, 1.0)
                scored[name] = sample, model.finish(sums, np.maximum(staged.n_votes, 1)[:, None])
        return scored

    def final_curves(self, model: Model) -> Curves | None:
        if isinstance(model, MedianBoosted):
            for name, sample in self._samples.items():
                self._scorer.points[name] = model.error_curve(sample, self._context).tolist()
        return self._scorer.curves() if self._scorer.points else None


def _stack_errors(
    learner: Learner, model: Stacked, sample: Sample, held_out: OutOfFold
) -> StackErrors:
    weights = model.final.weights.tolist() if isinstance(model.final, Blended) else None
    members = [
        MemberError(
            method=options.model_dump(include={"method"})["method"],
            error=error(sample, outputs, member.decide(outputs)),
            weight=weights[index] if weights else None,
        )
        for index, ((options, _), member, outputs) in enumerate(
            zip(learner.nested(), model.members, held_out.of_members, strict=False)
        )
    ]
    combined = held_out.of_ensemble
    return StackErrors(error=error(sample, combined, model.decide(combined)), members=members)
