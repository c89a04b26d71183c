"""A column's derived features, and the model that puts them in front of another."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from core.arrays import Floats, Ints
from core.data.columns import Column
from core.data.sample import Sample
from core.data.table import Table
from core.model.learner import Model
from core.model.members import Members
from core.model.stored import Stored
from core.runtime.context import Context


class Expansion(Stored, ABC):
    """The features that one column gives. The first takes the column's place, and the rest go
    after the table's last column."""

    column: int

    @property
    @abstractmethod
    def n_levels(self) -> tuple[int, ...]:
        """One for each feature: 0 for a number."""

    @abstractmethod
    def apply(self, table: Table, context: Context) -> Floats:
        """(rows, features). No row affects another's result."""


@dataclass(frozen=True)
class Features(Stored, tag="features"):
    """Turns the user's columns into a table of nothing but numbers and categories."""

    expansions: tuple[Expansion, ...] = ()

    def apply(self, table: Table, context: Context) -> Table:
        """Computed once for each table, so that the members of a stack share it, and its bins."""
        if not self.expansions:
            return table
        return table.derived(self, lambda: self._expand(table, context))

    def of(self, sample: Sample, context: Context) -> Sample:
        if not self.expansions:
            return sample
        table, allowed = self.apply(sample.table, context), sample.allowed_features
        if allowed is not None:
            allowed = np.flatnonzero(np.isin(table.sources, allowed))
        return replace(sample, table=table, allowed_features=allowed)

    def around(self, model: Model) -> Model:
        """A model of the user's columns, from one that was fitted to these features."""
        return Featured(self, model) if self.expansions else model

    @cached_property
    def _layouts(self) -> dict[bytes, tuple[Ints, tuple[Column, ...]]]:
        """The derived table's levels and columns, kept because one row would spend long on them."""
        return {}

    def _layout(self, table: Table) -> tuple[Ints, tuple[Column, ...]]:
        if known := self._layouts.get(key := table.n_levels.tobytes()):
            return known
        n_levels, columns = table.n_levels.tolist(), list(table.columns)
        for expansion in self.expansions:
            at, levels = expansion.column, expansion.n_levels
            made = [Column(columns[at].name, "category" if n else "number") for n in levels]
            n_levels[at], columns[at] = levels[0], made[0]
            n_levels += levels[1:]
            columns += made[1:]
        return self._layouts.setdefault(key, (np.array(n_levels, np.int64), tuple(columns)))

    def _expand(self, table: Table, context: Context) -> Table:
        n_levels, columns = self._layout(table)
        if table.stored is None or table.texts:
            # The features of a text cost too much to be made for each pass over a stored table.
            return Table(self._values(table, context), n_levels, columns)
        return table.transformed(self._read, Table(np.empty((0, len(columns))), n_levels, columns))

    def _read(self, table: Table, columns: Ints) -> Floats:
        expanded = [expansion.column for expansion in self.expansions]
        if columns.max() < table.n_features and not np.isin(columns, expanded).any():
            return table.read(columns)
        return self._values(table.held(), Context())[:, columns]

    def _values(self, table: Table, context: Context) -> Floats:
        order: Literal["F", "C"] = "F" if table.values.flags.f_contiguous else "C"
        values = np.empty((len(table), len(self._layout(table)[1])), order=order)
        stop = table.n_features
        values[:, :stop] = table.values
        for expansion in self.expansions:
            made = expansion.apply(table, context)
            start, stop = stop, stop + made.shape[1] - 1
            values[:, expansion.column], values[:, start:stop] = made[:, 0], made[:, 1:]
        return values


@dataclass(frozen=True, eq=False)
class Featured(Model, tag="featured"):
    features: Features
    model: Model

    def predict(self, table: Table, context: Context) -> Floats:
        return self.model.predict(self.features.apply(table, context), context)

    def decide(self, outputs: Floats) -> Ints:
        return self.model.decide(outputs)

    @property
    def n_members(self) -> int:
        return self.model.n_members

    def as_members(self) -> Members | None:
        """They read the table that `unwrap` gives."""
        return self.model.as_members()

    def member_shares(self) -> Floats | None:
        return self.model.member_shares()

    @property
    def inner(self) -> Model:
        return self.model

    def unwrap(self, table: Table, context: Context) -> tuple[Model, Table]:
        return self.model, self.features.apply(table, context)
