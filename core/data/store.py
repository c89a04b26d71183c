"""Cells that stay where they are stored, and are read when they are needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from core.arrays import Floats, Indices, Ints


class Store(ABC):
    """Encoded rows in parts, each of which is read in one go. It pickles as a reference."""

    bounds: Ints
    """Each part's first row, and then the number of rows."""

    @abstractmethod
    def read(self, part: int, rows: Ints, columns: Ints) -> Floats:
        """(rows, columns), by column. `rows` count from the part's first, in any order."""

    def all_rows(self) -> "Selection":
        return Selection(self, range(self.bounds[-1]))


class Transformed(Store):
    """Another store's rows, with other columns."""

    def __init__(self, store: Store, make: Callable[["Selection", Ints], Floats]) -> None:
        self._store, self._make, self.bounds = store, make, store.bounds

    def read(self, part: int, rows: Ints, columns: Ints) -> Floats:
        return self._make(self._store.all_rows()[rows + self.bounds[part]], columns)


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of a store's rows, in any order. Only the stored order can be read in stretches."""

    store: Store
    rows: range | Indices

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Ints | slice) -> "Selection":
        if isinstance(rows, slice):
            return Selection(self.store, self.rows[rows])
        if isinstance(self.rows, range):
            own = rows.astype(np.uint32) * self.rows.step + self.rows.start
            return Selection(self.store, own)
        return Selection(self.store, self.rows[rows])

    def followed_by(self, others: Sequence["Selection | None"]) -> "Selection | None":
        """None unless all are of this store."""
        rows = [each._numbers() for each in others if each is not None and each.store is self.store]
        if len(rows) < len(others):
            return None
        return Selection(self.store, np.concatenate([self._numbers(), *rows]))

    def stretches(self) -> list[tuple[int, int]]:
        """The (start, stop) of each part's rows. Rows in any other order are one stretch."""
        if isinstance(self.rows, range) and self.rows.step == 1:
            ends = np.clip(self.store.bounds - self.rows.start, 0, len(self))
        elif _ascend(rows := self._numbers()):
            ends = np.searchsorted(rows, self._bounds())
        else:
            return [(0, len(self))]
        return list(pairwise(np.unique(ends).tolist()))

    def read(self, columns: Ints) -> Floats:
        """(rows, columns), by column. Each part is read at most once."""
        rows = self._numbers()
        order = None if _ascend(rows) else np.argsort(rows, kind="stable")
        ordered = rows if order is None else rows[order]
        ends = np.searchsorted(ordered, self._bounds())
        values = np.empty((len(rows), len(columns)), order="F")
        for part in np.flatnonzero(np.diff(ends)).tolist():
            places = slice(ends[part], ends[part + 1])
            found = self.store.read(part, ordered[places] - self.store.bounds[part], columns)
            if order is None and len(found) == len(rows):
                return found
            values[places if order is None else order[places]] = found
        return values

    def _bounds(self) -> Indices:
        """In the rows' type, or searching would copy the rows."""
        return self.store.bounds.astype(np.uint32)

    def _numbers(self) -> Indices:
        if isinstance(rows := self.rows, range):
            return np.arange(rows.start, rows.stop, rows.step, dtype=np.uint32)
        return rows


def _ascend(rows: Indices) -> bool:
    return bool((rows[1:] >= rows[:-1]).all())
