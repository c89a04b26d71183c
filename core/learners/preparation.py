"""What the linear, logistic and support vector learners do to a table before they read it.

Numbers are standardised and categories are one-hot, by the weighted training rows. A missing value
or an unseen level stands for the training mean. The one-hot columns are never built: a row names
one *slot* for each category, so thousands of levels cost no more than two.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from core.arrays import Floats, Ints
from core.data.sample import Sample
from core.data.table import Table
from core.model.stored import Stored
from core.runtime.jit import kernel

_FARTHEST = 1e30
"""In standard deviations. A new value may lie further out than a float can say."""
_LARGEST = float(np.finfo(np.float64).max)


@dataclass(frozen=True, eq=False)
class Preparation(Stored, tag="preparation"):
    numeric: Ints
    """The numeric features that vary."""
    scales: Floats
    """(numeric, 3): see `_measure`."""
    categorical: Ints
    bounds: Ints
    """Category c has the slots from `bounds[c]` to `bounds[c + 1]`. Its last is the mean's."""
    shares: Floats
    """Each slot's share of the training weight; 0 for the mean's, and for a level with no rows."""

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        table, rows, features = sample.table, sample.rows, sample.features
        weights = sample.weights[rows] / sample.weights.max()
        numeric = features[table.n_levels[features] == 0]
        scales = np.zeros((len(numeric), 3))
        for place, feature in enumerate(numeric):
            scales[place] = _measure(table.values[:, feature].take(rows), weights)
        varies = scales[:, 2] > 0

        categorical = features[table.n_levels[features] > 0]
        bounds = np.append(0, np.cumsum(table.n_levels[categorical] + 1))
        shares = np.zeros(bounds[-1])
        for feature, (start, stop) in zip(categorical, pairwise(bounds), strict=True):
            codes = table.values[:, feature].take(rows)
            known = codes >= 0
            totals = np.bincount(codes[known].astype(np.int64), weights[known], stop - start)
            shares[start:stop] = totals / (totals.sum() or 1)
        return cls(numeric[varies], scales[varies], categorical, bounds, shares)

    def apply(self, table: Table, rows: Ints) -> tuple[Floats, Ints]:
        """Some rows' (rows, numeric) standard scores and (rows, categorical) slots."""
        values = table.values if table.values.flags.forc else table.values.copy()
        numbers = np.empty((len(rows), len(self.numeric)))
        slots = np.empty((len(rows), len(self.categorical)), np.int64)
        steps = (values.strides[0] // values.itemsize, values.strides[1] // values.itemsize)
        plan = (self.numeric, self.scales, self.categorical, self.bounds, self.shares)
        _apply(values.ravel("K"), steps, rows, plan, numbers, slots)
        return numbers, slots


@dataclass(frozen=True)
class TargetScale(Stored, tag="target_scale"):
    """Standardises a numeric target, so that no option or tolerance depends on its unit."""

    unit: float
    mean: float
    deviation: float

    @classmethod
    def fit(cls, sample: Sample) -> Self:
        weights = sample.weights[sample.rows] / sample.weights.max()
        return cls(*_measure(sample.target[sample.rows], weights))

    def apply(self, target: Floats) -> Floats:
        return (target * self.unit - self.mean) / (self.deviation or 1)

    def undo(self, scores: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return ((scores * self.deviation + self.mean) / self.unit).clip(-_LARGEST, _LARGEST)


@kernel
def _measure(values: Floats, weights: Floats) -> tuple[float, float, float]:
    """A power of two that keeps the squares finite; then mean and deviation, multiplied by it."""
    largest, origin = 0.0, 0.0
    for value in values:
        if abs(value) > largest:
            largest, origin = abs(value), value
    unit = math.ldexp(1.0, -max(math.frexp(largest)[1], -1000))
    # Summing from one of the values gives a constant column a deviation of exactly 0.
    origin *= unit
    total, known = 0.0, 0.0
    for row in range(len(values)):
        if not np.isnan(values[row]):
            total += weights[row] * (values[row] * unit - origin)
            known += weights[row]
    if known == 0:
        return unit, 0.0, 0.0
    mean, squares = origin + total / known, 0.0
    for row in range(len(values)):
        if not np.isnan(values[row]):
            squares += weights[row] * (values[row] * unit - mean) ** 2
    return unit, mean, math.sqrt(squares / known)


@kernel
def _apply(
    cells: Floats,
    steps: tuple[int, int],
    rows: Ints,
    plan: tuple[Ints, Floats, Ints, Ints, Floats],
    numbers: Floats,
    slots: Ints,
) -> None:
    numeric, scales, categorical, bounds, shares = plan
    for place in range(len(rows)):
        first = rows[place] * steps[0]
        for column in range(len(numeric)):
            value = cells[first + numeric[column] * steps[1]]
            score = (value * scales[column, 0] - scales[column, 1]) / scales[column, 2]
            numbers[place, column] = (
                0 if np.isnan(score) else min(max(score, -_FARTHEST), _FARTHEST)
            )
        for column in range(len(categorical)):
            code = cells[first + categorical[column] * steps[1]]
            slot = bounds[column + 1] - 1
            if code >= 0 and shares[bounds[column] + int(code)] > 0:
                slot = bounds[column] + int(code)
            slots[place, column] = slot
