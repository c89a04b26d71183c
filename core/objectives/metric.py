"""Single figures that say how good predictions are. Each uses the row weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol, Self, TypeAlias

import numpy as np

from core.arrays import Array, Floats, Ints
from core.errors import Unsuitable
from core.objectives.ranking import Areas, areas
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
_ROWS_PER_BLOCK = 1 << 17


class RowLoss(Protocol):
    """A learner's loss. It may bring a metric of its own."""

    @property
    def metric(self) -> str | None: ...

    def row_losses(self, target: Floats, predictions: Floats) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Predicted:
    """Some rows' truth, beside what a model said of them."""

    task: Task
    target: Floats
    weights: Floats
    outputs: Floats
    labels: Ints
    _areas: dict[int, Areas] = field(default_factory=dict, init=False)

    def total(self, of_block: Callable[["Predicted"], Any]) -> Any:
        """A sum over blocks of rows, so that no formula takes memory for each row."""
        if len(self.target) <= _ROWS_PER_BLOCK:
            return of_block(self)
        starts = range(0, len(self.target), _ROWS_PER_BLOCK)
        return sum(of_block(self._block(slice(at, at + _ROWS_PER_BLOCK))) for at in starts)

    def _block(self, rows: slice) -> "Predicted":
        return Predicted(
            self.task, self.target[rows], self.weights[rows], self.outputs[rows], self.labels[rows]
        )

    def mean(self, values: Callable[["Predicted"], Array]) -> float:
        weighted = self.total(lambda block: (values(block) * block.weights).sum())
        return float(weighted / self.weights.sum())

    def by_class(self, values: Callable[["Predicted"], Array]) -> Array:
        """The total for each true class."""
        n_classes = self.task.n_classes
        totals: Array = self.total(lambda block: np.bincount(block.truth, values(block), n_classes))
        return totals

    @cached_property
    def class_weights(self) -> Floats:
        return self.by_class(lambda block: block.weights)

    def areas(self, label: int) -> Areas:
        """Of one class against the rest."""
        if label not in self._areas:
            self._areas[label] = areas(self.outputs[:, label], self.target == label, self.weights)
        return self._areas[label]

    @cached_property
    def truth(self) -> Ints:
        return self.target.astype(np.int64)

    @cached_property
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
    return rows.task.error(rows.mean(lambda r: r.task.mistakes(r.target, r.outputs, r.labels)))


def _balanced_error(_: Metric, rows: Predicted) -> float:
    actual, wrong = rows.class_weights, rows.by_class(lambda r: r.weights * (r.labels != r.target))
    return float(np.mean(wrong[actual > 0] / actual[actual > 0]))


def _brier(_: Metric, rows: Predicted) -> float:
    def squared_errors(r: Predicted) -> Floats:
        errors: Floats = np.einsum("rk,rk->r", r.outputs, r.outputs) - 2 * r.true_probabilities + 1
        return errors

    return max(0.0, rows.mean(squared_errors))


def _log_loss(_: Metric, rows: Predicted) -> float:
    # Adding 0 turns the -0.0 of a perfect model into 0.0.
    return rows.mean(lambda r: -np.log(np.maximum(r.true_probabilities, _LEAST_PROBABILITY))) + 0.0


def _one_against_rest(metric: Metric, rows: Predicted) -> float | None:
    if len(present := np.flatnonzero(rows.class_weights).tolist()) < 2:
        return None
    judged = [metric.positive] if rows.task.n_classes == 2 else present
    return float(np.mean([getattr(rows.areas(label), metric.name) for label in judged]))


def _mae(_: Metric, rows: Predicted) -> float:
    return rows.mean(lambda r: np.abs(r.outputs[:, 0] - r.target))


def _mean_loss(metric: Metric, rows: Predicted) -> float | None:
    if (loss := metric.loss) is None:
        return None

    def row_losses(r: Predicted) -> Floats:
        counted, losses = r.weights > 0, np.zeros(len(r.weights))
        losses[counted] = loss.row_losses(r.target[counted], r.outputs[counted, 0])
        return losses

    return mean if math.isfinite(mean := rows.mean(row_losses)) else None


_FORMULAS: dict[MetricName, Callable[[Metric, Predicted], float | None]] = {
    "brier": _brier,
    "log_loss": _log_loss,
    "error": _error,
    "balanced_error": _balanced_error,
    "roc_auc": _one_against_rest,
    "average_precision": _one_against_rest,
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
