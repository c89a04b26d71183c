"""A model with the options that were asked of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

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
MAX_SLICE_ROWS = 1 << 16

_ALWAYS_ON = [option for option in OPTIONS if option.is_asked(NO_OPTIONS)]


@dataclass(slots=True)
class Predictor:
    model: LoadedModel
    labels: Array | None
    options: list[Option]

    @classmethod
    async def prepare(cls, served: Served, query: Any, models: ModelCache) -> Self:
        asked = _ALWAYS_ON if query is NO_OPTIONS else [o for o in OPTIONS if o.is_asked(query)]
        options = [option(query, served.model) for option in asked]
        for option in options:
            await option.prepare(served, models)
        return cls(served.model, served.labels, options)

    @property
    def is_quick(self) -> bool:
        return all(option.is_quick for option in self.options)

    @property
    def row_bytes(self) -> int:
        n_figures = 1 if self.labels is None else len(self.labels)
        return BYTES_PER_FIGURE * n_figures + sum(option.row_bytes() for option in self.options)

    def add_warnings(self, inputs: Inputs) -> None:
        for option in self.options:
            inputs.warnings.extend(option.warnings(inputs))

    def answers(self, inputs: Inputs, context: Context) -> Iterator[Answer]:
        """Slice by slice, so that a long answer is never in memory as a whole."""
        height = min(max(SLICE_BYTES // self.row_bytes, 1), MAX_SLICE_ROWS)
        for start in range(0, len(inputs.table), height):
            context.check()
            rows = replace(inputs, table=inputs.table.take(slice(start, start + height)))
            yield self.answer(rows, self.model.fitted.model.predict(rows.table, context), context)

    def answer(self, inputs: Inputs, outputs: Floats, context: Context) -> Answer:
        decided = None if self.labels is None else self.model.fitted.model.decide(outputs)
        answer = Answer(self.model, self.options, inputs, outputs, self.labels, decided)
        for option in self.options:
            answer.extras |= option.fields(answer, context)
        return answer
