"""The log loss. Two classes have one score, the second's log odds; more have one score each."""

import numpy as np

from core.arrays import Floats
from core.objectives.fast_exp import fast_exp
from core.objectives.loss import Batch, Loss, Standardised
from core.runtime.jit import single

_LARGEST_POWER = 700
_LEAST_PROBABILITY = 1e-27


class LogLoss(Loss):
    task = "classification"
    # Where a rare class is predicted badly, its Hessian is near 0 and a full Newton step diverges.
    max_step = 5.0

    @staticmethod
    def gradient(batch: Batch) -> None:
        target = batch.target
        if not len(batch.probabilities):
            # A loop that has no float64 in it takes twice as many rows at a time.
            signs, scores = batch.gradients, batch.hessians
            for row in range(len(target)):
                signs[row], scores[row] = 2 * target[row] - 1, batch.scores[row]
            for row in range(len(target)):
                sign = signs[row]
                wrong = single(1) / (single(1) + fast_exp(sign * scores[row]))
                batch.gradients[row] = sign * wrong
                batch.hessians[row] = wrong * (single(1) - wrong)
        else:
            for row in range(len(target)):
                probability, truth = batch.probabilities[row], single(target[row] == batch.output)
                batch.gradients[row] = truth - probability
                batch.hessians[row] = probability * (single(1) - probability)

    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        log_shares = np.log(np.bincount(target.astype(np.int64), weights, n_classes) + 1e-6)
        centred: Floats = log_shares - (log_shares[0] if n_classes == 2 else log_shares.max())
        return centred

    def standardise(self, target: Floats, baseline: Floats) -> Standardised:
        return Standardised(target, baseline[1:] if len(baseline) == 2 else baseline, 1.0)

    def inverse_link(self, scores: Floats) -> Floats:
        """The second class's probability."""
        second: Floats = 1 / (1 + np.exp(np.minimum(-scores, _LARGEST_POWER)))
        return second

    def row_losses(self, target: Floats, predictions: Floats) -> Floats:
        if predictions.ndim == 1:
            of_truth = np.abs(1 - target - predictions)
        else:
            of_truth = predictions[target.astype(np.int64), np.arange(len(target))]
        return -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))
