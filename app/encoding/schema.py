"""What a model remembers of its training table, to read new rows in the same way."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel

from app.ingest import ColumnType
from app.ingest.profile import Spelling
from core.arrays import Ints
from core.data.columns import Column, Kind

Task: TypeAlias = Literal["classification", "regression"]
Label: TypeAlias = int | float | str

_KINDS: dict[str, Kind] = {"numeric": "number", "categorical": "category", "datetime": "date"}


class Feature(BaseModel):
    name: str
    type: ColumnType
    levels: list[str] = []
    """The categories of the training rows, most frequent first. A level's code is its position."""
    has_missing: bool = False
    spelling: Spelling = Spelling()

    @property
    def column(self) -> Column:
        return Column(self.name, _KINDS[self.type])


class Schema(BaseModel):
    target: str
    task: Task
    classes: list[Label] | None
    features: list[Feature]

    @property
    def n_levels(self) -> Ints:
        """A category has at least one, since none would mean a number."""
        counts = [max(len(f.levels), f.type == "categorical") for f in self.features]
        return np.array(counts, np.int64)

    @property
    def columns(self) -> tuple[Column, ...]:
        return tuple(feature.column for feature in self.features)
