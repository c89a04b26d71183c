"""Preconditioned L-BFGS (Nocedal and Wright, Numerical Optimization, chapter 7)."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import core.runtime.blas  # noqa: F401
from core.arrays import Floats
from core.runtime.context import Context

_MEMORY = 16
_MAX_STEPS = 1000
_MAX_HALVINGS = 30


class Slope(NamedTuple):
    """An objective at one point."""

    loss: float
    gradient: Floats
    precondition: Callable[[Floats], Floats]
    """Multiplies by a guess at the inverse Hessian."""


def minimise(
    objective: Callable[[Floats], Slope], start: Floats, tolerance: float, context: Context
) -> Floats:
    """Descend until a step promises to lower the loss by less than `tolerance`."""
    point, here = start, objective(start)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    progress = 0.0
    for n_steps in range(_MAX_STEPS):
        step = _newton_step(here, history)
        promise = -float(np.vdot(step, here.gradient))
        if not promise > tolerance:
            break
        progress = max(progress, n_steps / _MAX_STEPS, math.log(promise) / math.log(tolerance))
        for _ in range(_MAX_HALVINGS):
            context.advance(progress)
            there = objective(point + step)
            if there.loss < here.loss - 1e-4 * promise:
                break
            step, promise = step / 2, promise / 2
        else:
            break
        change = there.gradient - here.gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        point, here = point + step, there
    return point


def _newton_step(here: Slope, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction = -here.gradient
    amounts = []
    for step, change, curvature in reversed(history):
        amounts.append(np.vdot(step, direction) / curvature)
        direction -= amounts[-1] * change
    direction = here.precondition(direction)
    if history:
        _, change, curvature = history[-1]
        direction *= curvature / np.vdot(change, here.precondition(change))
    for (step, change, curvature), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - np.vdot(change, direction) / curvature) * step
    return direction
