"""What the reports take and give."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from app.encoding import Label
from app.schemas.common import MAX_OFFSET, MAX_PAGE, Page, Paging, Strict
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
MeasuredOn = Annotated[
    Literal["oob", "test", "train"],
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


class OutliersQuery(PageQuery):
    sort: Literal["score", "label_doubt"] = Field(
        "score",
        description="`score` puts unusual rows first; `label_doubt`, rows whose label is "
        "probably wrong.",
        examples=["label_doubt"],
    )
    label: str | None = Field(None, description="Only rows of this class.", examples=["clover"])


class NeighborsQuery(PageQuery):
    row: int = Field(
        ge=0, le=MAX_OFFSET, description="A position in the dataset, from 0.", examples=[7]
    )


class MapChartQuery(PageQuery):
    limit: int = Field(
        MAX_PAGE, ge=0, le=MAX_PAGE, description="The most rows to draw.", examples=[1000]
    )


class BiasVarianceQuery(ReportQuery):
    rounds: int = Field(
        30, ge=2, le=1000, description="The number of bootstrap samples to refit on.", examples=[30]
    )


class Outlier(BaseModel):
    row: Row
    score: Score
    label_doubt: float | None = Field(
        description="The share of the row's proximity that goes to other classes. Null in "
        "regression, and for a row that shares no leaf.",
        examples=[0.93],
    )
    label: RowLabel
    suggested: Label | None = Field(
        description="The class that gets the most of the row's proximity.", examples=["aster"]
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

    classes: list[ClassDoubt] = Field(description="Empty in regression.", examples=[[]])


class Neighbor(BaseModel):
    row: Row
    proximity: float = Field(
        description="The share of trees in which both rows reach the same leaf.", examples=[0.82]
    )
    label: RowLabel
    values: Values


class NeighborsReport(Page[Neighbor]):
    """The other rows that share a leaf with one row, nearest first."""

    row: Row
    label: RowLabel


class MapPoint(BaseModel):
    row: Row
    x: float = Field(description="Along the direction of greatest spread.", examples=[0.31])
    y: float = Field(description="Along the next.", examples=[-0.08])
    label: RowLabel
    score: Score


class MapReport(Page[MapPoint]):
    """In row order."""

    n_rows: int = Field(
        description="The labelled rows. If `total` is smaller, the map is of a sample, which has "
        "every class and the highest outlier scores.",
        examples=[400],
    )


class FeatureImportance(BaseModel):
    feature: str = Field(description="The column.", examples=["height_cm"])
    permutation: float | None = Field(
        description="The mean rise in error when it is shuffled.", examples=[0.21]
    )
    permutation_std: float | None = Field(
        description="The standard deviation of that rise over the shuffles.", examples=[0.01]
    )
    impurity: float | None = Field(
        description="Its share of what the trees' splits gained. Null for other models.",
        examples=[0.54],
    )


class ImportanceReport(Page[FeatureImportance]):
    """Most important first."""

    error: float | None = Field(description="The error with nothing shuffled.", examples=[0.06])
    measured_on: MeasuredOn
    n_rows: RowCount
    n_shuffles: int = Field(description="For each feature.", examples=[5])


class MemberReport(BaseModel):
    method: str = Field(description="The member's method.", examples=["tree"])
    error: float | None = Field(description="Its own error.", examples=[0.12])
    weight: float | None = Field(
        description="Its share of the say, in AdaBoost or in a stack's weighted average.",
        examples=[0.4],
    )


class DiversityReport(BaseModel):
    members: list[MemberReport] = Field(description="In the ensemble's order.", examples=[[]])
    mean_member_error: float | None = Field(
        description="The mean of the members' errors.", examples=[0.12]
    )
    ensemble_error: float | None = Field(description="On the same rows.", examples=[0.06])
    disagreement: float | None = Field(
        description="The mean share of rows on which two members disagree. In regression, the "
        "members' mean squared distance from the ensemble.",
        examples=[0.14],
    )
    measured_on: MeasuredOn
    n_rows: RowCount


class BiasVarianceReport(BaseModel):
    loss: float | None = Field(
        description="`bias` + `variance`: the refits' mean share misclassified, or their mean "
        "squared error.",
        examples=[0.09],
    )
    bias: float | None = Field(
        description="The loss of the refits' most frequent or mean prediction. It includes the "
        "noise in the labels.",
        examples=[0.06],
    )
    variance: float | None = Field(
        description="What the differences between refits add.", examples=[0.03]
    )
    variance_unbiased: float | None = Field(
        description="Classification: errors added on rows that most refits get right.",
        examples=[0.04],
    )
    variance_biased: float | None = Field(
        description="Classification: errors taken away on rows that most refits get wrong.",
        examples=[0.01],
    )
    rounds: int = Field(description="The number of refits.", examples=[30])
    n_rows: RowCount
