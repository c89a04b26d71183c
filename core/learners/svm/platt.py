"""Probabilities from the decision values of one machine for each pair of classes.

Each pair has a sigmoid (Platt, 1999), fitted to held-out decisions. The slopes are drawn towards
a common one, so that a pair with few rows borrows from the rest. The pairs' answers are coupled by
the second method of Wu, Lin and Weng (2004).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from core.arrays import Floats
from core.learners.lbfgs import Slope, minimise
from core.learners.logistic import binary_log_loss
from core.runtime.context import Context

# Normal priors, in units of one row's loss. They decide only where held-out rows are few.
_USUAL_LOG_SLOPE = 1.0
_COMMON_PRECISION = 1.0
_SLOPE_PRECISION = 10.0
_OFFSET_PRECISION = 1.0


class HeldOut(NamedTuple):
    decisions: Floats
    is_first: Floats
    """1 for a row of the pair's first class, else 0."""
    weights: Floats
    """1 for a row of average weight."""


def fit_sigmoids(pairs: list[HeldOut], context: Context) -> tuple[Floats, Floats]:
    """Each pair's slope and offset."""
    n_pairs = len(pairs)
    pair = np.repeat(np.arange(n_pairs), [len(held.weights) for held in pairs])
    decisions, target, weights = (np.concatenate(part) for part in zip(*pairs, strict=True))
    precisions = np.repeat(
        [_COMMON_PRECISION, _SLOPE_PRECISION, _OFFSET_PRECISION], [1, n_pairs, n_pairs]
    )

    def unpack(point: Floats) -> tuple[Floats, Floats]:
        log_slopes = _USUAL_LOG_SLOPE + point[0] + point[1 : 1 + n_pairs]
        return np.exp(np.minimum(log_slopes, 50)), point[1 + n_pairs :]

    def totals(by_slope: Floats, by_offset: Floats) -> Floats:
        sums = [np.bincount(pair, terms, n_pairs) for terms in (by_slope, by_offset)]
        return np.concatenate([[by_slope.sum()], *sums])

    def objective(point: Floats) -> Slope:
        slopes, offsets = unpack(point)
        scaled = slopes[pair] * decisions
        losses, probabilities = binary_log_loss(scaled + offsets[pair], target)
        errors = weights * (probabilities - target)
        spreads = weights * probabilities * (1 - probabilities)
        curvatures = totals(spreads * scaled**2, spreads) + precisions
        return Slope(
            float(weights @ losses + precisions @ point**2 / 2),
            totals(errors * scaled, errors) + precisions * point,
            lambda vector: vector / curvatures,
        )

    return unpack(minimise(objective, np.zeros(len(precisions)), 1e-3, context))


def couple(log_odds: Floats, n_classes: int) -> Floats:
    """(rows, classes) probabilities from (rows, pairs) log odds of each pair's first class."""
    first = expit(log_odds).clip(1e-7, 1 - 1e-7)
    if n_classes == 2:
        return np.hstack([first, 1 - first])
    a, b = np.triu_indices(n_classes, 1)
    wins = np.zeros((len(first), n_classes, n_classes))
    wins[:, a, b], wins[:, b, a] = first, 1 - first
    # The method's quadratic form is singular where the pairs agree. Adding 1 to every cell
    # mends that, and changes the form by a constant among probabilities that sum to 1.
    form = 1 - wins * wins.transpose(0, 2, 1)
    same = np.arange(n_classes)
    form[:, same, same] += np.square(wins).sum(axis=1)
    shares = np.linalg.solve(form, np.ones(n_classes)).clip(0)
    probabilities: Floats = shares / shares.sum(axis=1, keepdims=True)
    return probabilities
