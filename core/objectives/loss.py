"""What gradient boosting asks of a loss. Each loss is a module, and `losses` lists them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from core.arrays import Floats, Singles
from core.errors import Unsuitable
from core.objectives.task import TaskName
from core.runtime.callbacks import address_of

Link: TypeAlias = Literal["identity", "log"]
"""What a regression's score is of its prediction. On `log`, an exposure multiplies the latter."""


class Batch(NamedTuple):
    """Some rows, for one output. A loss's `gradient` fills in the last two arrays."""

    parameter: float
    output: int
    scores: Floats
    probabilities: Singles
    """The softmax of the scores, if there are several outputs; else empty."""
    target: Floats
    gradients: Singles
    """Negative: the direction in which each score should move."""
    hessians: Singles


_DOUBLES, _SINGLES = np.empty(0), np.empty(0, np.float32)
_EXAMPLE = Batch(0.0, 0, _DOUBLES, _SINGLES, _DOUBLES, _SINGLES, _SINGLES)


class Standardised(NamedTuple):
    """A target in units near 1, since gradients are float32."""

    target: Floats
    start: Floats
    """The baseline's scores, in these units."""
    unit: float
    """Takes a leaf's value back to the model's scores."""


@dataclass(frozen=True)
class Loss(ABC):
    task: ClassVar[TaskName] = "regression"
    metric: ClassVar[str | None] = None
    """The name of its mean among a model's metrics, unless the task's own metrics cover it."""
    link: ClassVar[Link] = "identity"
    max_step: ClassVar[float] = math.inf
    """The largest value of a leaf, before the learning rate."""

    @staticmethod
    @abstractmethod
    def gradient(batch: Batch) -> None:
        """Compiled by Numba, so it may use only what a kernel can."""

    def compile_gradient(self) -> int:
        """Gives the address by which a kernel calls it."""
        return address_of(self.gradient, _EXAMPLE)

    @property
    def parameter(self) -> float:
        """The one number that `gradient` is given."""
        return 0.0

    @property
    def leaf_quantile(self) -> float | None:
        """For a loss without curvature: the quantile of its residuals that a leaf takes."""
        return None

    def check_target(self, lowest: float) -> None:  # noqa: B027 (most losses allow any)
        """Raises `Unsuitable` if the loss does not allow a target so low."""

    def per_exposure(
        self, target: Floats, weights: Floats, exposure: Floats
    ) -> tuple[Floats, Floats]:
        """On a log link: the target and the weights that fit the rate for an exposure of 1."""
        raise NotImplementedError

    @abstractmethod
    def baseline(self, target: Floats, weights: Floats, n_classes: int) -> Floats:
        """The best constant score for each of the model's outputs."""

    def standardise(self, target: Floats, baseline: Floats) -> Standardised:
        unit = float(np.abs(target - baseline).mean()) or 1.0
        return Standardised((target - baseline) / unit, np.zeros(1), unit)

    def inverse_link(self, scores: Floats) -> Floats:
        """The scores of a single output to the predictions that `row_losses` takes."""
        return scores

    @abstractmethod
    def row_losses(self, target: Floats, predictions: Floats) -> Floats: ...


def check_exposure(loss: object, has_exposure: bool) -> None:
    if has_exposure and not (isinstance(loss, Loss) and loss.link == "log"):
        raise Unsuitable(
            "exposure needs the loss poisson, gamma or tweedie. Use gradient_boosting or auto, or "
            "an ensemble whose members all have the same one of these losses."
        )
