"""Rows as the learners see them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from threading import Lock
from typing import Any, Self, TypeVar, cast

import numpy as np

from core.arrays import Floats, Ints
from core.data.columns import Column, Texts, unnamed_columns
from core.data.randomness import scattered
from core.data.store import Selection, Transformed
from core.runtime.context import Context

T = TypeVar("T")

UNSEEN = -1.0
"""The code of a category level that training did not have."""

_CELLS_PER_STRETCH = 1 << 18
_EXCERPT_CELLS, _EXCERPT_ROWS = 1 << 22, (30_000, 200_000)


@dataclass(frozen=True, eq=False)
class Table:
    """Encoded columns, which are held in memory or left in a store.

    A stored table reads nothing until it is asked for cells, and pickles as a reference. Asking for
    `values` reads and holds all of them, so code for large tables goes by `stretches`, by `column`
    or by the `excerpt`.

    `values` is (rows, columns), in either memory order, though by column suits training. NaN is
    missing, nothing is infinite, and a date is its epoch milliseconds. A category is its level's
    number, most frequent first, or `UNSEEN`. A text is its position in its column's `texts`.
    `n_levels` is 0 for all but a category.
    """

    cells: Floats | Selection
    n_levels: Ints
    columns: tuple[Column, ...] = ()
    """By default, numbers and categories named x0, x1 and so on."""
    texts: Mapping[int, Texts] = field(default_factory=dict)
    """The strings of each text column, by its position."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _locks: dict[Hashable, Lock] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.cells, Selection):
            vars(self)["values"] = self.cells
        if not self.columns:
            object.__setattr__(self, "columns", unnamed_columns(tuple(self.n_levels.tolist())))

    def __len__(self) -> int:
        return len(self.cells)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.cells, self.n_levels, self.columns, self.texts)

    @cached_property
    def values(self) -> Floats:
        return self.hold()

    def hold(self, context: Context | None = None) -> Floats:
        """Read the cells if they are stored, and keep them from now on."""
        vars(self)["values"] = values = self.derived(Selection, lambda: self.held(context).values)
        return values

    @property
    def stored(self) -> Selection | None:
        """Where the cells are, unless they are held."""
        return None if "values" in vars(self) else cast(Selection, self.cells)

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
        return self.column(places[0]) if places else None

    @cached_property
    def sources(self) -> Ints:
        """For each feature, the position of the user's column that it comes from."""
        first: dict[str, int] = {}
        return np.array([first.setdefault(c.name, i) for i, c in enumerate(self.columns)], np.int64)

    def read(self, columns: Ints) -> Floats:
        """(rows, columns): a copy, which the table does not keep."""
        return self.values[:, columns] if self.stored is None else self.stored.read(columns)

    def column(self, index: int) -> Floats:
        """One column's cells, which are not to be changed."""
        return self.values[:, index] if self.stored is None else self.read(np.array([index]))[:, 0]

    def stretches(self) -> list[tuple[int, int]]:
        """The (start, stop) of the pieces in which to go through the rows. No result may depend on
        them, since they differ between a held table and a stored one."""
        if self.stored is not None:
            return self.stored.stretches()
        step = max(1024, _CELLS_PER_STRETCH // max(self.n_features, 1))
        return [(start, min(start + step, len(self))) for start in range(0, len(self), step)]

    def held(self, context: Context | None = None) -> "Table":
        """The same rows in memory. A stored table itself stays as it is."""
        if (stored := self.stored) is None:
            return self
        every = np.arange(self.n_features)
        if context is None or len(stretches := self.stretches()) < 2:
            return self.with_values(stored.read(every))
        values = np.empty((len(self), self.n_features), order="F")

        def read(rows: tuple[int, int]) -> None:
            values[slice(*rows)] = stored[slice(*rows)].read(every)

        context.map(read, stretches)
        return self.with_values(values)

    def map_stretches(
        self, task: Callable[["Table", Context], T], context: Context, columns: Ints | None = None
    ) -> list[T]:
        """The task's result for each stretch, which it gets as a held table of these columns.

        A cluster's workers share the stretches of a stored table, so the task can be pickled.
        """
        stretches = self.stretches()
        context = context.inner() if self.stored is None else context.quiet().unsharded()
        return context.gather(_on_stretch, (self, stretches, columns, task), len(stretches))

    def transformed(self, make: Callable[["Table", Ints], Floats], like: "Table") -> "Table":
        """The same rows with the columns of `like`, any of which `make` gives for any rows.

        A stored table stays stored, and makes them whenever they are read.
        """
        if self.stored is None:
            return like.with_values(make(self, np.arange(like.n_features)))
        empty = self.with_values(np.empty((0, self.n_features)))
        store = Transformed(self.stored.store, partial(_make_from, empty, make))
        return like.with_values(Selection(store, self.stored.rows))

    @cached_property
    def excerpt_rows(self) -> Ints:
        """Rows from all over a large table, which stand for it. All the rows of a small one."""
        return scattered(len(self), excerpt_size(self.n_features))

    def excerpt(self, context: Context) -> "Table":
        """The `excerpt_rows`, which are read once and held."""
        if len(self.excerpt_rows) == len(self):
            self.hold(context)
            return self

        def read() -> Table:
            some = self.take(self.excerpt_rows)
            if some.stored is None or context.cluster is None:
                return some.held(context)
            return self.with_values(np.concatenate(some.map_stretches(_cells_of, context)))

        return self.derived("excerpt", read)

    def with_values(self, values: Floats | Selection) -> "Table":
        """The same columns with other rows, which are made from this table's cells."""
        return Table(values, self.n_levels, self.columns, self.texts)

    def take(self, rows: Ints | slice) -> "Table":
        """Some rows, in the same memory order. Those of a stored table are not read."""
        if self.stored is not None:
            return self.with_values(self.stored[rows])
        if isinstance(rows, slice) or self.values.flags.c_contiguous:
            return self.with_values(self.values[rows])
        return self.with_values(self.values.T.take(rows, axis=1).T)

    def narrow(self, start: int, stop: int) -> "Table":
        """Consecutive rows, as the same table each time, so that a worker reads them once."""
        if stop - start >= len(self):
            return self
        return self.derived((Table, start, stop), lambda: self.take(slice(start, stop)))

    @staticmethod
    def join(tables: Sequence["Table"]) -> "Table":
        """The rows of several tables that have the same columns. Those of one store stay there."""
        first = tables[0]
        if first.stored and (joined := first.stored.followed_by([t.stored for t in tables[1:]])):
            return first.with_values(joined)
        values = np.concatenate([table.values for table in tables])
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

    def forget(self) -> None:
        """Free all that was `derived`."""
        self._derived.clear()


def excerpt_size(n_features: int) -> int:
    """The most rows in the excerpt of a table."""
    return int(np.clip(_EXCERPT_CELLS // max(n_features, 1), *_EXCERPT_ROWS))


def _on_stretch(
    shared: tuple[Table, list[tuple[int, int]], Ints | None, Callable[[Table, Context], T]],
    index: int,
    context: Context,
) -> T:
    table, stretches, columns, task = shared
    stretch = table.take(slice(*stretches[index]))
    if columns is None:
        return task(stretch.held(), context)
    return task(Table(stretch.read(columns), table.n_levels[columns]), context)


def _make_from(
    like: Table, make: Callable[[Table, Ints], Floats], rows: Selection, columns: Ints
) -> Floats:
    return make(like.with_values(rows), columns)


def _cells_of(table: Table, context: Context) -> Floats:
    return table.values
