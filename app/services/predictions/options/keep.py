"""`keep`: input columns that come back unchanged, so that answers can be joined to their rows."""

from typing import Any

from pydantic import BaseModel, Field

from app.schemas.predictions import Cell
from app.services.predictions.option import BYTES_PER_FIGURE, Answer, Option
from core.runtime.context import Context


class Keep(Option):
    """The encoder picks the columns out, and `Answer.columns` puts them first in a table."""

    class Query(BaseModel):
        keep: list[str] = Field(
            [],
            description="An input column to give back unchanged, such as an id. Repeatable.",
            examples=[["soil"]],
        )

    class Reply(BaseModel):
        kept: dict[str, list[Cell]] | None = Field(
            None, description="With `keep`: each of those columns.", examples=[{"soil": ["loam"]}]
        )

    is_quick = True

    def row_bytes(self) -> int:
        return BYTES_PER_FIGURE * len(self.query.keep)

    def fields(self, answer: Answer, context: Context) -> dict[str, Any]:
        return {"kept": answer.inputs.kept}
