"""Always on: a warning of values that are far outside the range of training."""

from functools import partial
from typing import Any

import numpy as np

from app.encoding import Inputs
from app.ingest.messages import counted, listed, quoted
from app.services.cache import ModelCache
from app.services.datasets import get_dataset
from app.services.loading import LoadedModel
from app.services.predictions.option import Option
from app.services.served import Served
from app.storage.database import Database
from core.arrays import Ints
from core.data.table import Table
from core.evaluation.ranges import Ranges

_MOST_WARNINGS = 10
_BLOCK_CELLS = 1 << 20


class RangeWarnings(Option):
    is_quick = True

    @classmethod
    def is_asked(cls, query: Any) -> bool:
        return True

    async def prepare(self, served: Served, models: ModelCache) -> None:
        self._ranges = self.model.fitted.ranges or await models.keep(
            (self.model.id, "ranges"), partial(_from_profile, models.database, self.model)
        )

    def warnings(self, inputs: Inputs) -> list[str]:
        """They do not give the range, whose ends are values of training rows."""
        if (counts := self._count_outside(inputs.table)) is None:
            return []
        places = np.flatnonzero(counts).tolist()
        names = [self.model.schema.features[place].name for place in places]
        warnings = [
            f"Column {quoted(name)} is far outside the range of training in "
            f"{counted(int(counts[place]), 'row')}."
            for name, place in zip(names, places[:_MOST_WARNINGS], strict=False)
        ]
        if others := names[_MOST_WARNINGS:]:
            warnings.append(f"So are {counted(len(others), 'more column')}: {listed(others, 50)}.")
        return warnings

    def _count_outside(self, table: Table) -> Ints | None:
        """For each column, if any has such values. By blocks, so that no mask is large."""
        height, counts = _BLOCK_CELLS // table.n_features + 1, None
        for start in range(0, len(table), height):
            block = table.take(slice(start, start + height)) if len(table) > height else table
            if np.count_nonzero(outside := self._ranges.outside(block)):
                counts = outside.sum(axis=0) + (0 if counts is None else counts)
        return counts


def _from_profile(database: Database, model: LoadedModel) -> Ranges:
    """For a model that was stored without ranges. A profile has the least, middle and greatest."""
    dataset = get_dataset(database, model.dataset_id)
    known = {c.name: c.examples for c in dataset.columns if c.type == "numeric"}
    columns = [(c.kind, np.array(known.get(c.name, []), np.float64)) for c in model.schema.columns]
    return Ranges.from_values(columns, dataset.n_rows)
