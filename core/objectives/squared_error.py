"""The squared error, whose best prediction is the mean."""

import numpy as np

from core.arrays import Floats
from core.objectives.loss import Batch, Loss


class SquaredError(Loss):
    @staticmethod
    def gradient(batch: Batch) -> None:
        for row in range(len(batch.target)):
            batch.gradients[row] = batch.target[row] - batch.scores[row]
            batch.hessians[row] = 1

    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        return np.array([np.average(target, weights=weights)])

    def row_losses(self, target: Floats, predictions: Floats) -> Floats:
        return np.square(target - predictions)
