"""Every loss, by the name that users give it."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias

from core.objectives.log_loss import LogLoss
from core.objectives.loss import Loss
from core.objectives.pinball import Pinball
from core.objectives.squared_error import SquaredError
from core.objectives.tweedie import Tweedie

LossName: TypeAlias = Literal[
    "log_loss", "squared_error", "absolute_error", "quantile", "poisson", "gamma", "tweedie"
]


class LossOptions(NamedTuple):
    quantile: float = 0.5
    power: float = 1.5


LOSSES: dict[LossName, Callable[[LossOptions], Loss]] = {
    "log_loss": lambda _: LogLoss(),
    "squared_error": lambda _: SquaredError(),
    "absolute_error": lambda _: Pinball(0.5),
    "quantile": lambda options: Pinball(options.quantile),
    "poisson": lambda _: Tweedie(1.0),
    "gamma": lambda _: Tweedie(2.0),
    "tweedie": lambda options: Tweedie(options.power),
}
