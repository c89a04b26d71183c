"""The fields of a job that say what to learn, from which columns and rows."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from app.encoding.schema import Label, Task
from core.evaluation.thresholds import Costs
from core.objectives.metric import MetricName


class Selection(BaseModel):
    model_config = ConfigDict(extra="forbid")

    target: str | None = Field(
        default=None,
        description="The column to predict. It is needed unless `task` is `anomaly`.",
        examples=["species"],
    )
    task: Task | None = Field(
        default=None,
        description="By default `classification` for text or two values, else `regression`. "
        "It must be given for whole numbers with 3 to 20 values. `anomaly` takes no target, and "
        "scores how unusual each row is.",
        examples=["classification"],
    )
    features: list[str] | None = Field(
        default=None,
        min_length=1,
        description="The columns to learn from. By default all but row labels, ids, "
        "empty columns and codes that are over 90% distinct.",
        examples=[["height_cm", "soil"]],
    )
    exclude: list[str] = Field(default=[], description="Columns to leave out.", examples=[["sown"]])
    weight: str | None = Field(
        default=None, description="A column of row weights. It is not a feature.", examples=[None]
    )
    exposure: str | None = Field(
        default=None,
        description="A column that multiplies the expected value, such as the years insured, for "
        "the losses `poisson`, `gamma` and `tweedie`. Prediction needs it too.",
        examples=[None],
    )
    group: str | None = Field(
        default=None,
        description="A column whose rows stay together in the holdout, folds and bootstrap. "
        "It is not a feature.",
        examples=[None],
    )
    time: str | Literal[False] | None = Field(
        default=None,
        description="A column of dates or numbers. Rows that are held out then come after those "
        "that are trained on. By default a date column is used if the rows are in its order, or "
        "if its latest rows are harder to predict. `false` turns that off.",
        examples=[None],
    )
    test_fraction: float = Field(
        default=0.2,
        ge=0,
        lt=1,
        description="The share of the rows to hold out for testing: of each class, or the "
        "latest. 0 trains on every row.",
        examples=[0.2],
    )
    refit: bool | None = Field(
        default=None,
        description="After measuring, fit again on every row of the dataset, and serve that. By "
        "default true with a `time`, so that the model has the latest rows.",
        examples=[None],
    )
    cv: int | None = Field(
        default=None,
        ge=2,
        le=100,
        description="Also cross-validate on the training rows, with this many folds.",
        examples=[None],
    )
    metric: MetricName | None = Field(
        default=None,
        description="What ranks models, guides a search and a stack's weights, and measures "
        "importance. By default `brier`, `rmse`, or the loss's own.",
        examples=[None],
    )
    positive: bool | Label | None = Field(
        default=None,
        description="Of two classes, the one that thresholds and `average_precision` are about. "
        "By default the rarer.",
        examples=[None],
    )
    costs: Costs | None = Field(
        default=None,
        description="Of two classes: label by the `threshold` that costs least on unseen rows.",
        examples=[None],
    )
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**63,
        description="The same data, request and seed give the same model.",
        examples=[0],
    )
