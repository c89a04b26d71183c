"""A model with the options that were asked of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from app.budget import claim
from app.encoding import Inputs
from app.services.cache import ModelCache
from app.services.loading import LoadedModel
from app.services.predictions.option import BYTES_PER_FIGURE, Answer, Option
from app.services.predictions.options import NO_OPTIONS, OPTIONS
from app.services.served import Served
from core.arrays import Array, Floats
from core.runtime.context import Context

SLICE_BYTES = 2 << 20
"""The size of the answer that is worked on at a time, as `row_bytes` counts it."""
MAX_SLICE_CELLS = 1 << 20
MAX_SLICE_ROWS = 1 << 16
WORKING_COPIES = 16
"""A slice takes up to so many times its counted size, as Python objects and as text."""
USUAL_LABEL = 32

_ALWAYS_ON = [option for option in OPTIONS if option.is_asked(NO_OPTIONS)]


@dataclass(slots=True)
class Predictor:
    model: LoadedModel
    labels: Array | None
    longest_label: int
    options: list[Option]

    @classmethod
    async def prepare(cls, served: Served, query: Any, models: ModelCache) -> Self:
        asked = _ALWAYS_ON if query is NO_OPTIONS else [o for o in OPTIONS if o.is_asked(query)]
        options = [option(query, served.model) for option in asked]
        for option in options:
            await option.prepare(served, models)
        return cls(served.model, served.labels, served.longest_label, options)

    @property
    def is_quick(self) -> bool:
        return all(option.is_quick for option in self.options)

    @property
    def row_bytes(self) -> int:
        n_figures = 1 if self.labels is None else len(self.labels)
        own = max(BYTES_PER_FIGURE * n_figures, self.longest_label)
        return own + sum(option.row_bytes() for option in self.options)

    @property
    def slice_rows(self) -> int:
        by_cells = MAX_SLICE_CELLS // len(self.model.schema.features)
        return max(min(SLICE_BYTES // self._widest_row, by_cells, MAX_SLICE_ROWS), 1)

    def memory(self, n_rows: int) -> int:
        """What answering so many rows takes, beside their table."""
        table_row = BYTES_PER_FIGURE * len(self.model.schema.features)
        return min(n_rows, self.slice_rows) * (WORKING_COPIES * self._widest_row + 2 * table_row)

    @property
    def _widest_row(self) -> int:
        """Sets and neighbours repeat the labels."""
        return self.row_bytes * (1 + self.longest_label // USUAL_LABEL if self.options else 1)

    def add_warnings(self, inputs: Inputs) -> None:
        for option in self.options:
            inputs.warnings.extend(option.warnings(inputs))

    def answers(self, inputs: Inputs, context: Context) -> Iterator[Answer]:
        """Slice by slice, so that a long answer is never in memory as a whole."""
        height = self.slice_rows
        claim(self.memory(len(inputs.table)))
        for start in range(0, len(inputs.table), height):
            context.check()
            part = slice(start, start + height)
            kept = {name: cells[part] for name, cells in inputs.kept.items()}
            rows = replace(inputs, table=inputs.table.take(part), kept=kept)
            yield self.answer(rows, self.model.fitted.model.predict(rows.table, context), context)

    def answer(self, inputs: Inputs, outputs: Floats, context: Context) -> Answer:
        decided = None if self.labels is None else self.model.fitted.decide(outputs)
        answer = Answer(self.model, self.options, inputs, outputs, self.labels, decided)
        for option in self.options:
            answer.extras |= option.fields(answer, context)
        return answer
