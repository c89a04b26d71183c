"""`coverage`: intervals or label sets that hold the truth as often as asked."""

from typing import Any

from pydantic import BaseModel, Field

from app.encoding import Label
from app.errors import Invalid
from app.services.cache import ModelCache
from app.services.predictions.option import Answer, Option
from app.services.served import Served
from app.writers.spreadsheet import Column, as_cells
from core.objectives.task import NO_TARGET
from core.runtime.context import Context


class Coverage(Option):
    class Query(BaseModel):
        coverage: float | None = Field(
            None,
            gt=0,
            lt=1,
            description="Adds `intervals` or `sets` that hold the truth for this share of rows, "
            "in each class and at each size of prediction.",
            examples=[0.9],
        )

    class Reply(BaseModel):
        intervals: list[list[float | None]] | None = Field(
            None,
            description="With `coverage`, for regression: `[low, high]`.",
            examples=[[[3.1, 4.6]]],
        )
        sets: list[list[Label]] | None = Field(
            None,
            description="With `coverage`, for classification: the labels that cannot be ruled out.",
            examples=[[["aster"]]],
        )

    is_quick = True

    async def prepare(self, served: Served, models: ModelCache) -> None:
        if self.model.schema.target is None:
            raise Invalid(f"{NO_TARGET} Leave `coverage` out.")

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        conformal, coverage = self.model.fitted.conformal, self.query.coverage
        if answer.labels is None or answer.decided is None:
            return {"intervals": conformal.intervals(answer.outputs, coverage)}
        chosen = conformal.label_sets(answer.outputs, answer.decided, coverage)
        return {"sets": [answer.labels[row].tolist() for row in chosen]}

    def columns(self, answer: Answer) -> dict[str, Column]:
        if answer.labels is None:
            low, high = answer.extras["intervals"].T
            return {"low": low, "high": high}
        return {"set": as_cells(answer.extras["sets"])}
