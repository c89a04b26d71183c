from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.encoding import Selection
from app.jobs.job import State
from app.patterns import Matching
from app.schemas import examples
from app.schemas.common import Page, Paging, Strict
from core.catalogue import ANOMALY_LEARNER, DEFAULT_LEARNER, AnyLearner
from core.evaluation.curves import Curves

MAX_MODEL_NAME = 100
MAX_WAIT = 60

Kind = Literal["train", "report", "scoring"]
ModelName = Annotated[
    str,
    Field(max_length=MAX_MODEL_NAME),
    Matching(
        r"^[A-Za-z0-9][A-Za-z0-9._-]*$",
        "use only letters, digits, dots, hyphens and underscores, and start with a letter or digit",
    ),
]


class JobRequest(Selection):
    """What to train."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    dataset_id: str = Field(
        description="The dataset to train on: its id, or a name for the newest with that name.",
        examples=[examples.DATASET],
    )
    test_dataset_id: str | None = Field(
        None,
        description="Test on this dataset, and train on every row of the first.",
        examples=[examples.ID],
    )
    name: ModelName | None = Field(
        None,
        description="The model becomes the next version of this name: letters, digits, dots, "
        "hyphens and underscores. By default, it is made from the dataset's name and the target.",
        examples=[examples.MODEL],
    )
    learner: AnyLearner = Field(
        default_factory=lambda: DEFAULT_LEARNER,
        description="The method and its options. By default, a random forest; for `anomaly`, an "
        "isolation forest.",
        examples=[examples.JOB["learner"]],
    )

    @model_validator(mode="before")
    @classmethod
    def _pair_anomaly_with_its_learner(cls, fields: Any) -> Any:
        """Each implies the other."""
        if not isinstance(fields, dict) or fields.get("target") is not None:
            return fields
        learner, method = fields.get("learner"), ANOMALY_LEARNER.method
        if isinstance(learner, dict) and learner.get("method") == method:
            return {"task": "anomaly"} | fields
        return (
            {"learner": {"method": method}} | fields if fields.get("task") == "anomaly" else fields
        )


class Job(BaseModel):
    id: str = Field(description="An opaque id.", examples=[examples.ID])
    kind: Kind = Field(
        description="What it makes: a model, a report or a scored dataset.", examples=["train"]
    )
    name: str | None = Field(
        description="The name of the model that it trains, or of the dataset that a scoring makes.",
        examples=[examples.MODEL],
    )
    method: str | None = Field(
        description="The method that it trains, if it trains.", examples=["random_forest"]
    )
    state: State = Field(description="The last three are final.", examples=["succeeded"])
    progress: float = Field(description="The share done, from 0 to 1.", examples=[1.0])
    attempts: int = Field(description="Above 1 if its worker was lost while it ran.", examples=[1])
    shards: int | None = Field(
        description="The number of workers among which its rows are divided, if they are. It is 0 "
        "while the job waits for a worker to take a lost one's place.",
        examples=[None],
    )
    dataset_id: str | None = Field(description="The dataset that it reads.", examples=[examples.ID])
    model_id: str | None = Field(
        description="The model that it has made, or that it uses.", examples=[examples.ID]
    )
    result_dataset_id: str | None = Field(
        description="The dataset that a scoring has made.", examples=[examples.ID]
    )
    error: str | None = Field(
        description="Why it did not succeed.", examples=["Its model was deleted."]
    )
    created_at: datetime = Field(description="When it was submitted.", examples=[examples.MOMENT])
    started_at: datetime | None = Field(description="When it began.", examples=[examples.MOMENT])
    finished_at: datetime | None = Field(description="When it ended.", examples=[examples.MOMENT])


class JobEvent(Job):
    """The job as it is now."""

    curves: Curves | None = Field(
        None, description="The error curves so far, if they have grown since the last event."
    )


class JobPage(Page[Job]):
    """Newest first."""


class JobFilter(Paging):
    state: State | None = Field(None, description="Only jobs in this state.", examples=["running"])
    kind: Kind | None = Field(None, description="Only jobs of this kind.", examples=["train"])
    dataset_id: str | None = Field(
        None, description="Only jobs on this dataset.", examples=[examples.ID]
    )


class Waiting(Strict):
    wait: float = Field(
        0,
        ge=0,
        le=MAX_WAIT,
        description="Seconds to wait for the job to end. The answer comes as soon as it does.",
        examples=[30],
    )
