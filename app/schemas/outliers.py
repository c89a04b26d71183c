"""The query and the reply of the `outliers` report."""

from typing import Any

from pydantic import BaseModel, Field

from app.encoding import Label
from app.schemas.common import Page
from app.schemas.reports import PageQuery, Row, Values
from core.inspection.outliers import Measure


class OutliersQuery(PageQuery):
    sort: Measure | None = Field(
        None,
        description="`label_doubt` puts first the rows whose target is probably wrong, and "
        "`doubt_in_class` does so within each class; `novelty`, rows whose features are unlike "
        "the rest; `score`, rows that are unusual for their class. Default: `score` if the model "
        "has it, else `label_doubt`.",
        examples=["label_doubt"],
    )
    label: str | None = Field(None, description="Only rows of this class.", examples=["clover"])


class NoveltyReason(BaseModel):
    feature: str = Field(description="The column.", examples=["height_cm"])
    value: Any = Field(description="The row's value in it.", examples=[412.0])
    contribution: float = Field(description="What it adds to the novelty.", examples=[0.21])


class Outlier(BaseModel):
    row: Row
    score: float | None = Field(
        description="How little proximity the row has to its class, in robust deviations from "
        "the class's median. Null without proximities, and in a class of fewer than three rows. "
        "For an anomaly model, its prediction.",
        examples=[12.4],
    )
    label_doubt: float | None = Field(
        description="From 0 to 1: above 0.5, the rows like this one speak against its target. "
        "Null without a target, and where no other row says anything of it.",
        examples=[0.93],
    )
    doubt_in_class: float | None = Field(
        description="The share of its own class that is doubted less. Null without classes.",
        examples=[0.99],
    )
    novelty: float = Field(
        description="From 0 to 1: how unlike the other rows its features are. Most rows are "
        "below 0.5, and above 0.7 is strange.",
        examples=[0.44],
    )
    label: Label | None = Field(
        description="The row's class or target value, if there is a target.", examples=["clover"]
    )
    suggested: Label | None = Field(
        description="The class or value that the other rows suggest for it.", examples=["aster"]
    )
    reasons: list[NoveltyReason] = Field(
        description="Up to three columns that add most to its novelty, largest first.",
        examples=[[]],
    )
    values: Values


class ClassDoubt(BaseModel):
    label: Label = Field(description="The class.", examples=["clover"])
    n_rows: int = Field(description="Its labelled rows.", examples=[130])
    label_doubt: float | None = Field(
        description="The median over its rows. A rare, hard class is doubted as a whole.",
        examples=[0.04],
    )


class OutliersReport(Page[Outlier]):
    """Highest first, and nulls last."""

    sort: Measure = Field(description="What the rows are sorted by.", examples=["label_doubt"])
    sorts: list[Measure] = Field(
        description="All that this model can sort by.", examples=[["label_doubt", "novelty"]]
    )
    classes: list[ClassDoubt] = Field(description="Empty without classes.", examples=[[]])
