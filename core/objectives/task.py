"""The kinds of thing that a model can predict."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from core.arrays import Array, Floats, Ints
from core.errors import Unsuitable

TaskName: TypeAlias = Literal["classification", "regression", "anomaly"]

NO_TARGET = "An anomaly model has no target, so nothing tells how right its scores are."


@dataclass(frozen=True)
class Task(ABC):
    name: ClassVar[TaskName]
    has_target: ClassVar[bool] = True
    proximity_node_size: ClassVar[int] = 1
    """Rows count as alike when they share a tree's leaf, or a node of at most so many rows."""
    n_classes: int = 0

    @property
    def n_outputs(self) -> int:
        """The columns of a model's prediction."""
        return max(self.n_classes, 1)

    def strata(self, target: Floats) -> Ints:
        """The kinds of row whose shares a holdout or a fold should keep."""
        return np.zeros(len(target), np.int64)

    @abstractmethod
    def ideal_outputs(self, target: Floats) -> Floats:
        """(rows, outputs): what a model that is never wrong would predict."""

    @abstractmethod
    def mistakes(self, target: Floats, outputs: Floats, labels: Array) -> Floats:
        """Each row's part in the error."""

    def error(self, mean_mistake: float) -> float:
        """The figure that users see as `error`."""
        return mean_mistake


@dataclass(frozen=True)
class Classification(Task):
    """The target is a class's number, and the outputs are the classes' probabilities."""

    name = "classification"

    def strata(self, target: Floats) -> Ints:
        return target.astype(np.int64)

    def ideal_outputs(self, target: Floats) -> Floats:
        return np.equal(target[:, None], np.arange(self.n_classes)).astype(np.float64)

    def mistakes(self, target: Floats, outputs: Floats, labels: Array) -> Floats:
        return np.not_equal(labels, target).astype(np.float64)


@dataclass(frozen=True)
class Regression(Task):
    """The target and the one output are numbers."""

    name = "regression"
    proximity_node_size = 10
    """Full trees give each number its own leaf. This leaves about six rows in a node."""

    def ideal_outputs(self, target: Floats) -> Floats:
        return target[:, None]

    def mistakes(self, target: Floats, outputs: Floats, labels: Array) -> Floats:
        return np.square(outputs[:, 0] - target)

    def error(self, mean_mistake: float) -> float:
        return float(np.sqrt(mean_mistake))


@dataclass(frozen=True)
class Anomaly(Task):
    """There is no target, and a sample's is all 0. The one output is how unusual a row is."""

    name = "anomaly"
    has_target = False

    def ideal_outputs(self, target: Floats) -> Floats:
        raise Unsuitable(NO_TARGET)

    def mistakes(self, target: Floats, outputs: Floats, labels: Array) -> Floats:
        raise Unsuitable(NO_TARGET)


def task_named(name: TaskName, n_classes: int) -> Task:
    return {task.name: task for task in (Classification, Regression, Anomaly)}[name](n_classes)


def supervised(n_classes: int) -> Task:
    """Classification of so many classes, or with none, regression."""
    return Classification(n_classes) if n_classes else Regression()
