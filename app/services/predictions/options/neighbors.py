"""`neighbors`: the training rows that share the most leaves with each new row."""

from typing import Any

from pydantic import BaseModel, Field

from app.encoding import Label
from app.services.cache import ModelCache
from app.services.predictions.option import Answer, Option
from app.services.reports.similar import similar_rows
from app.services.served import Served
from app.writers.spreadsheet import Column, as_cells
from core.runtime.context import Context

MAX_NEIGHBORS = 100
BYTES_PER_NEIGHBOR = 64


class SimilarRow(BaseModel):
    row: int = Field(description="Its position in the training dataset, from 0.", examples=[7])
    proximity: float = Field(description="The share of trees with both in a leaf.", examples=[0.8])
    label: Label = Field(description="Its target.", examples=["aster"])


class Neighbors(Option):
    class Query(BaseModel):
        neighbors: int | None = Field(
            None,
            ge=1,
            le=MAX_NEIGHBORS,
            description="Adds this many of the most similar training rows, `outlier_scores` and "
            "`novelty`.",
            examples=[5],
        )

    class Reply(BaseModel):
        neighbors: list[list[SimilarRow]] | None = Field(
            None,
            description="With `neighbors`: the most similar training rows, nearest first.",
            examples=[[[{"row": 7, "proximity": 0.8, "label": "aster"}]]],
        )
        outlier_scores: list[float | None] | None = Field(
            None,
            description="With `neighbors`: how unlike the training rows of its predicted class.",
            examples=[[0.4]],
        )

    async def prepare(self, served: Served, models: ModelCache) -> None:
        self._similar = await similar_rows(models, self.model)

    def row_bytes(self) -> int:
        return BYTES_PER_NEIGHBOR * int(self.query.neighbors)

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        table, k = answer.inputs.table, self.query.neighbors
        found, scores = self._similar.query(table, answer.decided, k, context)
        return {"neighbors": found, "outlier_scores": scores}

    def columns(self, answer: Answer) -> dict[str, Column]:
        rows = ([neighbor["row"] for neighbor in found] for found in answer.extras["neighbors"])
        return {"outlier_score": answer.extras["outlier_scores"], "neighbors": as_cells(rows)}
