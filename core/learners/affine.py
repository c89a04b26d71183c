"""Scores that are linear in the prepared features, and their fit under an L2 penalty.

The fit is preconditioned by the features' covariance. For squared loss that is the Hessian itself,
so the first step is the exact solution, of least norm if columns are collinear.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from core.arrays import Floats, Ints
from core.data.sample import Sample, Shape
from core.data.table import Table
from core.learners.lbfgs import Slope, minimise
from core.learners.preparation import Preparation
from core.model.stored import Stored
from core.runtime.context import Context
from core.runtime.jit import kernel

Loss = Callable[[Floats, Floats, Floats], tuple[float, Floats, float]]
"""From (outputs, rows) scores, targets and weights: the weighted loss, its gradient by each score,
and the weighted sum of its second derivative, averaged over the outputs."""

_BLOCK_CELLS = 1 << 18
_WIDEST_COVARIANCE = 1200
"""Past this many columns, the preconditioner uses only their variances."""


@dataclass(frozen=True, eq=False)
class Affine(Stored, tag="affine"):
    preparation: Preparation
    coefficients: Floats
    """(1 + numeric + slots, outputs). The first row is the intercept."""

    def scores(self, table: Table, context: Context) -> Floats:
        scores = np.empty((len(table), self.coefficients.shape[1]))

        def score(rows: tuple[int, int]) -> None:
            prepared = self.preparation.apply(table, np.arange(*rows))
            _score(*prepared, self.coefficients, scores[slice(*rows)])

        context.map_blocks(score, len(table), _block_size(table.n_features))
        return scores


def memory(shape: Shape) -> tuple[int, int]:
    width = shape.n_features + sum(shape.n_levels)
    model = 8 * width * (shape.n_outputs + 4)
    # Finding the principal axes holds five such matrices at once.
    covariances = 5 * 8 * width**2 if width <= _WIDEST_COVARIANCE else 0
    return model, 12 * shape.n_rows * (shape.n_features + 2) + 15 * model + covariances


def fit_affine(
    sample: Sample,
    target: Floats,
    intercepts: Floats,
    loss: Loss,
    penalty: float,
    tolerance: float,
    context: Context,
) -> Affine:
    """Minimise the weighted loss plus `penalty` / 2 times the squared coefficients.

    `target` has a value for each of `sample.rows`. `intercepts` is the fit without features.
    """
    preparation = Preparation.fit(sample)
    weights = sample.weights[sample.rows] / sample.weights.max()
    penalty = min(penalty / float(sample.weights.max()) / float(weights.sum()), 1e100)
    weights /= weights.sum()
    size = _block_size(len(sample.features) + len(intercepts))

    def prepare(rows: tuple[int, int]) -> _Block:
        part = slice(*rows)
        numbers, slots = preparation.apply(sample.table, sample.rows[part])
        return _Block(numbers, _one_hot(slots, preparation), target[part], weights[part])

    blocks = context.map_blocks(prepare, len(target), size)
    expand = _expansion(preparation)
    contract = expand.T
    variances, axes = _principal_axes(blocks, preparation, contract, context)

    def objective(point: Floats) -> Slope:
        coefficients = expand @ point
        parts = context.map(lambda block: block.evaluate(coefficients, loss), blocks)
        value, gradient, curvature = (sum(terms) for terms in zip(*parts, strict=True))
        gradient = contract @ gradient
        gradient[1:] += penalty * point[1:]
        curvature = max(curvature, 1e-12)

        def precondition(vector: Floats) -> Floats:
            rest = axes @ (axes.T @ vector[1:] / (curvature * variances[:, None] + penalty))
            return np.concatenate([vector[:1] / curvature, rest])

        return Slope(value + penalty / 2 * np.vdot(point[1:], point[1:]), gradient, precondition)

    start = np.zeros((expand.shape[1], len(intercepts)))
    start[0] = intercepts
    return Affine(preparation, expand @ minimise(objective, start, tolerance, context))


@dataclass(frozen=True)
class _Block:
    """Prepared rows, few enough to stay in the processor's cache through one evaluation."""

    numbers: Floats
    hot: sparse.csr_array
    target: Floats
    weights: Floats

    def evaluate(self, coefficients: Floats, loss: Loss) -> tuple[float, Floats, float]:
        split = 1 + self.numbers.shape[1]
        scores = coefficients[1:split].T @ self.numbers.T
        scores += coefficients[0, :, None]
        if self.hot.nnz:
            scores += (self.hot @ coefficients[split:]).T
        value, slopes, curvature = loss(scores, self.target, self.weights)
        gradient = [slopes.sum(axis=1)[None], (slopes @ self.numbers).T]
        if self.hot.nnz:
            gradient.append(self.hot.T @ slopes.T)
        return value, np.concatenate(gradient), curvature

    def second_moments(self) -> Floats:
        """The weighted sums of products of the constant, the numbers and the slots."""
        roots = np.sqrt(self.weights)[:, None]
        dense = np.hstack([roots, self.numbers * roots])
        moments: Floats = dense.T @ dense
        if not self.hot.nnz:
            return moments
        hot = self.hot * roots
        mixed = hot.T @ dense
        return np.block([[moments, mixed.T], [mixed, (hot.T @ hot).toarray()]])


