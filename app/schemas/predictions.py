"""Predicting. The bodies are read and written by faster means; these classes document them."""

from pydantic import BaseModel, Field

from app.encoding.schema import Label
from app.ingest import ReadOptions
from app.schemas import examples
from app.schemas.common import Strict

MAX_NEIGHBORS = 100

Cell = float | str | bool | None


class PredictOptions(ReadOptions):
    coverage: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="Adds `intervals` or `sets` that hold the truth for this share of new rows.",
        examples=[0.9],
    )
    neighbors: int | None = Field(
        None,
        ge=1,
        le=MAX_NEIGHBORS,
        description="Adds this many of the most similar training rows, and `outlier_scores`.",
        examples=[5],
    )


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


class SimilarRow(BaseModel):
    row: int = Field(description="Its position in the training dataset, from 0.", examples=[7])
    proximity: float = Field(description="The share of trees with both in a leaf.", examples=[0.8])
    label: Label = Field(description="Its target.", examples=["aster"])


class Predictions(BaseModel):
    """Each list has an entry for each row, but for `classes` and `warnings`."""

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
        description="Categories and missing values that training did not have.", examples=[[]]
    )
    intervals: list[list[float | None]] | None = Field(
        None, description="With `coverage`, for regression: `[low, high]`.", examples=[[[3.1, 4.6]]]
    )
    sets: list[list[Label]] | None = Field(
        None,
        description="With `coverage`, for classification: the labels that cannot be ruled out.",
        examples=[[["aster"]]],
    )
    neighbors: list[list[SimilarRow]] | None = Field(
        None,
        description="With `neighbors`: the most similar training rows, nearest first.",
        examples=[[[{"row": 7, "proximity": 0.8, "label": "aster"}]]],
    )
    outlier_scores: list[float | None] | None = Field(
        None,
        description="With `neighbors`: how unlike the training rows of its predicted class it is.",
        examples=[[0.4]],
    )
