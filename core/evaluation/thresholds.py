"""What each threshold on the positive class's probability would get right and wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from core.arrays import Floats, Ints
from core.data.sample import Sample


class Costs(BaseModel):
    """What each kind of mistake costs. Only their ratio matters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    false_positive: float = Field(
        1, gt=0, le=1e15, description="The cost of a false alarm.", examples=[1]
    )
    false_negative: float = Field(
        1, gt=0, le=1e15, description="The cost of a positive row that is missed.", examples=[5]
    )


def label_at(threshold: float, outputs: Floats, positive: int) -> Ints:
    """Of two classes, the positive one where its probability is at least the threshold."""
    return np.where(outputs[:, positive] >= threshold, positive, 1 - positive)


@dataclass(frozen=True, eq=False)
class ThresholdCurve:
    thresholds: Floats
    """Every probability that some row has, falling."""
    true_positives: Floats
    """The weight of the positive rows at or above each threshold."""
    false_positives: Floats

    @classmethod
    def of(cls, sample: Sample, outputs: Floats, positive: int) -> Self:
        rows = sample.rows
        scores, place = np.unique(outputs[rows, positive], return_inverse=True)
        is_positive, weights = sample.labels[rows] == positive, sample.weights[rows]
        right, wrong = (
            np.cumsum(np.bincount(place, weights * side)[::-1], dtype=np.float64)
            for side in (is_positive, ~is_positive)
        )
        return cls(scores[::-1], right, wrong)

    def costs(self, costs: Costs) -> Floats:
        """The mean cost of a row at each threshold."""
        n_positive, n_negative = self.true_positives[-1], self.false_positives[-1]
        missed = n_positive - self.true_positives
        total = costs.false_positive * self.false_positives + costs.false_negative * missed
        mean: Floats = total / (n_positive + n_negative)
        return mean

    def cheapest(self, costs: Costs) -> float:
        """The threshold that costs least, midway between the two probabilities that bound it."""
        n_positive, n_negative = self.true_positives[-1], self.false_positives[-1]
        if not n_positive or not n_negative:
            # These rows cannot tell, so take what is best for calibrated probabilities.
            return costs.false_positive / (costs.false_positive + costs.false_negative)
        flagging_none = costs.false_negative * n_positive / (n_positive + n_negative)
        n_flagged = int(np.argmin(np.append(flagging_none, self.costs(costs))))
        bounds = np.concatenate([[1.0], self.thresholds, [0.0]])
        return float(bounds[n_flagged : n_flagged + 2].mean())
