"""Permutation importance: the rise in error when one feature is shuffled (Breiman, 2001)."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from core.arrays import Floats, Ints
from core.errors import Unsuitable
from core.learner import Model
from core.metrics import error
from core.randomness import derive, permutation
from core.reports.evidence import Evidence, Kind
from core.reports.members import forest_of
from core.run import Run
from core.stored import Stored
from core.table import Sample, Table
from core.trees.forest import Forest

N_SHUFFLES = 5
NO_UNSEEN_ROWS = (
    "Importance is measured on rows that the model did not see, and this one has none. Train with "
    "a test_fraction above 0, or use a method that draws a bootstrap."
)

# Each shuffle predicts every row again, so a wider table is measured on fewer of them.
_MAX_CELLS = 2_000_000
_ROW_LIMITS = 1000, 20_000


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
    unshuffled = error(sample, *evidence.predict(sample.table, run))
    alone = run.inner(max(1, run.threads // n_features))

    def shuffle(feature: int) -> Floats:
        rises = np.zeros(N_SHUFFLES)
        varies = len(np.unique(sample.table.values[:, feature])) > 1
        for number in range(N_SHUFFLES if varies else 0):
            order = permutation(len(sample), derive(seed, feature * N_SHUFFLES + number))
            table = _shuffled(sample.table, feature, order, forest, alone)
            rises[number] = error(sample, *evidence.predict(table, alone)) - unshuffled
        run.advance(next(finished) / n_features)
        return rises

    rises = np.array(run.map(shuffle, range(n_features)))
    impurity = forest.gains / (forest.gains.sum() or 1) if forest else None
    return Importance(rises, impurity, unshuffled, evidence.kind, len(sample))


def _shuffled(table: Table, feature: int, order: Ints, forest: Forest | None, run: Run) -> Table:
    if forest is None:
        values = table.values.copy()
        values[:, feature] = values[order, feature]
        return Table(values, table.n_levels)
    # Trees read nothing but bins, and binning every feature again would cost more than they do.
    bins = forest.binner.bins(table, run).copy()
    bins[feature] = bins[feature, order]
    shuffled = Table(table.values, table.n_levels)
    shuffled.derived(forest.binner.identity(), lambda: bins)
    return shuffled
