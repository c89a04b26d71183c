"""The log loss. Two classes have one score, the second's log odds; more have one score each."""

import numpy as np
from scipy.special import expit

from core.arrays import Floats, Singles
from core.objectives.fast_exp import fast_exp
from core.objectives.loss import Batch, Loss, Standardised
from core.runtime.context import Context
from core.runtime.jit import kernel, single

_CELLS_PER_TASK = 1 << 17
_LEAST_PROBABILITY = 1e-27


class LogLoss(Loss):
    task = "classification"
    # Where a rare class is predicted badly, its Hessian is near 0 and a full Newton step diverges.
    max_step = 5.0

    @staticmethod
    def gradient(batch: Batch) -> None:
        target, weights = batch.target, batch.weights
        if batch.n_scores == 1:
            for row in range(len(target)):
                sign = single(2 * target[row] - 1)
                wrong = single(1) / (single(1) + fast_exp(sign * single(batch.scores[row])))
                batch.gradients[row] = sign * wrong * weights[row]
                batch.hessians[row] = wrong * (single(1) - wrong) * weights[row]
        else:
            for row in range(len(target)):
                probability, truth = batch.probabilities[row], single(target[row] == batch.output)
                batch.gradients[row] = (truth - probability) * weights[row]
                batch.hessians[row] = probability * (single(1) - probability) * weights[row]

    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        log_shares = np.log(np.bincount(target.astype(np.int64), weights, n_classes) + 1e-6)
        centred: Floats = log_shares - (log_shares[0] if n_classes == 2 else log_shares.max())
        return centred

    def standardise(self, target: Floats, baseline: Floats) -> Standardised:
        return Standardised(target, baseline[1:] if len(baseline) == 2 else baseline, 1.0)

    def update_probabilities(
        self, scores: Floats, probabilities: Singles, context: Context
    ) -> None:
        n_scores, n_rows = scores.shape
        if n_scores > 1:
            block = max(256, _CELLS_PER_TASK // n_scores)
            context.map_blocks(
                lambda rows: softmax_rows(scores, *rows, probabilities), n_rows, block
            )

    def inverse_link(self, scores: Floats) -> Floats:
        """The second class's probability, or with more classes, (classes, rows)."""
        if len(scores) == 1:
            second: Floats = expit(scores[0])
            return second
        probabilities = np.empty(scores.shape, np.float32)
        softmax_rows(np.ascontiguousarray(scores), 0, scores.shape[1], probabilities)
        return probabilities.astype(np.float64)

    def row_losses(self, target: Floats, predictions: Floats) -> Floats:
        if predictions.ndim == 1:
            of_truth = np.abs(1 - target - predictions)
        else:
            of_truth = predictions[target.astype(np.int64), np.arange(len(target))]
        return -np.log(np.maximum(of_truth, _LEAST_PROBABILITY))


@kernel
def softmax_rows(scores: Floats, start: int, stop: int, probabilities: Singles) -> None:
    """Both arrays are (classes, rows)."""
    highest, sums = np.full(stop - start, -np.inf), np.zeros(stop - start, np.float32)
    for output in range(len(scores)):
        score = scores[output][start:stop]
        for row in range(len(score)):
            highest[row] = score[row] if score[row] > highest[row] else highest[row]
    for output in range(len(scores)):
        score, probability = scores[output][start:stop], probabilities[output][start:stop]
        for row in range(len(score)):
            probability[row] = fast_exp(score[row] - highest[row])
            sums[row] += probability[row]
    for output in range(len(scores)):
        probability = probabilities[output][start:stop]
        for row in range(len(probability)):
            probability[row] /= sums[row]
