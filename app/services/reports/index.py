"""A model's index of its dataset's labelled rows."""

from dataclasses import dataclass

import numpy as np

from app.encoding import Encoded
from app.services.loading import LoadedModel, load_samples
from app.storage.database import Database
from core.arrays import Floats, Ints
from core.data.table import Sample, Table
from core.inspection.members import forest_of
from core.inspection.proximity import Proximities
from core.runtime.context import Context
from core.trees.forest import Forest


@dataclass(frozen=True, eq=False)
class Indexed:
    """Every labelled row of the dataset, held-out ones too, in the dataset's order."""

    proximities: Proximities
    rows: Ints
    """Each one's position in the dataset."""
    target: Floats

    @property
    def nbytes(self) -> int:
        return self.proximities.nbytes + self.rows.nbytes + self.target.nbytes


def index_rows(database: Database, model: LoadedModel, context: Context) -> Indexed:
    sample, rows = _labelled(load_samples(database, model, context), model.test_dataset_id is None)
    return Indexed(Proximities.of(trees_of(model), sample, context), rows, sample.target)


def trees_of(model: LoadedModel) -> Forest:
    forest = forest_of(model.fitted.model)
    assert forest is not None
    return forest


def _labelled(encoded: Encoded, with_test: bool) -> tuple[Sample, Ints]:
    training, test = encoded.training, encoded.test
    if test is None or not with_test:
        return training, encoded.training_rows
    rows = np.union1d(encoded.training_rows, encoded.test_rows)
    values, target = (
        np.empty((len(rows), training.table.n_features), order="F"),
        np.empty(len(rows)),
    )
    for part, part_rows in ((training, encoded.training_rows), (test, encoded.test_rows)):
        places = rows.searchsorted(part_rows)
        target[places] = part.target
        for whole, column in zip(values.T, part.table.values.T, strict=True):
            whole[places] = column
    table = Table(values, training.table.n_levels)
    return Sample(table, target, training.task, np.ones(len(rows))), rows
