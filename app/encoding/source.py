"""A job's labelled rows and their cells, before they are split."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from app.encoding.labels import as_floats, read_labels, share_classes
from app.encoding.levels import Levels, distinct_values
from app.encoding.planning import Plan
from app.errors import Invalid
from app.ingest import StoredTable
from app.ingest.convert import to_numbers
from app.ingest.messages import quoted
from app.ingest.text import Values
from core.arrays import Floats, Mask


@dataclass(frozen=True)
class Cells:
    values: Floats
    """Numbers, with NaN for missing. For text, a position in `distinct`, or `UNSEEN`."""
    distinct: Values | None = None


class Source:
    """The dataset's rows come first, and then those of the test dataset, if there is one."""

    def __init__(
        self, table: StoredTable, plan: Plan, test_table: StoredTable | None, threads: int
    ) -> None:
        self.warnings: list[str] = []
        self._columns, self._test_columns = table, test_table
        self._features = {feature.name: feature for feature in plan.features}
        self.labelled = own = read_labels(self._columns, plan, self.warnings)
        if own.classes is not None and len(own.classes) < 2:
            raise Invalid(
                f"Only one class of {quoted(plan.target)} has a weight above 0. Mend the weights."
            )
        if self._test_columns is not None:
            test = read_labels(self._test_columns, plan, self.warnings, "test row")
            own, test = share_classes(own, test, plan, self.warnings)
            self.labelled = own.followed_by(test)
        self.n_own = len(own)
        self._fetched = _fetched(table, list(self._features), threads)
        self._test_fetched = _fetched(test_table, list(self._features), threads)
        with ThreadPoolExecutor(threads) as pool:
            self._cells = dict(
                zip(self._features, pool.map(self._read, self._features), strict=True)
            )

    @property
    def is_own(self) -> Mask:
        return np.arange(len(self.labelled)) < self.n_own

    @property
    def has_test_dataset(self) -> bool:
        return self._test_columns is not None

    def __getitem__(self, name: str) -> Cells:
        if name not in self._cells:
            self._cells[name] = self._read(name)
        return self._cells[name]

    def own(self, name: str) -> Floats:
        return self[name].values[: self.n_own]

    def pop(self, name: str) -> Cells:
        """For the last use, so that the table is never held twice."""
        return self._cells.pop(name)

    def _read(self, name: str) -> Cells:
        column = self._fetched.pop(name) if name in self._fetched else self._columns[name]
        distinct = None
        if pa.types.is_dictionary(column.type):
            distinct, places = distinct_values(column)
            values = np.where(places < len(distinct), places, np.nan)
        else:
            values = as_floats(column)
        own_rows, test_rows = np.split(self.labelled.rows, [self.n_own])
        if len(own_rows) < len(values):
            values = values[own_rows]
        if len(test_rows):
            distinct = self._with_test_texts(name, distinct)
            theirs = self._read_test(name, distinct)
            theirs = np.full(len(test_rows), np.nan) if theirs is None else theirs[test_rows]
            values = np.append(values, theirs)
        return Cells(values, distinct)

    def _with_test_texts(self, name: str, distinct: Values | None) -> Values | None:
        """A new category is merely unseen, but a new text has words to read."""
        feature = self._features.get(name)
        if distinct is None or self._test_columns is None or not feature or feature.type != "text":
            return distinct
        theirs = distinct_values(self._test_fetched[name])[0].cast(distinct.type)
        return pa.concat_arrays([distinct, theirs]).unique()

    def _read_test(self, name: str, distinct: Values | None) -> Floats | None:
        """A feature of the test dataset, as the dataset would have it."""
        if self._test_columns is None or name not in self._features:
            return None
        column, feature = self._test_fetched[name], self._features[name]
        if column.null_count == len(column):
            return None
        if distinct is not None:
            return Levels(distinct.to_pylist(), feature.spelling.missing).encode(column)
        is_number = feature.type == "numeric"
        return as_floats(to_numbers(column, feature.spelling) if is_number else column)


def _fetched(table: StoredTable | None, names: list[str], threads: int) -> dict[str, Values]:
    if table is None:
        return {}
    return dict(zip(names, table.read(columns=names, threads=threads).columns, strict=True))
