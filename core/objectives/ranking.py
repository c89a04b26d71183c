"""How well scores put the positive rows above the others."""

from typing import Literal

import numpy as np

from core.arrays import Floats, Mask


class _Cumulative:
    """Some rows' scores in rising order, with the weight that lies below each."""

    def __init__(self, scores: Floats, weights: Floats) -> None:
        if np.ptp(weights) == 0:
            # Sorting alone is several times quicker than finding the order.
            self.scores, self.weights = np.sort(scores), weights
        else:
            order = np.argsort(scores)
            self.scores, self.weights = scores[order], weights[order]
        self._below = np.append(0.0, np.cumsum(self.weights))
        self.total = self._below[-1]

    def below(self, scores: Floats, side: Literal["left", "right"] = "left") -> Floats:
        """The weight under each score, or with `right`, at or under it."""
        return self._below[np.searchsorted(self.scores, scores, side)]

    def mean(self, values: Floats) -> float:
        return float((values * self.weights).sum() / self.total)


def _by_truth(scores: Floats, positive: Mask, weights: Floats) -> list[_Cumulative]:
    counted = weights > 0
    return [_Cumulative(scores[m], weights[m]) for m in (positive & counted, ~positive & counted)]


def roc_auc(scores: Floats, positive: Mask, weights: Floats) -> float:
    """The chance that a positive row outranks a negative one, with ties counted as half."""
    positives, negatives = _by_truth(scores, positive, weights)
    beaten = negatives.below(positives.scores) + negatives.below(positives.scores, "right")
    return min(1.0, positives.mean(beaten / (2 * negatives.total)))


def average_precision(scores: Floats, positive: Mask, weights: Floats) -> float:
    """The mean over the positive rows of the precision when that row's score is the threshold."""
    positives, negatives = _by_truth(scores, positive, weights)
    right, wrong = (side.total - side.below(positives.scores) for side in (positives, negatives))
    # Rounding can lose a weight that is tiny beside the total.
    right = np.maximum(right, positives.weights)
    return min(1.0, positives.mean(right / (right + wrong)))
