"""What an option of a prediction is, and the answer that it adds to."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel

from app.encoding import Inputs
from app.services.cache import ModelCache
from app.services.loading import LoadedModel
from app.services.served import Served
from app.writers.spreadsheet import Column
from core.arrays import Array, Floats, Ints
from core.runtime.context import Context

BYTES_PER_FIGURE = 8


@dataclass(slots=True)
class Answer:
    """The answer for some consecutive rows. A long request has many, one after another."""

    model: LoadedModel
    options: list["Option"]
    inputs: Inputs
    outputs: Floats
    """(rows, classes) probabilities, or (rows, 1) values."""
    labels: Array | None
    """The classes, to be indexed by their numbers."""
    decided: Ints | None
    """The number of each row's class. An option may change it."""
    extras: dict[str, Any] = field(default_factory=dict)
    """What the options add, under the names of the reply's fields."""

    @property
    def predictions(self) -> list[Any] | Floats:
        if self.labels is None:
            return self.outputs.ravel()
        labels: list[Any] = self.labels[self.decided].tolist()
        return labels

    @property
    def probabilities(self) -> Floats | None:
        return None if self.labels is None else self.outputs

    @property
    def warnings(self) -> list[str]:
        """Those of the whole request."""
        return self.inputs.warnings

    def of_row(self, row: int) -> "Answer":
        """One row's part of an answer that has no extras."""
        part = slice(row, row + 1)
        decided = None if self.decided is None else self.decided[part]
        return Answer(self.model, [], self.inputs, self.outputs[part], self.labels, decided)

    def columns(self) -> dict[str, Column]:
        """The answer as a table, for a CSV reply or a scoring."""
        columns: dict[str, Column] = {"prediction": self.predictions}
        if self.labels is not None:
            names = (f"probability_{label}" for label in self.labels)
            columns.update(zip(names, self.outputs.T, strict=True))
        for option in self.options:
            columns |= option.columns(self)
        return with_kept(self.inputs.kept, columns)


def with_kept(kept: Mapping[str, Column], columns: dict[str, Column]) -> dict[str, Column]:
    """Kept columns lead. One whose name is taken gets `kept_` before it."""
    leading: dict[str, Column] = {}
    for name, cells in kept.items():
        while name in columns or name in leading:
            name = f"kept_{name}"
        leading[name] = cells
    return leading | columns


class Option:
    """Something that a caller may ask of a prediction. List each in `options.OPTIONS`.

    An instance serves one request or scoring job. Its methods are called from several threads, and
    a scoring pickles it once it is prepared.
    """

    class Query(BaseModel):
        """Its query options, which are also fields of a scoring. Each has a default."""

    class Reply(BaseModel):
        """The fields that it adds to a JSON reply, for the OpenAPI document."""

    is_quick: ClassVar[bool] = False
    """Whether it costs less than predicting does, so that a few rows need no thread."""

    def __init__(self, query: Any, model: LoadedModel) -> None:
        self.query, self.model = query, model

    @classmethod
    def is_asked(cls, query: Any) -> bool:
        fields = cls.Query.model_fields.items()
        return any(getattr(query, name) != declared.default for name, declared in fields)

    async def prepare(self, served: Served, models: ModelCache) -> None:
        """Refuse a model that it does not suit, and fetch what it needs with `models.keep`."""

    def row_bytes(self) -> int:
        """What it adds for each row: `BYTES_PER_FIGURE` for each number, and the size of text."""
        return 0

    def check_request(self, n_rows: int) -> None:
        """Refuse more rows than a request should wait for. A scoring job has no such limit."""

    def warnings(self, inputs: Inputs) -> list[str]:
        """About all the rows of a request, or one block of a scoring."""
        return []

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        """Its part of a JSON reply, which may nest dicts.

        A list or array has an entry for each of the answer's rows. A tuple or a single value is
        the same for all rows, and is written once.
        """
        return {}

    def columns(self, answer: Answer) -> dict[str, Column]:
        """Its columns of a table, from `answer.extras`: float arrays, or lists of cells."""
        return {}
