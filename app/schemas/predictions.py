"""Predicting. The bodies are read and written by faster means; these classes document them."""

from pydantic import BaseModel, Field

from app.encoding.schema import Label
from app.schemas import examples
from app.schemas.common import Strict

Cell = float | str | bool | None


class RowsByName(Strict):
    rows: list[dict[str, Cell]] = Field(
        min_length=1,
        description="An object for each row. Null is a missing value; extra keys are ignored.",
        examples=[[examples.ROW]],
    )


class RowsByPosition(Strict):
    columns: list[str] = Field(
        description="The names of the values in each row.", examples=[list(examples.ROW)]
    )
    data: list[list[Cell]] = Field(
        min_length=1, description="A list for each row.", examples=[[list(examples.ROW.values())]]
    )


class PlainPredictions(BaseModel):
    """The reply without what options add."""

    model_id: str = Field(description="The model that answered.", examples=[examples.ID])
    predictions: list[Label | None] = Field(description="Labels or values.", examples=[["aster"]])
    classes: list[Label] | None = Field(
        description="The order of the probabilities. Null for regression.",
        examples=[examples.SPECIES],
    )
    probabilities: list[list[float]] | None = Field(
        description="Null for regression.", examples=[[[0.97, 0.01, 0.02]]]
    )
    warnings: list[str] = Field(
        description="Categories and missing values that training did not have, values far outside "
        "its range, and what was set aside in a file.",
        examples=[[]],
    )
