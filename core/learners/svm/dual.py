"""Sequential minimal optimisation, with the second-order choice of Fan, Chen and Lin (2005).

Classification and regression are one problem, in one signed coefficient for each row:

    maximise  target·β − ½ β·Kβ − ε Σ|β|   where  low ≤ β ≤ high  and  Σβ = 0

Each step moves an amount from one coefficient to another, as far as a bound or 0.
"""

import math
from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Ints, Singles
from core.learners.svm.similarity import Arrays, Formula, Points, self_similarities, similarities
from core.runtime.context import Context
from core.runtime.intrinsics import bits_of_double, double_of_bits
from core.runtime.jit import inline, kernel, routine

CACHE_BYTES = 256 << 20
_WORK_PER_CALL = 1 << 28
_STEPS_PER_ROW = 500
_ROW_BITS = (1 << 24) - 1


class _Cache(NamedTuple):
    """Rows of the kernel matrix. The oldest gives way to the newest."""

    lines: Singles
    line_of_row: Ints
    row_of_line: Ints
    hand: Ints
    scratch: Floats


class _State(NamedTuple):
    coefficients: Floats
    residuals: Floats
    """target − Kβ, also for rows whose bounds keep them out of the fit."""
    rise: Floats
    """Added to a residual, the gain in raising its coefficient; -inf at the upper bound."""
    fall: Floats
    """Added to a residual, the loss in lowering its coefficient; inf at the lower bound."""
    low: Floats
    high: Floats
    diagonal: Floats
    epsilon: float


class Dual:
    """One set of rows, which can be solved under several bounds with one cache."""

    def __init__(self, points: Points, formula: Formula, target: Floats, epsilon: float) -> None:
        n_rows = len(target)
        n_lines = max(2, min(n_rows, CACHE_BYTES // (4 * n_rows)))
        self._points, self._formula, self._target, self._epsilon = points, formula, target, epsilon
        self._diagonal = self_similarities(points, formula)
        self._cache = _Cache(
            np.empty((n_lines, n_rows), np.float32),
            np.full(n_rows, -1),
            np.full(n_lines, -1),
            np.zeros(1, np.int64),
            np.empty(n_rows),
        )
        self.restart()

    def restart(self) -> None:
        self.coefficients = np.zeros(len(self._target))
        self._residuals = self._target.copy()
        self.intercept = 0.0

    @property
    def decisions(self) -> Floats:
        return self._target - self._residuals + self.intercept

    def solve(self, low: Floats, high: Floats, tolerance: float, context: Context) -> None:
        """Go on from the present coefficients, which must lie within the bounds."""
        n_rows = len(low)
        rise, fall = np.empty(n_rows), np.empty(n_rows)
        state = _State(
            self.coefficients, self._residuals, rise, fall, low, high, self._diagonal, self._epsilon
        )
        n_columns = len(self._points.numbers) + len(self._points.slots)
        n_steps = max(1, _WORK_PER_CALL // (n_rows * (n_columns + 8)))
        limit = _STEPS_PER_ROW * max(n_rows, 1000)
        progress = 0.0
        for done in range(0, limit, n_steps):
            context.advance(progress)
            gap = _optimise(
                state, self._cache, self._points.arrays, self._formula, n_steps, tolerance
            )
            if gap < tolerance:
                break
            progress = max(progress, done / limit, math.log(gap) / math.log(tolerance))
        context.advance(1)
        limits = [(self._residuals + rise).max(), (self._residuals + fall).min()]
        finite = [float(value) for value in limits if math.isfinite(value)]
        self.intercept = sum(finite) / len(finite)


@kernel
def _optimise(
    state: _State, cache: _Cache, points: Arrays, formula: Formula, n_steps: int, tolerance: float
) -> float:
    """Take some steps, and give the largest violation of optimality that is left."""
    beta, residuals, rise, fall, low, high, diagonal, _ = state
    lines, n_rows = cache.lines, len(beta)
    for row in range(n_rows):
        _set_slopes(state, row)
    gap = 0.0
    for _ in range(n_steps):
        best = np.iinfo(np.int64).min
        for row in range(n_rows):
            best = max(best, _rank(residuals[row] + rise[row], row))
        i = best & _ROW_BITS
        top, own = residuals[i] + rise[i], diagonal[i]
        if top == -np.inf:
            return 0.0
        line_i = _fetch(cache, points, formula, i, n_rows)

        best, widest = 0, 0
        for row in range(n_rows):
            slope = max(top - (residuals[row] + fall[row]), 0.0)
            curvature = max(own + diagonal[row] - 2 * lines[line_i, row], 1e-12)
            best = max(best, bits_of_double(slope * slope / curvature) & ~_ROW_BITS | row)
            widest = max(widest, bits_of_double(slope))
        gap = double_of_bits(widest)
        if gap < tolerance:
            break
        j = best & _ROW_BITS
        line_j = _fetch(cache, points, formula, j, line_i)

        curvature = max(own + diagonal[j] - 2 * lines[line_i, j], 1e-12)
        ceiling = 0.0 if beta[i] < 0 else high[i]
        floor = 0.0 if beta[j] > 0 else low[j]
        room_i, room_j = ceiling - beta[i], beta[j] - floor
        step = min((top - (residuals[j] + fall[j])) / curvature, room_i, room_j)
        beta[i] = ceiling if step == room_i else beta[i] + step
        beta[j] = floor if step == room_j else beta[j] - step
        _set_slopes(state, i)
        _set_slopes(state, j)
        for row in range(n_rows):
            residuals[row] -= step * (np.float64(lines[line_i, row]) - lines[line_j, row])
    return gap


@inline
def _set_slopes(state: _State, row: int) -> None:
    beta, epsilon = state.coefficients[row], state.epsilon
    state.rise[row] = -np.inf if beta >= state.high[row] else epsilon if beta < 0 else -epsilon
    state.fall[row] = np.inf if beta <= state.low[row] else -epsilon if beta > 0 else epsilon


@inline
def _rank(value: float, row: int) -> int:
    """An integer that sorts as the value does and ends in the row. Its maximum vectorises."""
    bits: int = bits_of_double(value)
    return (~bits ^ (-1 << 63) if bits < 0 else bits) & ~_ROW_BITS | row


@routine
def _fetch(cache: _Cache, points: Arrays, formula: Formula, row: int, keep: int) -> int:
    """The line that holds a row of the kernel matrix. Line `keep` is not given up for it."""
    line: int = cache.line_of_row[row]
    if line >= 0:
        return line
    n_lines = len(cache.lines)
    line = cache.hand[0] if cache.hand[0] != keep else (keep + 1) % n_lines
    cache.hand[0] = (line + 1) % n_lines
    if cache.row_of_line[line] >= 0:
        cache.line_of_row[cache.row_of_line[line]] = -1
    cache.row_of_line[line], cache.line_of_row[row] = row, line
    similarities(points, row, points, formula, cache.scratch)
    for other in range(len(cache.scratch)):
        cache.lines[line, other] = cache.scratch[other]
    return line
