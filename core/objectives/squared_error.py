"""The squared error, whose best prediction is the mean."""

import numpy as np

from core.arrays import Floats
from core.objectives.loss import Batch, Loss
from core.runtime.jit import single


class SquaredError(Loss):
    @staticmethod
    def gradient(batch: Batch) -> None:
        for row in range(len(batch.target)):
            residual = single(batch.target[row] - batch.scores[row])
            batch.gradients[row] = residual * batch.weights[row]
            batch.hessians[row] = batch.weights[row]

    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        return np.array([np.average(target, weights=weights)])

    def row_losses(self, target: Floats, predictions: Floats) -> Floats:
        return np.square(target - predictions)
