"""`threshold`: of two classes, the probability from which the label is the positive one."""

from typing import Any

from pydantic import BaseModel, Field

from app.errors import Invalid
from app.services.cache import ModelCache
from app.services.predictions.option import Answer, Option
from app.services.served import Served
from core.runtime.context import Context


class Threshold(Option):
    class Query(BaseModel):
        threshold: float | None = Field(
            None,
            ge=0,
            le=1,
            description="Of two classes, give the model's `positive` label where its probability "
            "is at least this. By default, the model's own `threshold`, if it has one.",
            examples=[None],
        )

    is_quick = True

    async def prepare(self, served: Served, models: ModelCache) -> None:
        if len(self.model.schema.classes or []) != 2:
            raise Invalid("`threshold` is for a model of two classes. Leave it out.")

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        answer.decided = self.model.fitted.decide(answer.outputs, self.query.threshold)
        return {}
