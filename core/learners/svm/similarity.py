"""The SVM's kernel function, between one prepared row and many.

The many are stored by column, so that each loop runs along them and the compiler can vectorise it
without reordering a sum.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Floats, Ints
from core.learners.preparation import Preparation
from core.model.stored import Stored
from core.runtime.jit import inline, routine

RBF = 0
"""In place of a degree."""
_LARGEST = 1e30
"""The solver caches similarities in single precision."""


class Formula(NamedTuple):
    """exp(-gamma |a - b|²), or (gamma a·b + coef0) ** degree."""

    degree: int
    gamma: float
    coef0: float
    mean_slots: Ints
    overlaps: Floats
    """Each slot's dot product with its category's mean."""


@dataclass(frozen=True, eq=False)
class Points(Stored, tag="points"):
    """Prepared rows, by column."""

    numbers: Floats
    slots: Ints
    norms: Floats
    """Squared lengths."""

    @classmethod
    def of(cls, numbers: Floats, slots: Ints, formula: Formula) -> Self:
        lengths = np.where(slots == formula.mean_slots, formula.overlaps[slots], 1.0)
        norms = np.square(numbers).sum(axis=1) + lengths.sum(axis=1)
        return cls(numbers.T.copy(), slots.T.copy(), norms)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.numbers.take(rows, 1), self.slots.take(rows, 1), self.norms[rows])

    @property
    def arrays(self) -> "Arrays":
        return self.numbers, self.slots, self.norms


Arrays = tuple[Floats, Ints, Floats]


def mean_overlaps(preparation: Preparation) -> tuple[Ints, Floats]:
    """The last two fields of a `Formula`."""
    mean_slots = preparation.bounds[1:] - 1
    overlaps = preparation.shares.copy()
    overlaps[mean_slots] = np.add.reduceat(overlaps**2, preparation.bounds[:-1])
    return mean_slots, overlaps


def self_similarities(points: Points, formula: Formula) -> Floats:
    if formula.degree == RBF:
        return np.ones_like(points.norms)
    bases = (formula.gamma * points.norms + formula.coef0).clip(-_LARGEST, _LARGEST)
    powers: Floats = bases**formula.degree
    return powers.clip(-_LARGEST, _LARGEST)


@routine
def similarities(source: Arrays, row: int, points: Arrays, formula: Formula, out: Floats) -> None:
    """Fill `out` with the kernel between one row of `source` and each of `points`."""
    for j in range(len(out)):
        out[j] = 0
    _add_number_products(source[0], row, points[0], out)
    _add_category_products(source[1], row, points[1], formula, out)
    gamma, norm, norms = formula.gamma, source[2][row], points[2]
    if formula.degree == RBF:
        for j in range(len(out)):
            out[j] = _decay(gamma * (norm + norms[j] - 2 * out[j]))
    elif formula.degree == 1:
        for j in range(len(out)):
            out[j] = min(max(gamma * out[j] + formula.coef0, -_LARGEST), _LARGEST)
    else:
        for j in range(len(out)):
            base = power = gamma * out[j] + formula.coef0
            for _ in range(formula.degree - 1):
                power *= base
            out[j] = min(max(power, -_LARGEST), _LARGEST)


@inline
def _add_number_products(source: Floats, row: int, numbers: Floats, out: Floats) -> None:
    """Four columns at a time, since storing the sums is what limits the speed."""
    whole = len(numbers) // 4 * 4
    for f in range(0, whole, 4):
        a, b, c, d = source[f, row], source[f + 1, row], source[f + 2, row], source[f + 3, row]
        for j in range(len(out)):
            first = a * numbers[f, j] + b * numbers[f + 1, j]
            out[j] += first + (c * numbers[f + 2, j] + d * numbers[f + 3, j])
    for f in range(whole, len(numbers)):
        a = source[f, row]
        for j in range(len(out)):
            out[j] += a * numbers[f, j]


@inline
def _add_category_products(
    source: Ints, row: int, slots: Ints, formula: Formula, out: Floats
) -> None:
    for f in range(len(slots)):
        slot, mean_slot = source[f, row], formula.mean_slots[f]
        overlap = formula.overlaps[slot]
        if slot == mean_slot:
            for j in range(len(out)):
                out[j] += formula.overlaps[slots[f, j]]
        else:
            for j in range(len(out)):
                other = slots[f, j]
                out[j] += (1.0 if other == slot else 0.0) + (overlap if other == mean_slot else 0.0)


@inline
def _decay(x: float) -> float:
    """exp(-x) within 1e-10, as exp(-x / 256) ** 256. The library's `exp` does not vectorise."""
    small = min(max(x, 0.0), 40.0) * (-1 / 256)
    value = 1 + small * (1 + small * (1 / 2 + small * (1 / 6 + small * (1 / 24))))
    for _ in range(8):
        value *= value
    return value
