"""The options and fields that reports share. Each report's own are in its module."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from app.encoding import Label
from app.schemas import examples
from app.schemas.common import Page, Paging, Strict
from app.schemas.jobs import MAX_WAIT

Row = Annotated[int, Field(description="A position in the dataset, from 0.", examples=[7])]
RowLabel = Annotated[
    Label, Field(description="The row's class, or its target value.", examples=["clover"])
]
Values = Annotated[
    dict[str, Any],
    Field(description="The row, by column.", examples=[{"height_cm": 21.5, "soil": "loam"}]),
]
Score = Annotated[
    float | None,
    Field(
        description="How little proximity the row has to its class, in robust deviations from "
        "the class's median. Null in a class of fewer than three rows.",
        examples=[12.4],
    ),
]
RowKind = Literal["oob", "test", "train", "dataset"]
MeasuredOn = Annotated[
    RowKind,
    Field(description="The kind of rows that it was measured on.", examples=["test"]),
]
RowCount = Annotated[int, Field(description="The number of rows measured on.", examples=[80])]


class ReportQuery(Strict):
    wait: float = Field(
        30,
        ge=0,
        le=MAX_WAIT,
        description="Seconds to wait for a report that needs computing. After that, the answer "
        "is 202 with its job.",
        examples=[30],
    )


class PageQuery(ReportQuery, Paging):
    @property
    def window(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class DatasetQuery(ReportQuery):
    dataset_id: str | None = Field(
        None,
        description="The id or name of any stored table with the model's columns. Default: the "
        "rows that the model did not see.",
        examples=[examples.ID],
    )


class ChartOptions(Strict):
    width: int | None = Field(
        None,
        ge=320,
        le=4000,
        description="The picture's width in pixels. Default: about 800.",
        examples=[800],
    )


class ReportSummary(BaseModel):
    name: str = Field(description="The last part of its path.", examples=["importance"])
    title: str = Field(description="A heading for it.", examples=["Importance"])
    description: str = Field(description="What it tells.", examples=["Which features matter."])
    options: list[str] = Field(description="Its query options.", examples=[["limit", "wait"]])
    required: list[str] = Field(description="The options that have no default.", examples=[[]])
    is_slow: bool = Field(
        description="Whether it may take many times as long as training did.", examples=[False]
    )
    why_not: str | None = Field(
        description="Null if this model has the report; otherwise the reason.", examples=[None]
    )


class ReportList(Page[ReportSummary]):
    """Every report, whether or not this model has it."""
