"""What a report's job reads: the model, the rows that it was trained on, and the rows asked for."""

from dataclasses import dataclass
from functools import cached_property

from app.encoding import Encoded, Encoder
from app.ingest import ReadLimits, ReadOptions
from app.schemas.reports import RowKind
from app.services.datasets import get_dataset, read_table
from app.services.loading import LoadedModel, load_samples
from app.settings import Settings
from app.storage.database import Database
from core.data.table import Table
from core.runtime.context import Context


@dataclass(frozen=True)
class Features:
    """Some rows as the model reads them, without a target."""

    table: Table
    kind: RowKind
    warnings: list[str]


@dataclass(frozen=True)
class Source:
    database: Database
    settings: Settings
    model: LoadedModel
    dataset_id: str | None
    """The table that the query names, if any."""
    context: Context

    @cached_property
    def samples(self) -> Encoded:
        """The very samples that training had."""
        return load_samples(self.database, self.model, self.context)

    def features(self) -> Features:
        """Every row of the query's table; or else the test rows; or else the training rows."""
        if self.dataset_id is None:
            if test := self.samples.test:
                return Features(test.table, "test", [])
            return Features(self.samples.training.table, "train", [])
        n_rows = get_dataset(self.database, self.dataset_id).n_rows
        stored = bytes(read_table(self.database, self.dataset_id))
        settings = self.settings
        limits = ReadLimits(settings.max_upload_bytes, settings.max_columns, settings.threads)
        read = Encoder(self.model.schema, n_rows).from_file(stored, ReadOptions(), limits)
        return Features(read.table, "dataset", read.warnings)
