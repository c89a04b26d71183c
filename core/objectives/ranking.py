"""How well scores put the positive rows above the others."""

from typing import Literal, NamedTuple

import numpy as np

from core.arrays import Array, Floats, Mask

_ROWS_AT_ONCE = 1 << 16


class Areas(NamedTuple):
    roc_auc: float
    """The chance that a positive row outranks a negative one, with ties counted as half."""
    average_precision: float
    """The mean over the positive rows of the precision when that row's score is the threshold."""


class _Cumulative:
    """Some rows' scores in rising order, with the weight that lies below each."""

    def __init__(self, scores: Floats, rows: Mask, weights: Floats | None) -> None:
        self.scores, self._below = scores[rows], None
        if weights is None:
            # Sorting alone is several times quicker than finding the order.
            self.scores.sort()
            self.weights, self.total = np.broadcast_to(1.0, len(self.scores)), len(self.scores)
        else:
            order = np.argsort(self.scores)
            self.scores, self.weights = self.scores[order], weights[rows][order]
            self._below = np.append(0.0, np.cumsum(self.weights))
            self.total = self._below[-1]

    def below(self, scores: Floats, side: Literal["left", "right"] = "left") -> Array:
        """The weight under each score, or with `right`, at or under it."""
        places = np.searchsorted(self.scores, scores, side)
        return places if self._below is None else self._below[places]


def areas(scores: Floats, positive: Mask, weights: Floats) -> Areas:
    counted = weights > 0
    uneven = None if np.count_nonzero(weights == weights.max()) == counted.sum() else weights
    positives = _Cumulative(scores, positive & counted, uneven)
    negatives = _Cumulative(scores, ~positive & counted, uneven)
    beaten = precise = 0.0
    for start in range(0, len(positives.scores), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        own, weight = positives.scores[some], positives.weights[some]
        lower = negatives.below(own)
        beaten += ((lower + negatives.below(own, "right")) / (2 * negatives.total) * weight).sum()
        # Rounding can lose a weight that is tiny beside the total.
        right = np.maximum(positives.total - positives.below(own), weight)
        precise += (right / (right + (negatives.total - lower)) * weight).sum()
    return Areas(*(min(1.0, float(each / positives.total)) for each in (beaten, precise)))
