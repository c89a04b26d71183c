"""Permutation importance: the rise in error when one feature is shuffled (Breiman, 2001)."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from core.arrays import Floats
from core.errors import Unsuitable
from core.learner import Model
from core.metrics import error
from core.randomness import derive, permutation
from core.reports.evidence import Evidence, Kind
from core.reports.members import forest_of
from core.run import Run
from core.stored import Stored
from core.table import Sample

N_SHUFFLES = 5
NO_UNSEEN_ROWS = (
    "Importance is measured on rows that the model did not see, and this one has none. Train with "
    "a test_fraction above 0, or use a method that draws a bootstrap."
)

# Each shuffle predicts every row again, so a wider table is measured on fewer of them.
_MAX_CELLS = 2_000_000
_ROW_LIMITS = 1000, 10_000


@dataclass(frozen=True, eq=False)
class Importance(Stored):
    rises: Floats
    """(features, shuffles)"""
    impurity: Floats | None
    """Each feature's share of the splits' gain."""
    error: float
    measured_on: Kind
    n_rows: int


def measure_importance(
    model: Model, training: Sample, test: Sample | None, seed: int, run: Run
) -> Importance:
    n_features = training.table.n_features
    max_rows = int(np.clip(_MAX_CELLS // n_features, *_ROW_LIMITS))
    evidence = Evidence.of(model, "oob", training, max_rows, run) or (
        Evidence.of(model, "test", test, max_rows, run) if test else None
    )
    if evidence is None:
        raise Unsuitable(NO_UNSEEN_ROWS)
    sample, forest, finished = evidence.sample, forest_of(model), count(1)
    outputs, labels = evidence.predict(run)
    unshuffled, alone = error(sample, outputs, labels), run.inner(max(1, run.threads // n_features))

    def rise(feature: int, number: int) -> float:
        order = permutation(len(sample), derive(seed, feature * N_SHUFFLES + number))
        bits = sample.table.values[:, feature].view(np.int64)  # As bits, NaN equals NaN.
        changed = np.flatnonzero(bits != bits[order])
        if not len(changed):
            return 0.0
        shuffled = evidence.take(changed)
        shuffled.sample.table.values[:, feature] = sample.table.values[order[changed], feature]
        if forest:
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
        run.advance(next(finished) / n_features)
        return rises

    rises = np.array(run.map(shuffle, range(n_features)))
    impurity = forest.gains / (forest.gains.sum() or 1) if forest else None
    return Importance(rises, impurity, unshuffled, evidence.kind, len(sample))