def _block_size(n_columns: int) -> int:
    return max(_BLOCK_CELLS // max(n_columns, 16), 1024)


def _one_hot(slots: Ints, preparation: Preparation) -> sparse.csr_array:
    starts = np.arange(len(slots) + 1) * slots.shape[1]
    shape = (len(slots), len(preparation.shares))
    return sparse.csr_array((np.ones(slots.size), slots.ravel(), starts), shape)


def _expansion(preparation: Preparation) -> sparse.csr_array:
    """Turns coefficients of the constant, numbers and centred levels into those of `Affine`."""
    levels = np.flatnonzero(preparation.shares)
    shares = preparation.shares[levels]
    means = preparation.bounds[np.searchsorted(preparation.bounds, levels, "right")] - 1
    split = 1 + len(preparation.numeric)
    same, columns = np.arange(split), split + np.arange(len(levels))
    values = np.concatenate([np.ones(split + len(levels)), shares, -shares])
    to = np.concatenate([same, split + levels, split + means, np.zeros_like(levels)])
    shape = (split + len(preparation.shares), split + len(levels))
    return sparse.csr_array((values, (to, np.concatenate([same, np.tile(columns, 3)]))), shape)


def _principal_axes(
    blocks: list[_Block], preparation: Preparation, contract: sparse.csc_array, context: Context
) -> tuple[Floats, Floats | sparse.dia_array]:
    """The directions in which the centred columns vary, and their variance along each."""
    if contract.shape[1] > _WIDEST_COVARIANCE:
        shares = preparation.shares[preparation.shares > 0]
        variances = np.append(np.ones(len(preparation.numeric)), shares)
        return variances, sparse.eye_array(len(variances))
    moments = np.zeros((contract.shape[1],) * 2)
    for start in range(0, len(blocks), 4):
        for part in context.map(_Block.second_moments, blocks[start : start + 4]):
            moments += part
    variances, axes = np.linalg.eigh((contract @ (contract @ moments).T)[1:, 1:])
    real = variances > 1e-14 * variances.max(initial=1)
    return variances[real], axes[:, real]


@kernel
def _score(numbers: Floats, slots: Ints, coefficients: Floats, scores: Floats) -> None:
    """BLAS would round a row differently in different batches."""
    split = 1 + numbers.shape[1]
    for row in range(len(numbers)):
        for output in range(scores.shape[1]):
            total = coefficients[0, output]
            for column in range(numbers.shape[1]):
                total += numbers[row, column] * coefficients[1 + column, output]
            for column in range(slots.shape[1]):
                total += coefficients[split + slots[row, column], output]
            scores[row, output] = total
