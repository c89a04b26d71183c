"""Predictions on a sample's own rows, by fits that did not see them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.randomness import derive
from core.data.sample import Sample
from core.data.splitters import Fold
from core.features.fitting import fit_model
from core.model.learner import Learner, Model
from core.runtime.context import Context

_ROWS_PER_RARE_ROW = 10

_Result: TypeAlias = Model | tuple[Floats, Ints]
"""The fit to all rows, or a fold's outputs and labels."""


@dataclass(frozen=True)
class CrossFit:
    """Each list has an entry for each learner."""

    models: list[Model]
    """Fitted to the whole sample. Empty if they were not wanted."""
    outputs: list[Floats]
    """(rows, outputs), and 0 in a row that no fold tests."""
    labels: list[Ints]
    tested: Mask


@dataclass(frozen=True)
class _Plan:
    learners: tuple[Learner, ...]
    sample: Sample
    folds: tuple[Fold | None, ...]
    """None stands for the fit to the whole sample."""
    seed: int


def cross_fit(
    learners: Sequence[Learner],
    sample: Sample,
    folds: Sequence[Fold],
    seed: int,
    context: Context,
    whole: bool = True,
) -> CrossFit:
    """Fit resolved learners to each fold and, if `whole`, to all rows. A cluster may share it."""
    plan = _Plan(tuple(learners), sample, (None, *folds) if whole else tuple(folds), seed)
    found = CrossFit(
        [],
        [np.zeros((len(sample), sample.n_outputs)) for _ in learners],
        [np.zeros(len(sample), np.int64) for _ in learners],
        np.zeros(len(sample), np.bool_),
    )
    for index, result in enumerate(_fit_each(plan, context)):
        number, position = divmod(index, len(learners))
        if isinstance(result, Model):
            found.models.append(result)
        elif fold := plan.folds[number]:
            found.outputs[position][fold.test], found.labels[position][fold.test] = result
            found.tested[fold.test] = True
    return found


def telling_folds(folds: list[Fold], sample: Sample, n_rows: int) -> list[Fold]:
    """The first folds that test `n_rows` in all, a tenth of them outside the commonest class.

    Periods differ by more than chance, so with times it is all the folds.
    """
    if sample.times is not None:
        return folds
    counts = np.zeros(sample.n_outputs, np.int64)
    for number, fold in enumerate(folds, 1):
        counts += np.bincount(sample.task.strata(sample.target[fold.test]), minlength=len(counts))
        n_rare = counts.sum() - counts.max() if sample.n_classes else n_rows
        if min(counts.sum(), n_rare * _ROWS_PER_RARE_ROW) >= n_rows:
            return folds[:number]
    return folds


def _fit_each(plan: _Plan, context: Context) -> list[_Result]:
    """A fit to a thread is quickest. But one learner's fits end together, and those that are left
    over then share the threads, which would otherwise idle."""
    n_fits = len(plan.learners) * len(plan.folds)
    n_even = n_fits - n_fits % context.threads
    if context.cluster or len(plan.learners) > 1 or n_even in (0, n_fits):
        return context.gather(_fit_one, plan, n_fits)
    first = context.part(0, n_even / n_fits).gather(_fit_one, plan, n_even)
    return first + context.part(n_even / n_fits, 1).gather(
        lambda plan, index, inner: _fit_one(plan, n_even + index, inner), plan, n_fits - n_even
    )


def _fit_one(plan: _Plan, index: int, context: Context) -> _Result:
    number, position = divmod(index, len(plan.learners))
    learner, sample, seed = plan.learners[position], plan.sample, derive(plan.seed, index)
    if (fold := plan.folds[number]) is None:
        return fit_model(learner, sample, seed, context)
    model = fit_model(learner, sample.only(fold.training), seed, context)
    outputs = model.predict(sample.table.take(np.flatnonzero(fold.test)), context)
    return outputs, model.decide(outputs)
