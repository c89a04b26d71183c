"""Several ridge regressions on one sparse matrix, which share each pass over it."""

import numpy as np

from core.arrays import Floats, Mask, Singles
from core.features.sparse import Matrix
from core.runtime.context import Context

_TOLERANCE = 0.02
"""Of the residual's first size. The fit is then far closer than the noise in any real target."""
_MAX_STEPS = 200


def ridge(
    matrix: Matrix, targets: Floats, weights: Floats, penalty: float, context: Context
) -> Singles:
    """(columns, fits) coefficients, for (rows, fits) targets and weights. There is no intercept.

    Conjugate gradients on the dual problem, (S X X'S + penalty I) a = S y, where S² is the weights.
    """
    roots = np.sqrt(weights).astype(np.float32)
    diagonal = roots**2 + np.float32(penalty)
    residual = roots * targets.astype(np.float32)
    dual, direction = np.zeros_like(residual), residual / diagonal
    size = _dots(residual, direction)
    enough = size * _TOLERANCE**2
    for _ in range(_MAX_STEPS):
        context.check()
        if not (going := size > enough).any():
            break
        image = (
            roots * matrix.times(matrix.transposed_times(roots * direction)) + penalty * direction
        )
        step = _ratio(size, _dots(direction, image), going)
        dual += step * direction
        residual -= step * image
        before, size = size, _dots(residual, residual / diagonal)
        direction = residual / diagonal + _ratio(size, before, going) * direction
    return matrix.transposed_times(roots * dual)


def _dots(left: Singles, right: Singles) -> Floats:
    dots: Floats = np.einsum("rf,rf->f", left, right, dtype=np.float64)
    return dots


def _ratio(above: Floats, below: Floats, where: Mask) -> Singles:
    return np.divide(above, below, out=np.zeros(len(above), np.float32), where=where)
