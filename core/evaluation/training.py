"""Fit a learner, measure it, and calibrate it on rows that it did not see."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from core.arrays import Floats
from core.data.randomness import derive
from core.data.sample import LARGEST_TARGET, Sample
from core.data.splitters import Fold, cross_validation, split
from core.ensembles.base import Ensemble, OutOfFold
from core.ensembles.cross_fitting import CrossFit, cross_fit, telling_folds
from core.errors import Unsuitable
from core.evaluation.conformal import Conformal
from core.evaluation.curves import Curves
from core.evaluation.fitted import Fitted, Unseen
from core.evaluation.metrics import (
    AnyMetrics,
    MemberError,
    MetricSet,
    ScoreSummary,
    StackErrors,
    error,
    measure,
    summarise_folds,
)
from core.evaluation.observer import Observer
from core.evaluation.ranges import Ranges
from core.evaluation.thresholds import Costs
from core.features.fitting import fit_features, fit_model
from core.model.learner import Learner, Model
from core.model.trials import Trial
from core.objectives.metric import Metric
from core.runtime.context import Context


class Assessment(NamedTuple):
    """What a job asks for beyond the usual metrics."""

    n_folds: int | None = None
    costs: Costs | None = None
    test_is_apart: bool = False
    """Whether the test rows were collected apart, and so may be unlike the training rows."""


_USUAL = Assessment()
_THRESHOLD_FOLDS, _THRESHOLD_ROWS = 3, 20_000


@dataclass(frozen=True)
class Outcome:
    fitted: Fitted
    learner: Learner
    metrics: MetricSet
    curves: Curves | None
    fit_seconds: float
    """Binning and fitting, without the scoring that is done along the way."""
    trials: list[Trial]

    @property
    def n_members(self) -> int:
        return self.fitted.model.n_members

    @property
    def stop_reason(self) -> str | None:
        return getattr(self.fitted.model.inner, "stop_reason", None)


def train(
    learner: Learner,
    training: Sample,
    test: Sample | None,
    seed: int,
    context: Context,
    on_curves: Callable[[Curves], None] | None = None,
    assessment: Assessment = _USUAL,
) -> Outcome:
    test = test if test and test.n_rows else None
    for sample in filter(None, (training, test)):
        if max(sample.target.max(), -sample.target.min()) > LARGEST_TARGET:
            raise Unsuitable(f"The target has values beyond ±{LARGEST_TARGET:g}: rescale it.")
    asked = learner.resolve(training.shape)
    if not training.task.has_target:
        return _train_without_target(asked, training, seed, context)
    metric = training.judged_by or Metric.choose(None, training.task, asked.loss_function())
    training, test = replace(training, judged_by=metric), test and replace(test, judged_by=metric)
    folds = _folds(training, assessment.n_folds, seed)
    share = 0.98 / (1 + len(folds))
    tuning = 0 if asked.chosen is asked else 0.95 * share

    started, normalised = time.perf_counter(), training.normalised()
    tuned, trials = asked.tune(normalised, seed, context.part(0, tuning))
    learner = tuned.chosen
    features = fit_features(learner, normalised, context.inner())
    fitting, fitting_context = features.of(training, context), context.part(tuning, share)
    observer = Observer(fitting, test and features.of(test, context), context.quiet(), on_curves)
    if isinstance(learner, Ensemble):
        model = learner.grow(fitting.normalised(), seed, fitting_context, observer)
    else:
        model = learner.fit(fitting.normalised(), seed, fitting_context)
    # A cluster goes on fitting while this machine scores, so there the time is not taken off.
    fit_seconds = time.perf_counter() - started - (0 if context.cluster else observer.seconds)

    scored, judged = observer.predictions(model), training.as_judged()
    if "oob" in scored:
        scored["oob"] = scored["oob"][0].as_judged(), scored["oob"][1]
    unseen = Unseen(test=scored.get("test"), test_is_apart=assessment.test_is_apart)
    # Out-of-bag rows have neighbours in time among the training rows, as later rows do not.
    unseen.training = scored.get("oob") if training.times is None else None
    if held_out := observer.out_of_fold:
        unseen.training = judged.only(held_out.rows), held_out.of_ensemble
    crossing = normalised, derive(seed, -3), context.part(share, 0.98)
    if folds:
        crossed = _cross_fit(asked, folds, *crossing)
        unseen.training = unseen.training or (judged.only(crossed.tested), crossed.outputs[0])
    elif assessment.costs and not unseen.training and (few := _threshold_folds(training, seed)):
        extra = _cross_fit(learner, few, *crossing)
        unseen.training = judged.only(extra.tested), extra.outputs[0]
    fitted = Fitted.of(features.around(model), training, unseen, assessment.costs, context)
    # The bins make room for the metrics.
    training.table.forget()
    fitting.table.forget()

    metrics = MetricSet.model_validate(
        {name: _measure(fitted, *predicted) for name, predicted in scored.items()}
    )
    if held_out:
        metrics.out_of_fold = _stack_errors(fitted, judged, held_out)
    if folds:
        outputs = crossed.outputs[0]
        labels = crossed.labels[0] if fitted.threshold is None else fitted.decide(outputs)
        metrics.cv = summarise_folds([measure(judged.only(f.test), outputs, labels) for f in folds])
    return Outcome(fitted, tuned, metrics, observer.final_curves(model), fit_seconds, trials)


def _train_without_target(learner: Learner, sample: Sample, seed: int, context: Context) -> Outcome:
    """There is nothing to test or calibrate against."""
    started = time.perf_counter()
    model = fit_model(learner, sample, seed, context)
    fit_seconds = time.perf_counter() - started
    fitted = Fitted(model, Conformal(np.empty(0)), ranges=Ranges.of(sample.table, context))
    metrics = MetricSet(train=ScoreSummary.of(model.predict(sample.table, context)))
    return Outcome(fitted, learner, metrics, None, fit_seconds, [])


def refit(outcome: Outcome, everything: Sample, seed: int, context: Context) -> Outcome:
    """Serve a fit to every row. The metrics and the calibration stay those that were measured."""
    model = _fit(outcome.learner.chosen, everything, seed, context)
    fitted = replace(outcome.fitted, model=model, ranges=Ranges.of(everything.table, context))
    return replace(outcome, fitted=fitted)


def measure_learner(
    learner: Learner, training: Sample, test: Sample | None, seed: int, context: Context
) -> AnyMetrics | None:
    """Fit and test, with a holdout if there is no test sample. None if that cannot be done."""
    if test is None:
        fold = split(training, 0.2, seed)
        training, test = training.only(fold.training), training.take(np.flatnonzero(fold.test))
        test = test.as_judged()
    if not training.n_rows or not len(test):
        return None
    try:
        model = _fit(learner.resolve(training.shape), training, seed, context)
    except Unsuitable:
        return None
    outputs = model.predict(test.table, context)
    return measure(test, outputs, model.decide(outputs))


def _fit(learner: Learner, sample: Sample, seed: int, context: Context) -> Model:
    return fit_model(learner, sample.normalised(), seed, context)


def _measure(fitted: Fitted, sample: Sample, outputs: Floats) -> AnyMetrics:
    return measure(sample, outputs, fitted.decide(outputs))


def _folds(training: Sample, n_folds: int | None, seed: int) -> list[Fold]:
    if not n_folds:
        return []
    if len(folds := cross_validation(training, n_folds, derive(seed, -4))) < 2:
        raise Unsuitable("cv needs more groups or times than the training rows have: leave it out.")
    return folds


def _cross_fit(
    learner: Learner, folds: list[Fold], sample: Sample, seed: int, context: Context
) -> CrossFit:
    return cross_fit([learner], sample, folds, seed, context, whole=False)


def _threshold_folds(training: Sample, seed: int) -> list[Fold]:
    """A threshold needs training rows that were not seen, even where no `cv` was asked for."""
    folds = cross_validation(training, _THRESHOLD_FOLDS, derive(seed, -4))
    return telling_folds(folds, training, _THRESHOLD_ROWS)


def _stack_errors(fitted: Fitted, training: Sample, held_out: OutOfFold) -> StackErrors:
    sample = training.only(held_out.rows)
    members = [
        MemberError(method=m.method, error=error(sample, m.outputs, m.labels), weight=m.weight)
        for m in held_out.members
    ]
    combined = held_out.of_ensemble
    of_stack = error(sample, combined, fitted.decide(combined))
    return StackErrors(n_rows=sample.n_rows, error=of_stack, members=members)
