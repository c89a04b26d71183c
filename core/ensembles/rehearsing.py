"""Trying several learners on a few folds, far more cheaply than by real fits."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample
from core.data.splitters import Fold
from core.data.table import Table
from core.ensembles.cross_fitting import CrossFit
from core.features.fitting import fit_model, rehearse_model
from core.model.learner import Learner, Model
from core.runtime.context import Context

Result = TypeVar("Result")

_CELLS_FOR_ALL_THREADS = 300_000
"""Rows times features times outputs. A smaller fit gains little from a second thread."""


class _Plan(NamedTuple):
    learners: Sequence[Learner]
    sample: Sample
    seed: int
    tests: Sequence[tuple[Fold, Table]] = ()
    """Each fold with its test rows, whose features and bins the learners then share."""


def rehearse_all(
    learners: Sequence[Learner], sample: Sample, folds: Sequence[Fold], seed: int, context: Context
) -> tuple[CrossFit, list[Learner]]:
    """What resolved learners say out of fold, and each with the options that this has settled."""
    tests = [(fold, sample.table.take(np.flatnonzero(fold.test))) for fold in folds]
    results = _for_each(_rehearse, _Plan(learners, sample, seed, tests), context)
    outputs, labels, settled = map(list, zip(*results, strict=True))
    return CrossFit([], outputs, labels, np.any([fold.test for fold in folds], axis=0)), settled


def fit_all(
    learners: Sequence[Learner], sample: Sample, seed: int, context: Context
) -> list[Model]:
    return _for_each(_fit, _Plan(learners, sample, seed), context)


def _for_each(
    task: Callable[[_Plan, int, Context], Result], plan: _Plan, context: Context
) -> list[Result]:
    """Large fits take turns at all the threads: side by side, the longest would end on one."""
    n_tasks, sample = len(plan.learners), plan.sample
    n_cells = len(sample.rows) * len(sample.features) * sample.n_outputs
    if context.cluster or n_cells < _CELLS_FOR_ALL_THREADS:
        return context.gather(task, plan, n_tasks)
    return [task(plan, i, context.part(i / n_tasks, (i + 1) / n_tasks)) for i in range(n_tasks)]


def _rehearse(plan: _Plan, index: int, context: Context) -> tuple[Floats, Ints, Learner]:
    sample, seed = plan.sample, derive(plan.seed, index)
    parts = [(sample, fold) for fold, _ in plan.tests]
    models, settled = rehearse_model(plan.learners[index], parts, seed, context.inner())
    outputs, labels = np.zeros((len(sample), sample.n_outputs)), np.zeros(len(sample), np.int64)
    for model, (fold, table) in zip(models, plan.tests, strict=True):
        outputs[fold.test] = said = model.predict(table, context)
        labels[fold.test] = model.decide(said)
    context.advance(1)
    return outputs, labels, settled


def _fit(plan: _Plan, index: int, context: Context) -> Model:
    return fit_model(plan.learners[index], plan.sample, derive(plan.seed, index), context)
