"""What a report's job reads: the model, the rows that it was trained on, and the rows asked for."""

from dataclasses import dataclass, replace
from functools import cached_property

from app.encoding import Encoded
from app.schemas.models import Model
from app.schemas.reports import RowKind
from app.services.datasets import open_table
from app.services.first_values import as_judged
from app.services.loading import LoadedModel, load_measured, load_samples
from app.services.reports.given import GivenTable
from app.storage.database import Database
from core.data.randomness import scattered
from core.data.table import Table
from core.evaluation.fitted import Fitted
from core.model.learner import Model as Predictor
from core.runtime.context import Context


@dataclass(frozen=True)
class ChosenRows:
    """Rows as the model reads them, without a target."""

    table: Table
    """A sample of them, if they are many."""
    n_rows: int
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
        if self.model.plan.refit:
            return load_samples(self.database, self.model, self.context)
        return self._first_fit[1]

    @cached_property
    def measured(self) -> tuple[Fitted, Encoded]:
        """The model before any refit, and its samples. Only this one has rows that it never saw."""
        model, samples = self._first_fit
        ids = self.model.dataset_id, self.model.test_dataset_id
        return replace(self.model.fitted, model=model), as_judged(self.database, *ids, samples)

    @cached_property
    def _first_fit(self) -> tuple[Predictor, Encoded]:
        return load_measured(self.database, self.model, self.context)

    @cached_property
    def given(self) -> GivenTable | None:
        """The table that the query names."""
        if self.dataset_id is None:
            return None
        return GivenTable(open_table(self.database, self.dataset_id), self.model.schema)

    def features(self, most: int) -> ChosenRows:
        """The query's table; or else the test rows; or else the training rows."""
        if self.given:
            read = self.given.sample(most, self.context)
            return ChosenRows(read.table, len(self.given.stored), "dataset", read.warnings)
        samples = self.measured[1]
        table = (samples.test or samples.training).table
        some = table.take(scattered(len(table), most)).held(self.context.inner())
        return ChosenRows(some, len(table), "test" if samples.test else "train", [])


def has_unseen_rows(model: Model) -> bool:
    return bool(model.metrics.test or (model.metrics.oob and model.split.column is None))
