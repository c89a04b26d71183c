"""Fit a learner and measure it. The model that is served is the one that was measured."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.conformal import nonconformity
from core.curves import Curves, Scoreboard
from core.ensembles.base import Ensemble, NewMembers, OutOfFold, Summed
from core.ensembles.blending import Blended
from core.ensembles.median import MedianBoosted
from core.ensembles.stacking import Stacked
from core.errors import Unsuitable
from core.learner import Learner, Model
from core.metrics import MemberError, MetricSet, StackErrors, error, measure
from core.run import Run
from core.stored import Stored
from core.table import LARGEST_TARGET, Sample


@dataclass(frozen=True, eq=False)
class Fitted(Stored):
    model: Model
    conformity: Floats
    """See `core.conformal`. Empty if the model saw every row."""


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
    run: Run,
    on_curves: Callable[[Curves], None] | None = None,
) -> Outcome:
    test = test if test and len(test.rows) else None
    for sample in filter(None, (training, test)):
        if np.abs(sample.target).max() > LARGEST_TARGET:
            raise Unsuitable(f"The target has values beyond ±{LARGEST_TARGET:g}: rescale it.")
    learner = learner.resolve(training.shape)
    observer = _Observer(training, test, run.inner(), on_curves)
    started, fitting = time.perf_counter(), run.part(0, 0.98)
    if isinstance(learner, Ensemble):
        model = learner.grow(training, seed, fitting, observer.hear)
    else:
        model = learner.fit(training, seed, fitting)
    # A cluster goes on fitting while this machine scores, so there the time is not taken off.
    fit_seconds = time.perf_counter() - started - (0 if run.cluster else observer.seconds)

    scored = observer.predictions(model)
    metrics = MetricSet.model_validate(
        {
            name: measure(part, outputs, model.decide(outputs))
            for name, (part, outputs) in scored.items()
        }
    )
    unseen = scored.get("oob") or scored.get("test")
    if observer.out_of_fold and isinstance(model, Stacked):
        metrics.out_of_fold = _stack_errors(learner, model, training, observer.out_of_fold)
        unseen = training, observer.out_of_fold.of_ensemble
    fitted = Fitted(model, nonconformity(*unseen) if unseen else np.empty(0))
    return Outcome(fitted, learner, metrics, observer.final_curves(model), fit_seconds)


class _Observer:
    """Listens to a growing ensemble, and keeps what will be needed to measure it."""

    def __init__(
        self,
        training: Sample,
        test: Sample | None,
        run: Run,
        on_curves: Callable[[Curves], None] | None,
    ) -> None:
        self._samples = {"train": training} | ({"test": test} if test else {})
        self._board, self._run, self._on_curves = Scoreboard(self._samples, run), run, on_curves
        self.out_of_fold: OutOfFold | None = None
        self.seconds = 0.0

    def hear(self, news: NewMembers | OutOfFold) -> None:
        if isinstance(news, OutOfFold):
            self.out_of_fold = news
            return
        started = time.perf_counter()
        self._board.add(news)
        if self._on_curves:
            self._on_curves(self._board.curves())
        self.seconds += time.perf_counter() - started

    def predictions(self, model: Model) -> dict[str, tuple[Sample, Floats]]:
        """The outputs on the training, test and out-of-bag rows, where there are any."""
        if not isinstance(model, Summed):
            return {
                name: (s, model.predict(s.table, self._run)) for name, s in self._samples.items()
            }
        scored = {}
        for name, tally in self._board.tallies.items():
            voted = tally.n_votes > 0
            if (sample := tally.sample.only(voted)).weights.any():
                sums = np.where(voted[:, None], tally.sums, 1.0)
                scored[name] = sample, model.finish(sums, np.maximum(tally.n_votes, 1)[:, None])
        return scored

    def final_curves(self, model: Model) -> Curves | None:
        if isinstance(model, MedianBoosted):
            for name, sample in self._samples.items():
                self._board.points[name] = model.error_curve(sample, self._run).tolist()
        return self._board.curves() if self._board.points else None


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
