"""What a report's job reads: the model, the rows that it was trained on, and the rows asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

from app.encoding import Encoded, Encoder
from app.schemas.models import Model
from app.schemas.reports import RowKind
from app.services.datasets import open_table
from app.services.loading import LoadedModel, load_measured, load_samples
from app.storage.database import Database
from core.data.table import Table
from core.evaluation.fitted import Fitted
from core.runtime.context import Context


@dataclass(frozen=True)
class ChosenRows:
    """Some rows as the model reads them, without a target."""

    table: Table
    kind: RowKind
    warnings: list[str]


@dataclass(frozen=True)
class ReportSource:
    database: Database
    model: LoadedModel
    dataset_id: str | None
    """The table that the query names, if any."""
    context: Context

    @cached_property
    def samples(self) -> Encoded:
        """The very samples of the model that is served."""
        return load_samples(self.database, self.model, self.context)

    @cached_property
    def measured(self) -> tuple[Fitted, Encoded]:
        """The model before any refit, and its samples. Only this one has rows that it never saw."""
        model, samples = load_measured(self.database, self.model, self.context)
        return replace(self.model.fitted, model=model), samples

    def features(self) -> ChosenRows:
        """Every row of the query's table; or else the test rows; or else the training rows."""
        if self.dataset_id is None:
            if test := self.measured[1].test:
                return ChosenRows(test.table, "test", [])
            return ChosenRows(self.measured[1].training.table, "train", [])
        cells = open_table(self.database, self.dataset_id).read(threads=self.context.threads)
        read = Encoder(self.model.schema, len(cells)).from_table(cells)
        return ChosenRows(read.table, "dataset", read.warnings)


def has_unseen_rows(model: Model) -> bool:
    return bool(model.metrics.test or (model.metrics.oob and model.split.column is None))
