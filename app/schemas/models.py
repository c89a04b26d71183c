from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from app.encoding import Ignored
from app.encoding.schema import Label, Task
from app.schemas import examples
from app.schemas.common import Page, Paging
from core.catalogue import AnyLearner
from core.evaluation.metrics import MetricSet


class ModelDetails(BaseModel):
    """What training found."""

    task: Task = Field(description="What kind of thing it predicts.", examples=["classification"])
    target: str = Field(description="The column that it predicts.", examples=["species"])
    classes: list[Label] | None = Field(
        description="The labels, in the order of the probabilities. Null for regression.",
        examples=[examples.SPECIES],
    )
    features: list[str] = Field(
        description="The columns that a prediction needs.", examples=[list(examples.ROW)]
    )
    ignored: list[Ignored] = Field(description="Columns left out, and why.", examples=[[]])
    weight: str | None = Field(description="The column of row weights.", examples=["exposure"])
    group: str | None = Field(description="The column that kept rows together.", examples=["plot"])
    seed: int = Field(description="The seed that it was trained with.", examples=[0])
    learner: AnyLearner = Field(
        description="The method, with every default filled in.", examples=[examples.JOB["learner"]]
    )
    n_members: int = Field(description="The members that it ended with.", examples=[100])
    stop_reason: str | None = Field(
        description="Why it stopped adding members, if it stopped early.", examples=[None]
    )
    fit_seconds: float = Field(
        description="The time for binning and fitting, without loading, metrics or storing.",
        examples=[0.02],
    )
    warnings: list[str] = Field(
        description="What to know before trusting it.",
        examples=[["2 rows have no target and were left out."]],
    )
    metrics: MetricSet = Field(description="Its errors on training, test and out-of-bag rows.")


class Model(ModelDetails):
    id: str = Field(description="An opaque id.", examples=[examples.ID])
    name: str = Field(description="Shared by all its versions.", examples=[examples.MODEL])
    version: int = Field(description="From 1. A number is never reused.", examples=[1])
    aliases: list[str] = Field(
        description="The aliases that point at this version.", examples=[["production"]]
    )
    dataset_id: str = Field(description="What it was trained on.", examples=[examples.ID])
    test_dataset_id: str | None = Field(
        description="What it was tested on, if not on held-out rows.", examples=[examples.ID]
    )
    job_id: str = Field(description="The job that trained it.", examples=[examples.ID])
    size_bytes: int = Field(description="Its size as stored.", examples=[65536])
    created_at: datetime = Field(description="When it was stored.", examples=[examples.MOMENT])


class ModelPage(Page[Model]):
    """In the order that `sort` names."""


class ModelFilter(Paging):
    dataset_id: str | None = Field(
        None, description="Only models trained on this dataset.", examples=[examples.ID]
    )
    name: str | None = Field(
        None, description="Only versions of this name.", examples=[examples.MODEL]
    )
    sort: Literal["newest", "error"] = Field(
        "newest",
        description="`error` puts the lowest test error first. The out-of-bag error stands in "
        "where there is no test, and models with neither come last.",
        examples=["error"],
    )
