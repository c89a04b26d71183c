"""Permutation importance: the rise in error when one feature is shuffled (Breiman, 2001)."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from core.arrays import Floats
from core.data.randomness import derive, permutation
from core.data.table import Sample
from core.errors import Unsuitable
from core.evaluation.metrics import error
from core.inspection.evaluation_set import EvaluationSet, Kind
from core.inspection.members import forest_of
from core.model.learner import Model
from core.model.stored import Stored
from core.runtime.context import Context

N_SHUFFLES = 5
NO_UNSEEN_ROWS = (
    "Importance is measured on rows that the model did not see, and this one has none. Train with "
    "a test_fraction above 0, or use a method that draws a bootstrap."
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


def measure_importance(
    model: Model, training: Sample, test: Sample | None, seed: int, context: Context
) -> Importance:
    n_features = training.table.n_features
    max_rows = int(np.clip(_MAX_CELLS // n_features, *_ROW_LIMITS))
    judged_on = EvaluationSet.of(model, "oob", training, max_rows, context) or (
        EvaluationSet.of(model, "test", test, max_rows, context) if test else None
    )
    if judged_on is None:
        raise Unsuitable(NO_UNSEEN_ROWS)
    sample, forest, finished = judged_on.sample, forest_of(model), count(1)
    outputs, labels = judged_on.predict(context)
    unshuffled, alone = (
        error(sample, outputs, labels),
        context.inner(max(1, context.threads // n_features)),
    )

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
        new_outputs, new_labels = outputs.copy(), labels.copy()
        new_outputs[changed], new_labels[changed] = shuffled.predict(alone)
        return error(sample, new_outputs, new_labels) - unshuffled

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
    return Importance(rises, impurity, unshuffled, judged_on.kind, len(sample))
