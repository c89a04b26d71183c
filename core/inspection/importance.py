"""Permutation importance: the harm to the metric when one feature is shuffled (Breiman, 2001)."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive, permutation
from core.data.table import Sample
from core.errors import Unsuitable
from core.evaluation.metrics import error
from core.inspection.evaluation_set import EvaluationSet, Kind
from core.inspection.members import forest_of
from core.model.learner import Model
from core.model.stored import Stored
from core.objectives.metric import MetricName
from core.runtime.context import Context

N_SHUFFLES = 5
NO_UNSEEN_ROWS = (
    "Importance is measured on rows that the model did not see, and this one has none. Train with "
    "a test_fraction above 0, or use a method that draws a bootstrap, without `time`."
)

# Each shuffle predicts every row again, so a wider table is measured on fewer of them.
_MAX_CELLS = 2_000_000
_ROW_LIMITS = 1000, 10_000


@dataclass(frozen=True, eq=False)
class Importance(Stored, tag="importance"):
    rises: Floats
    """(features, shuffles)"""
    impurity: Floats | None
    """Each feature's share of the splits' gain."""
    error: float
    measured_on: Kind
    n_rows: int
    metric: MetricName = "error"
    """What `rises` are of. Where higher is better, they are its falls."""
    unshuffled: float | None = None
    """The metric's value. None in a result from before there was a choice: see `error`."""


def measure_importance(
    model: Model,
    training: Sample,
    test: Sample | None,
    seed: int,
    context: Context,
    decide: Callable[[Floats], Ints] | None = None,
) -> Importance:
    """By the training sample's metric. `decide` gives the labels, where the model does not."""
    metric, decide = training.metric, decide or model.decide
    n_features = training.table.n_features
    max_rows = int(np.clip(_MAX_CELLS // n_features, *_ROW_LIMITS))
    judged_on = EvaluationSet.unseen_by(model, training, test, max_rows, context)
    if judged_on is None:
        raise Unsuitable(NO_UNSEEN_ROWS)
    sample, forest, finished = judged_on.sample, forest_of(model), count(1)
    outputs, alone = judged_on.predict(context)[0], context.for_one_of(n_features)
    before = sample.predicted(outputs, decide(outputs))
    unshuffled = metric.badness(before)

    def rise(feature: int, number: int) -> float:
        order = permutation(len(sample), derive(seed, feature * N_SHUFFLES + number))
        bits = sample.table.values[:, feature].view(np.int64)  # As bits, NaN equals NaN.
        changed = np.flatnonzero(bits != bits[order])
        if not len(changed):
            return 0.0
        shuffled = judged_on.take(changed)
        shuffled.sample.table.values[:, feature] = sample.table.values[order[changed], feature]
        if forest and model.inner is model:
            # Binning every feature again would cost more than the trees do.
            bins = forest.binner.bins(sample.table, alone)
            new_bins = bins.take(changed, axis=1)
            new_bins[feature] = bins[feature, order[changed]]
            shuffled.sample.table.derived(forest.binner.identity(), lambda: new_bins)
        after = outputs.copy()
        after[changed] = shuffled.predict(alone)[0]
        return metric.badness(sample.predicted(after, decide(after))) - unshuffled

    def shuffle(feature: int) -> list[float]:
        rises = [rise(feature, number) for number in range(N_SHUFFLES)]
        context.advance(next(finished) / n_features)
        return rises

    rises = np.array(context.map(shuffle, range(n_features)))
    impurity = None
    if forest:
        _, derived = model.unwrap(sample.table.take(slice(1)), context)
        gains = np.bincount(derived.sources, forest.gains, n_features)
        impurity = gains / float(gains.sum() or 1)
    its_error, value = error(sample, outputs, before.labels), metric.value(before)
    return Importance(rises, impurity, its_error, judged_on.kind, len(sample), metric.name, value)
