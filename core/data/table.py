"""Rows as the learners see them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self, TypeVar, cast

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.columns import Column, Texts, unnamed_columns
from core.objectives.metric import Metric, Predicted
from core.objectives.task import Task

T = TypeVar("T")

UNSEEN = -1.0
"""The code of a category level that training did not have."""
LARGEST_TARGET = 1e100
"""The squared errors of larger ones could not be added up."""


@dataclass(frozen=True, eq=False)
class Table:
    """Encoded columns.

    `values` is (rows, columns), in either memory order, though by column suits training. NaN is
    missing, nothing is infinite, and a date is its epoch milliseconds. A category is its level's
    number, most frequent first, or `UNSEEN`. A text is its position in its column's `texts`.
    `n_levels` is 0 for all but a category.
    """

    values: Floats
    n_levels: Ints
    columns: tuple[Column, ...] = ()
    """By default, numbers and categories named x0, x1 and so on."""
    texts: Mapping[int, Texts] = field(default_factory=dict)
    """The strings of each text column, by its position."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _locks: dict[Hashable, Lock] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not self.columns:
            object.__setattr__(self, "columns", unnamed_columns(tuple(self.n_levels.tolist())))

    def __len__(self) -> int:
        return len(self.values)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.values, self.n_levels, self.columns, self.texts)

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    @cached_property
    def features(self) -> Ints:
        """The columns that may be learnt from: all but the exposure."""
        return np.flatnonzero([column.kind != "exposure" for column in self.columns])

    @cached_property
    def exposure(self) -> Floats | None:
        places = [i for i, column in enumerate(self.columns) if column.kind == "exposure"]
        return self.values[:, places[0]] if places else None

    @cached_property
    def sources(self) -> Ints:
        """For each feature, the position of the user's column that it comes from."""
        first: dict[str, int] = {}
        return np.array([first.setdefault(c.name, i) for i, c in enumerate(self.columns)], np.int64)

    def with_values(self, values: Floats) -> "Table":
        """The same columns with other rows, which are made from this table's cells."""
        return Table(values, self.n_levels, self.columns, self.texts)

    def take(self, rows: Ints | slice) -> "Table":
        """Some rows, in the same memory order."""
        if isinstance(rows, slice) or self.values.flags.c_contiguous:
            return self.with_values(self.values[rows])
        return self.with_values(self.values.T.take(rows, axis=1).T)

    @staticmethod
    def join(tables: Sequence["Table"]) -> "Table":
        """The rows of several tables that have the same columns."""
        first, values = tables[0], np.concatenate([table.values for table in tables])
        texts = dict(first.texts)
        for column in texts:
            parts = [table.texts[column] for table in tables]
            if any(part is not parts[0] for part in parts):
                starts = np.cumsum([0, *map(len, parts[:-1])])
                values[:, column] += starts.repeat([len(table) for table in tables])
                texts[column] = Texts.join(parts)
        return Table(values, first.n_levels, first.columns, texts)

    def derived(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something computed from these rows, such as their bins, that all members share."""
        if key not in self._derived:
            with self._locks.setdefault(key, Lock()):
                if key not in self._derived:
                    self._derived[key] = compute()
        return cast(T, self._derived[key])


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
        """The rows that are in the sample."""
        return np.flatnonzero(self.weights)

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
        return Shape(len(self.rows), n_levels, self.task, columns, has_exposure, has_times)

    def reweighted(self, weights: Floats) -> Self:
        return replace(self, weights=weights)

    def normalised(self) -> Self:
        """With a mean weight of 1, so that the weights' scale cannot act as a penalty."""
        weights = self.weights[self.rows]
        # The mean of equal weights may be off by a rounding, and they must become exactly 1.
        return self.reweighted(self.weights / np.clip(weights.mean(), weights.min(), weights.max()))

    def predicted(self, outputs: Floats, labels: Ints) -> Predicted:
        return Predicted(self.task, self.target, self.weights, outputs, labels)

    def only(self, mask: Mask) -> Self:
        return self.reweighted(self.weights * mask)

    def take(self, rows: Ints) -> Self:
        """A copy of some rows, with a table of its own."""
        return replace(
            self,
            table=self.table.take(rows),
            target=self.target[rows],
            weights=self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            times=None if self.times is None else self.times[rows],
        )
