"""Label doubt in regression: how far a target lies from what is predicted without it.

The prediction is the median of the trees that did not see the row, since one wrong target among
its neighbours would carry off their mean. Where those trees disagree, a row is given more room.
"""

from collections.abc import Callable

import numpy as np

from core.arrays import Floats
from core.inspection.doubt import Doubts, out_of_fold
from core.inspection.known_rows import KnownRows
from core.inspection.members import bag_of
from core.inspection.out_of_bag import reference_forest, vote_quantiles
from core.model.learner import Learner, Model
from core.runtime.context import Context

_LEAST_TREES = 50
_ROWS_PER_STRETCH = 100
_MOST_STRETCHES = 20
_EVEN_ODDS = 1.5
"""The deviation at which doubt is one half."""
_PLAIN_WEIGHT = 0.2
"""Skewed amounts often miss by several plain deviations, so those count for less than ratios."""


def doubt_numbers(
    learner: Learner, model: Model, known: KnownRows, seed: int, context: Context
) -> Doubts:
    """A model that is no bag of trees is refitted in folds, beside a forest grown for the purpose.

    The spread then comes from the forest, and the predictions from whichever misses by less.
    """
    sample, bag = known.sample, bag_of(model)
    target = sample.target
    is_forest = "proximities" in learner.capabilities and model.n_members >= _LEAST_TREES
    if is_forest and bag and bag.draw.bootstrap:
        band = _band(model, known, context)
        predicted = band[1]
    else:
        band = _band(*reference_forest(known, seed, context.part(0, 0.2)), context)
        # The refits leave out what the forest doubts, or they would learn the very mistakes.
        trusted = ~(_doubts(target, band[1], band) > 0.5)
        refitted = out_of_fold(learner, sample, trusted, seed, context.part(0.2, 1))[:, 0]
        scale = _scale_for(target)
        predicted = min(
            (band[1], refitted.clip(target.min(), target.max())),
            key=lambda values: _usual(np.abs(scale(target) - scale(values))),
        )
    return Doubts(_doubts(target, predicted, band), predicted)


def _band(forest: Model, known: KnownRows, context: Context) -> Floats:
    """(3, rows): the 10%, 50% and 90% quantiles of the trees that did not see each row."""
    quantiles = vote_quantiles(forest, known, [0.1, 0.5, 0.9], context)
    return quantiles.T.clip(known.sample.target.min(), None)


def _scale_for(target: Floats) -> Callable[[Floats], Floats]:
    """Logarithms for a target that is never negative, so that ÷ 10 is as far off as × 10."""
    if target.min() < 0 or not target.any():
        return np.asarray
    shift = 0 if target.all() else np.quantile(target[target > 0], 0.05)
    return lambda values: np.log(values + shift)


def _doubts(target: Floats, predicted: Floats, band: Floats) -> Floats:
    scale = _scale_for(target)
    # An amount that is added to a large target is small as a ratio, so plain misses count too.
    deviations = np.maximum(
        _deviations(scale(target), scale(predicted), scale(band)),
        _deviations(target, predicted, band) * _PLAIN_WEIGHT,
    )
    return deviations / (deviations + _EVEN_ODDS)


def _deviations(target: Floats, predicted: Floats, band: Floats) -> Floats:
    """The miss beyond the trees' spread, in usual misses of rows with such a prediction."""
    (low, median, high), misses = band, np.abs(target - predicted)
    own_side = np.where(target > predicted, high - median, median - low)
    # Next to a wrong target most trees repeat it, and the rest widen this row's own side.
    room = np.maximum(own_side, (high - low) / 2)
    # Similar rows only ever widen the yardstick: a narrow one would magnify every odd row there.
    yardsticks = np.maximum(_local_misses(predicted, misses), 2 * _usual(misses))
    yardsticks[yardsticks == 0] = np.inf
    # Rows inside the trees' spread are still ranked by their miss, below a deviation of 0.1.
    within = misses / (misses + yardsticks) / 10
    deviations: Floats = np.maximum((misses - room) / yardsticks, within)
    return deviations


def _usual(misses: Floats) -> float:
    """What nine rows in ten stay within; or if that is 0, the mean miss."""
    misses = misses[~np.isnan(misses)]
    return float(np.quantile(misses, 0.9) or misses.mean()) if len(misses) else np.inf


def _local_misses(predicted: Floats, misses: Floats) -> Floats:
    """For each row, what nine in ten of the rows with about its prediction stay within."""
    order = np.argsort(predicted, kind="stable")[: np.count_nonzero(~np.isnan(predicted))]
    if not len(order):
        return misses
    stretches = np.array_split(order, np.clip(len(order) // _ROWS_PER_STRETCH, 1, _MOST_STRETCHES))
    middles = [predicted[rows[len(rows) // 2]] for rows in stretches]
    return np.interp(predicted, middles, [np.quantile(misses[rows], 0.9) for rows in stretches])
