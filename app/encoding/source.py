"""A job's labelled rows and their cells, before they are split."""

from collections.abc import Iterable

import numpy as np

from app.encoding.dataset_cells import open_cells
from app.encoding.labels import read_labels, share_classes
from app.encoding.planning import Plan
from app.errors import Invalid
from app.heap import release_freed
from app.ingest import StoredTable
from app.ingest.messages import quoted
from core.arrays import Floats, Ints, Mask
from core.data.sample import Sample
from core.data.table import Table
from core.runtime.context import Context

HELD_CELLS = 1 << 24
"""By default, a table of more cells than this stays in the store."""


class Source:
    """The dataset's rows come first, and then those of the test dataset, if there is one."""

    def __init__(
        self,
        table: StoredTable,
        plan: Plan,
        test_table: StoredTable | None,
        context: Context,
        held_cells: int = HELD_CELLS,
    ) -> None:
        self.warnings: list[str] = []
        self.context, self.has_test_dataset = context, test_table is not None
        self.labelled = own = read_labels(table, plan, self.warnings)
        if own.classes is not None and len(own.classes) < 2:
            raise Invalid(
                f"Only one class of {quoted(plan.target)} has a weight above 0. Mend the weights."
            )
        if len(table) * len(plan.features) > held_cells:
            release_freed()
        rows = own.rows
        if test_table is not None:
            test = read_labels(test_table, plan, self.warnings, "test row")
            own, test = share_classes(own, test, plan, self.warnings)
            self.labelled, rows = own.followed_by(test), np.append(rows, len(table) + test.rows)
        self.n_own = len(own)

        features, names = {feature.name: feature for feature in plan.features}, _names(plan)
        self._places = {name: place for place, name in enumerate(names)}
        store, self.distinct = open_cells(table, test_table, names, features, context.threads)
        cells = store.all_rows() if len(rows) == store.bounds[-1] else store.all_rows()[rows]
        n_levels = [max(len(self.distinct[n]), 1) if n in self.distinct else 0 for n in names]
        self.table = Table(cells, np.array(n_levels, np.int64))
        """A text's cell is its position in `distinct`, or `UNSEEN`."""
        if len(rows) * len(names) <= held_cells:
            self.table = self.table.held(context)
        self._own = self.table.take(slice(self.n_own)) if self.has_test_dataset else self.table

    @property
    def is_own(self) -> Mask:
        own = np.zeros(len(self.labelled), np.bool_)
        own[: self.n_own] = True
        return own

    def own(self) -> Sample:
        """The dataset's rows, without those of the test dataset."""
        labelled = self.labelled.where(self.is_own) if self.has_test_dataset else self.labelled
        return labelled.sample(self._own)

    def place(self, name: str) -> int:
        return self._places[name]

    def places(self, names: Iterable[str]) -> Ints:
        return np.array([self._places[name] for name in names], np.int64)

    def own_column(self, name: str) -> Floats:
        return self._own.column(self._places[name])


def _names(plan: Plan) -> list[str]:
    """The features, and then the other columns that screening and splitting read."""
    names = [feature.name for feature in plan.features] + ([plan.time] if plan.time else [])
    if plan.candidates:
        names += [*plan.candidates.times, *plan.candidates.entities]
    return list(dict.fromkeys(names))
