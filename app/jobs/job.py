"""A job as it is ordered, and as its row records it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

from app.jobs.division import Division
from app.storage.tables import jobs

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]

UNFINISHED: tuple[State, ...] = ("queued", "running")


@dataclass(frozen=True)
class Order:
    """What to do. `kind` picks the handler, which is given `request`."""

    kind: str
    request: Mapping[str, Any]
    dataset_ids: Sequence[str] = ()
    """These cannot be deleted until the job ends. The first is the job's `dataset_id`."""
    model_id: str | None = None
    """The model that the job is about, if it exists already."""
    name: str | None = None
    """The name of the model that it trains, by which the job can be found too."""
    memory: int = 0
    """The bytes that it should need. This decides what may run beside it."""
    division: Division | None = None
    """What it would take on several workers, if its rows can be sharded."""
    idempotency_key: str | None = None
    """An order with a key seen before gets that first job, however it ended."""
    work_key: str | None = None
    """Orders with the same key share one job, unless that job has failed or been cancelled."""


@dataclass(frozen=True)
class JobRecord:
    id: str
    kind: str
    state: State
    progress: float
    attempts: int
    shards: int | None
    request: dict[str, Any]
    dataset_id: str | None
    model_id: str | None
    result_dataset_id: str | None
    error: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def has_ended(self) -> bool:
        return self.state not in UNFINISHED


JOB_COLUMNS = [jobs.c[field.name] for field in fields(JobRecord)]
