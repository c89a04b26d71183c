"""Permutation importance: the harm to the metric when one feature is shuffled (Breiman, 2001)."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive, permutation
from core.data.sample import Sample
from core.errors import Unsuitable
from core.evaluation.metrics import error
from core.inspection.evaluation_set import EvaluationSet, Kind
from core.inspection.members import forest_of
from core.inspection.shuffled_trees import ShuffledTrees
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
_OUTPUTS_AT_ONCE = 1 << 21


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
    judged_on = judged_on.held(context)
    sample, forest, finished = judged_on.sample, forest_of(model), count(1)
    outputs = judged_on.predict(context)[0]
    before = sample.predicted(outputs, decide(outputs))
    unshuffled = metric.badness(before)
    seeds = (derive(seed, number) for number in range(n_features * N_SHUFFLES))
    orders = np.array([permutation(len(sample), each) for each in seeds])
    orders = orders.reshape(n_features, N_SHUFFLES, -1)
    trees, alone = ShuffledTrees.of(judged_on, orders, context), context.for_one_of(n_features)
    fitting = _OUTPUTS_AT_ONCE // (N_SHUFFLES * outputs.size)
    width = max(1, min(fitting, math.ceil(n_features / context.threads))) if trees else 1

    def rise(after: Floats) -> float:
        if np.allclose(after, outputs, rtol=1e-13, atol=0):
            return 0.0
        return metric.badness(sample.predicted(after, decide(after))) - unshuffled

    def shuffle(columns: tuple[int, int]) -> list[list[float]]:
        found: Iterable[Iterable[Floats]]
        if trees:
            found = trees.outputs(columns, alone)
        else:
            predict = partial(predict_shuffled, judged_on, outputs, alone, columns[0])
            found = [map(predict, orders[columns[0]])]
        rises = [list(map(rise, of_column)) for of_column in found]
        context.advance(min(1, next(finished) * width / n_features))
        return rises

    rises = np.concatenate(context.map_blocks(shuffle, n_features, width))
    impurity = None
    if forest:
        _, derived = model.unwrap(sample.table.take(slice(1)), context)
        gains = np.bincount(derived.sources, forest.gains, n_features)
        impurity = gains / float(gains.sum() or 1)
    its_error, value = error(sample, outputs, before.labels), metric.value(before)
    return Importance(rises, impurity, its_error, judged_on.kind, len(sample), metric.name, value)


def predict_shuffled(
    judged_on: EvaluationSet, outputs: Floats, context: Context, column: int, order: Ints
) -> Floats:
    """The outputs with one column in another order. Only the rows that change are predicted."""
    cells, after = judged_on.sample.table.values[:, column], outputs.copy()
    bits = cells.view(np.int64)  # As bits, NaN equals NaN.
    if len(changed := np.flatnonzero(bits != bits[order])):
        shuffled = judged_on.take(changed)
        shuffled.sample.table.values[:, column] = cells[order[changed]]
        after[changed] = shuffled.predict(context)[0]
    return after
