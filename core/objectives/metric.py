"""Single figures that say how good predictions are. Each uses the row weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from core.arrays import Array, Floats, Ints
from core.errors import Unsuitable
from core.objectives.ranking import average_precision, roc_auc
from core.objectives.task import Task

MetricName: TypeAlias = Literal[
    "brier",
    "log_loss",
    "error",
    "balanced_error",
    "roc_auc",
    "average_precision",
    "rmse",
    "mae",
    "pinball",
    "deviance",
]
HIGHER_IS_BETTER = frozenset({"roc_auc", "average_precision"})

_LEAST_PROBABILITY = 1e-15


class RowLoss(Protocol):
    """A learner's loss. It may bring a metric of its own."""

    @property
    def metric(self) -> str | None: ...

    def row_losses(self, target: Floats, predictions: Floats) -> Floats: ...


class Predicted(NamedTuple):
    """Some rows' truth, beside what a model said of them."""

    task: Task
    target: Floats
    weights: Floats
    outputs: Floats
    labels: Ints

    def mean(self, values: Array) -> float:
        return float((values * self.weights).sum() / self.weights.sum())

    @property
    def truth(self) -> Ints:
        return self.target.astype(np.int64)

    @property
    def true_probabilities(self) -> Floats:
        return self.outputs[np.arange(len(self.target)), self.truth]


@dataclass(frozen=True)
class Metric:
    """What a job is judged by."""

    name: MetricName
    positive: int = 1
    """Of two classes, the one that thresholds and average precision are about."""
    loss: RowLoss | None = None

    @classmethod
    def choose(
        cls, name: MetricName | None, task: Task, loss: RowLoss | None = None, positive: int = 1
    ) -> Self:
        """By default the loss's own metric, or else the task's proper score."""
        offered = metric_names(task, loss)
        if name is not None and name not in offered:
            remedy = " Use a gradient boosting `loss` that has it." * (name in _OF_A_LOSS)
            raise Unsuitable(
                f"metric '{name}' does not apply to this {task.name}, which has "
                f"{', '.join(offered)}.{remedy}"
            )
        return cls(name or offered[0], positive, loss)

    @classmethod
    def if_any(
        cls, name: MetricName | None, task: Task, loss: RowLoss | None = None, positive: int = 1
    ) -> Self | None:
        """Like `choose`, but None for a task without a target."""
        return cls.choose(name, task, loss, positive) if task.has_target else None

    def value(self, rows: Predicted) -> float | None:
        """None where the rows leave it undefined, as one class does the area under a curve."""
        return _FORMULAS[self.name](self, rows)

    def badness(self, rows: Predicted) -> float:
        """The value, turned so that lower is always better. Undefined counts as the worst."""
        value = self.value(rows)
        if value is None:
            return math.inf
        return -value if self.name in HIGHER_IS_BETTER else value


def metric_names(task: Task, loss: RowLoss | None) -> list[MetricName]:
    """Those that apply, with the default first."""
    own = [name for name in _OF_A_LOSS if loss and loss.metric == name]
    return own + _OF_A_TASK.get(task.name, [])


def _error(_: Metric, rows: Predicted) -> float:
    return rows.task.error(rows.mean(rows.task.mistakes(rows.target, rows.outputs, rows.labels)))


def _balanced_error(_: Metric, rows: Predicted) -> float:
    actual = np.bincount(rows.truth, rows.weights)
    wrong = np.bincount(rows.truth, rows.weights * (rows.labels != rows.target))
    return float(np.mean(wrong[actual > 0] / actual[actual > 0]))


def _brier(_: Metric, rows: Predicted) -> float:
    squares = np.einsum("rk,rk->r", rows.outputs, rows.outputs)
    return max(0.0, rows.mean(squares - 2 * rows.true_probabilities + 1))


def _log_loss(_: Metric, rows: Predicted) -> float:
    # Adding 0 turns the -0.0 of a perfect model into 0.0.
    return rows.mean(-np.log(np.maximum(rows.true_probabilities, _LEAST_PROBABILITY))) + 0.0


def _one_against_rest(
    area: Callable[[Floats, Array, Floats], float],
) -> Callable[[Metric, Predicted], float | None]:
    def formula(metric: Metric, rows: Predicted) -> float | None:
        present = np.flatnonzero(np.bincount(rows.truth, rows.weights)).tolist()
        if len(present) < 2:
            return None
        judged = [metric.positive] if rows.task.n_classes == 2 else present
        areas = [area(rows.outputs[:, k], rows.target == k, rows.weights) for k in judged]
        return float(np.mean(areas))

    return formula


def _mae(_: Metric, rows: Predicted) -> float:
    return rows.mean(np.abs(rows.outputs[:, 0] - rows.target))


def _mean_loss(metric: Metric, rows: Predicted) -> float | None:
    if metric.loss is None:
        return None
    counted = rows.weights > 0
    losses = np.zeros(len(counted))
    losses[counted] = metric.loss.row_losses(rows.target[counted], rows.outputs[counted, 0])
    return mean if math.isfinite(mean := rows.mean(losses)) else None


_FORMULAS: dict[MetricName, Callable[[Metric, Predicted], float | None]] = {
    "brier": _brier,
    "log_loss": _log_loss,
    "error": _error,
    "balanced_error": _balanced_error,
    "roc_auc": _one_against_rest(roc_auc),
    "average_precision": _one_against_rest(average_precision),
    "rmse": _error,
    "mae": _mae,
    "pinball": _mean_loss,
    "deviance": _mean_loss,
}
_OF_A_LOSS: list[MetricName] = ["pinball", "deviance"]
_OF_A_TASK: dict[str, list[MetricName]] = {
    "classification": [
        "brier",
        "log_loss",
        "error",
        "balanced_error",
        "roc_auc",
        "average_precision",
    ],
    "regression": ["rmse", "mae", "error"],
}
