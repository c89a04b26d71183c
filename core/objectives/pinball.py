"""The pinball loss, whose best prediction is a quantile (Koenker and Bassett, 1978)."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats
from core.objectives.loss import Batch, Loss
from core.runtime.jit import signed


@dataclass(frozen=True)
class Pinball(Loss):
    quantile: float

    metric = "pinball"

    @property
    def parameter(self) -> float:
        return self.quantile

    @property
    def leaf_quantile(self) -> float:
        return self.quantile

    @staticmethod
    def gradient(batch: Batch) -> None:
        quantile = batch.parameter
        for row in range(len(batch.target)):
            residual = batch.target[row] - batch.scores[row]
            slope = quantile * signed(residual > 0) - (1 - quantile) * signed(residual < 0)
            batch.gradients[row] = slope
            batch.hessians[row] = 1

    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        return np.quantile(target, [self.quantile], weights=weights, method="inverted_cdf")

    def row_losses(self, target: Floats, predictions: Floats) -> Floats:
        residuals = target - predictions
        return residuals * (self.quantile - (residuals < 0))
