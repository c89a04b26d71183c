"""The Tweedie deviances, on a log link. The variance grows as a power of the mean.

Power 1 is Poisson's, for counts, and 2 is the gamma's, for positive amounts. Those between are for
amounts that are often exactly 0.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from core.arrays import Floats
from core.errors import Unsuitable
from core.objectives.fast_exp import fast_exp
from core.objectives.loss import Batch, Loss, Standardised
from core.runtime.jit import single

_LEAST_MEAN = 1e-100


@dataclass(frozen=True)
class Tweedie(Loss):
    power: float

    metric = "deviance"
    link = "log"
    # On a log link, a Newton step towards a target that is many times too far overshoots it.
    max_step = 2.0

    @property
    def parameter(self) -> float:
        return self.power

    @staticmethod
    def gradient(batch: Batch) -> None:
        power = single(batch.parameter)
        for row in range(len(batch.target)):
            score = single(batch.scores[row])
            observed = single(batch.target[row]) * fast_exp((single(1) - power) * score)
            expected = fast_exp((single(2) - power) * score)
            batch.gradients[row] = observed - expected
            batch.hessians[row] = (power - single(1)) * observed + (single(2) - power) * expected

    def check_target(self, lowest: float) -> None:
        if lowest < 0:
            raise Unsuitable(
                f"This loss is for counts and amounts, but the target goes down to {lowest:g}. "
                "Use squared_error."
            )
        if lowest == 0 and self.power == 2:
            raise Unsuitable("The gamma loss needs a target above 0. Use tweedie, which allows 0.")

    def per_exposure(
        self, target: Floats, weights: Floats, exposure: Floats
    ) -> tuple[Floats, Floats]:
        """The same as an offset of log e, as deviance(y, e m) = e^(2 - p) deviance(y / e, m)."""
        return target / exposure, weights * exposure ** (2 - self.power)

    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        return np.log([max(np.average(target, weights=weights), _LEAST_MEAN)])

    def standardise(self, target: Floats, baseline: Floats) -> Standardised:
        return Standardised(target / np.exp(baseline), np.zeros(1), 1.0)

    def inverse_link(self, scores: Floats) -> Floats:
        means: Floats = np.exp(scores)
        return means

    def row_losses(self, target: Floats, predictions: Floats) -> Floats:
        """Not finite for a target that the loss does not allow."""
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios, rest = target / predictions, 2 - self.power
            if self.power == 1:
                halves = xlogy(target, ratios) - target + predictions
            elif self.power == 2:
                halves = ratios - np.log(ratios) - 1
            else:
                halves = (ratios**rest / rest - ratios) / (1 - self.power) + 1 / rest
                halves *= predictions**rest
        deviances: Floats = 2 * halves
        return deviances
