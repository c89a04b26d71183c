from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from app.encoding import Ignored
from app.encoding.schema import Label, Task
from app.encoding.splitting import Split
from app.schemas import examples
from app.schemas.common import Page, Paging
from core.catalogue import AnyLearner
from core.evaluation.metrics import AnyMetrics, MetricSet
from core.model.trials import Trial
from core.objectives.metric import MetricName


class Suspect(BaseModel):
    """Columns that may flatter the model. Only you can know whether they do."""

    kind: Literal["decides_target", "identifies_rows"] = Field(
        description="Each column nearly decides the target alone; or the column names entities, "
        "such as customers, that have rows on both sides of the split.",
        examples=["identifies_rows"],
    )
    columns: list[str] = Field(description="Their names.", examples=[["customer"]])
    metrics: AnyMetrics | None = Field(
        description="Of the same learner without those columns, or on entities that it did not "
        "see. Null if it cannot be fitted so."
    )


class ModelDetails(BaseModel):
    """What training found."""

    task: Task = Field(description="What kind of thing it predicts.", examples=["classification"])
    target: str | None = Field(
        description="The column that it predicts. Null for `anomaly`.", examples=["species"]
    )
    classes: list[Label] | None = Field(
        description="The labels, in the order of the probabilities. Null without classes.",
        examples=[examples.SPECIES],
    )
    features: list[str] = Field(
        description="The columns that a prediction needs.", examples=[list(examples.ROW)]
    )
    text_features: list[str] = Field(
        [], description="Those of them that it reads word by word.", examples=[[]]
    )
    ignored: list[Ignored] = Field(description="Columns left out, and why.", examples=[[]])
    weight: str | None = Field(description="The column of row weights.", examples=["exposure"])
    group: str | None = Field(description="The column that kept rows together.", examples=["plot"])
    seed: int = Field(description="The seed that it was trained with.", examples=[0])
    split: Split = Field(description="Which rows it was tested on, and why.")
    refit: bool = Field(
        False,
        description="Whether it was fitted again on every row, after `metrics` were measured.",
        examples=[False],
    )
    metric: MetricName | None = Field(
        description="What it is ranked by. Null for `anomaly`.", examples=["brier"]
    )
    positive: Label | None = Field(
        description="Of two classes, the one that thresholds and `average_precision` are about.",
        examples=[None],
    )
    threshold: float | None = Field(
        None,
        description="With `costs`, the probability from which the label is `positive`.",
        examples=[None],
    )
    learner: AnyLearner = Field(
        description="The method, with every default filled in.", examples=[examples.JOB["learner"]]
    )
    trials: list[Trial] | None = Field(None, description="What a `search` tried.", examples=[None])
    n_members: int = Field(description="The members that it ended with.", examples=[100])
    stop_reason: str | None = Field(
        description="Why it stopped adding members, if it stopped early.", examples=[None]
    )
    fit_seconds: float = Field(
        description="The time for binning and fitting, without loading, metrics or storing. A bag "
        "or a booster finds its curves as it fits, so those are included.",
        examples=[0.02],
    )
    warnings: list[str] = Field(
        description="What to know before trusting it.",
        examples=[["2 rows have no target and were left out."]],
    )
    metrics: MetricSet = Field(description="Its errors on training, test and out-of-bag rows.")
    suspects: list[Suspect] = Field(
        [], description="The figures behind any warning of a flattering column.", examples=[[]]
    )
    request: dict[str, Any] | None = Field(
        None,
        description="The job's request as it was sent. Null for a model of release 0.1.0.",
        examples=[examples.JOB],
    )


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

    ranks: SkipJsonSchema[dict[str, int | None]] = Field({}, exclude=True)
    """For the console: by id, the place among the models that were tested on the same rows."""


class ModelFilter(Paging):
    dataset_id: str | None = Field(
        None, description="Only models trained on this dataset.", examples=[examples.ID]
    )
    name: str | None = Field(
        None, description="Only versions of this name.", examples=[examples.MODEL]
    )
    sort: Literal["newest", "metric", MetricName] = Field(
        "newest",
        description="`metric`, or a metric's name, puts the best first among models that were "
        "tested on the same rows. The group with the most test rows leads. Without a test, `cv` "
        "or the out-of-bag rows stand in, and models with no such figure come last.",
        examples=["metric"],
    )
