"""What a model remembers of its training table, to read new rows in the same way."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel

from app.errors import Invalid
from app.ingest import ColumnType, ReadAs
from app.ingest.messages import quoted
from app.ingest.options import STRING_TYPES
from app.ingest.profile import ParseFormat
from core.arrays import Floats, Ints
from core.data.columns import Column, Kind, Texts
from core.data.table import Table
from core.objectives.task import TaskName

Task: TypeAlias = TaskName
Label: TypeAlias = int | float | str

_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "categorical": "category",
    "datetime": "date",
    "text": "text",
}


class Feature(BaseModel):
    name: str
    type: ColumnType
    levels: list[str] = []
    """The categories of the training rows, most frequent first. A level's code is its position."""
    has_missing: bool = False
    spelling: ParseFormat = ParseFormat()
    is_exposure: bool = False

    @property
    def holds_strings(self) -> bool:
        return self.type in STRING_TYPES

    @property
    def is_plain(self) -> bool:
        """Whether a number that is sent is the value itself."""
        return self.type == "numeric" and not self.spelling.missing

    @property
    def column(self) -> Column:
        return Column(self.name, "exposure" if self.is_exposure else _KINDS[self.type])


class Schema(BaseModel):
    target: str | None
    task: Task
    classes: list[Label] | None
    features: list[Feature]
    read_as: ReadAs | None = None
    """How the training file was read. Models of format 1 do not know."""

    @cached_property
    def n_levels(self) -> Ints:
        """A category has at least one, since none would mean a number."""
        counts = [max(len(f.levels), f.type == "categorical") for f in self.features]
        return np.array(counts, np.int64)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        return tuple(feature.column for feature in self.features)

    @cached_property
    def exposure_place(self) -> int | None:
        return next((i for i, feature in enumerate(self.features) if feature.is_exposure), None)

    def table(self, values: Floats, texts: Mapping[int, Sequence[str]]) -> Table:
        """Rows as the core takes them. A text feature's values are places in its `texts`."""
        if (at := self.exposure_place) is not None and not (allowed := values[:, at] > 0).all():
            raise Invalid(
                f"The exposure {quoted(self.features[at].name)} is missing or not above 0 in row "
                f"{allowed.argmin()}. Send 1 to get the rate."
            )
        strings = {index: Texts.new(each) for index, each in texts.items()}
        return Table(values, self.n_levels, self.columns, strings)
