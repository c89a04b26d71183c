"""`novelty`: how unlike the training rows each new row is."""

from typing import Any

from pydantic import BaseModel, Field

from app.budget import claim
from app.services.cache import ModelCache
from app.services.loading import load_for_request
from app.services.predictions.option import BYTES_PER_FIGURE, Answer, Option
from app.services.served import Served
from app.writers.spreadsheet import Column
from core.ensembles.isolation.forest import Isolation, IsolationForest
from core.inspection.novelty import novelty_model
from core.runtime.context import Context


class Novelty(Option):
    class Query(BaseModel):
        novelty: bool = Field(
            False, description="Adds `novelty`. So does `neighbors`.", examples=[True]
        )

    class Reply(BaseModel):
        novelty: list[float] | None = Field(
            None,
            description="With `novelty` or `neighbors`: from 0 to 1, how unlike the training rows "
            "the row's features are. Most rows are below 0.5, and above 0.7 is strange.",
            examples=[[0.44]],
        )

    is_quick = True

    @classmethod
    def is_asked(cls, query: Any) -> bool:
        return bool(query.novelty or query.neighbors)

    async def prepare(self, served: Served, models: ModelCache) -> None:
        model, context = self.model, Context(models.settings.threads)

        def fit() -> Isolation:
            training = load_for_request(models.database, model, models.settings).training
            claim(sum(IsolationForest().memory(training.shape)))
            return novelty_model(model.fitted.model, training, model.plan.seed, context)

        own = model.fitted.model
        self._forest = (
            own if isinstance(own, Isolation) else await models.keep((model.id, "novelty"), fit)
        )

    def row_bytes(self) -> int:
        return BYTES_PER_FIGURE

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        return {"novelty": self._forest.predict(answer.inputs.table, context).ravel()}

    def columns(self, answer: Answer) -> dict[str, Column]:
        return {"novelty": answer.extras["novelty"]}
