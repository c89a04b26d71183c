"""A table's rows with their targets and weights, and the shape that defaults follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.columns import Column, unnamed_columns
from core.data.table import Table
from core.objectives.metric import Metric, Predicted
from core.objectives.task import Task
from core.runtime.context import Context

LARGEST_TARGET = 1e100
"""The squared errors of larger ones could not be added up."""


@dataclass(frozen=True)
class Shape:
    """All that a learner's defaults and refusals may depend on."""

    n_rows: int
    n_levels: tuple[int, ...]
    task: Task
    columns: tuple[Column, ...] = ()
    """One for each of `n_levels`, so without the exposure."""
    has_exposure: bool = False
    has_times: bool = False
    """Whether the model will be judged on rows that come after its own."""
    n_characters: int = 0
    """In the different strings of all text columns, where that is known before they are read."""

    def __post_init__(self) -> None:
        if not self.columns:
            object.__setattr__(self, "columns", unnamed_columns(self.n_levels))

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    @property
    def n_classes(self) -> int:
        return self.task.n_classes

    @property
    def n_outputs(self) -> int:
        return self.task.n_outputs


@dataclass(frozen=True, eq=False)
class Sample:
    """Labelled, weighted rows.

    A row of weight 0 is not in the sample. Ensembles draw bootstraps and folds by changing the
    weights alone, so that every member shares one table and its bins.
    """

    table: Table
    target: Floats
    """The value to predict, or the class's number."""
    task: Task
    weights: Floats
    groups: Ints | None = None
    """Numbers from 0. The rows of a group stay together in holdouts, folds and bootstraps."""
    allowed_features: Ints | None = None
    """The features that a learner may use, when not all of them."""
    times: Floats | None = None
    """When each row happened, if that matters. Rows that are held out then come after the rest."""
    judged_by: Metric | None = None
    """The job's metric. See `metric`."""
    true_target: Floats | None = None
    """What the rows are judged against out of bag or out of fold, if not what is learnt."""

    def __len__(self) -> int:
        return len(self.target)

    @property
    def n_classes(self) -> int:
        return self.task.n_classes

    @property
    def n_outputs(self) -> int:
        return self.task.n_outputs

    @property
    def metric(self) -> Metric:
        return self.judged_by or Metric.choose(None, self.task)

    @cached_property
    def labels(self) -> Ints:
        return self.target.astype(np.int64)

    @cached_property
    def rows(self) -> Ints:
        """The rows that are in the sample. Not to be changed."""
        if self.weights.all():
            return self.table.derived((range, len(self)), lambda: np.arange(len(self)))
        return np.flatnonzero(self.weights)

    @cached_property
    def n_rows(self) -> int:
        """The number of `rows`, which need not be listed for it."""
        return int(np.count_nonzero(self.weights))

    @cached_property
    def present_groups(self) -> Ints:
        """The groups that have rows in the sample. Without groups, each row is one."""
        if self.groups is None:
            return self.rows
        return np.flatnonzero(np.bincount(self.groups[self.rows]))

    @cached_property
    def rows_by_class(self) -> list[Ints]:
        labels = self.labels[self.rows]
        ends = np.cumsum(np.bincount(labels, minlength=self.n_classes))
        return np.split(self.rows[np.argsort(labels, kind="stable")], ends[:-1])

    @property
    def features(self) -> Ints:
        return self.table.features if self.allowed_features is None else self.allowed_features

    @property
    def shape(self) -> Shape:
        n_levels = tuple(self.table.n_levels[self.features].tolist())
        columns = tuple(self.table.columns[feature] for feature in self.features)
        has_exposure, has_times = self.table.exposure is not None, self.times is not None
        return Shape(self.n_rows, n_levels, self.task, columns, has_exposure, has_times)

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def as_judged(self) -> Self:
        return self if self.true_target is None else replace(self, target=self.true_target)

    def normalised(self) -> Self:
        """With a mean weight of 1, so that the weights' scale cannot act as a penalty."""
        if np.count_nonzero(self.weights == 1) == self.n_rows:
            return self
        weights = self.weights[self.weights > 0]
        # The mean of equal weights may be off by a rounding, and they must become exactly 1.
        return self.reweighted(self.weights / np.clip(weights.mean(), weights.min(), weights.max()))

    def predicted(self, outputs: Floats, labels: Ints) -> Predicted:
        return Predicted(self.task, self.target, self.weights, outputs, labels)

    def only(self, mask: Mask) -> Self:
        return self.reweighted(self.weights * mask)

    def excerpt(self, context: Context) -> Self:
        """The rows of the table's excerpt."""
        if (table := self.table.excerpt(context)) is self.table:
            return self
        return self.take(self.table.excerpt_rows, table)

    def take(self, rows: Ints, table: Table | None = None) -> Self:
        """A copy of some rows, with a table of its own, or with one that is given for them."""
        return replace(
            self,
            table=self.table.take(rows) if table is None else table,
            target=self.target[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
            true_target=None if self.true_target is None else self.true_target[rows],
        )
