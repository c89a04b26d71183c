"""The contract between a job and the service function that does it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypedDict

from pydantic import BaseModel
from sqlalchemy import Connection

from app.settings import Settings
from app.storage.blobs import Blob
from app.storage.database import Database
from core.model.stored import Stored
from core.runtime.context import Context


@dataclass(frozen=True)
class Work:
    """What a handler is given, on a worker."""

    job_id: str
    request: dict[str, Any]
    settings: Settings
    database: Database
    context: Context
    post_curves: Callable[[BaseModel], None]
    """Show the error curves so far. Cheap: only the latest is stored, a few times a second."""
    store: Callable[[Stored], Blob]
    """The blob is freed again if the job does not publish it."""


class Made(TypedDict, total=False):
    """What a job has created, as its own columns. Empty if it made no model and no dataset."""

    model_id: str
    result_dataset_id: str


Publish: TypeAlias = Callable[[Connection], Made]
"""Inserts the result's rows, and says what they are.

It runs in the transaction that marks the job as succeeded, and only if this attempt still holds
the job. So a result appears once, or not at all. It may be called again after a rollback.
"""

Handler: TypeAlias = Callable[[Work], Publish]
"""A module's function. A `Refusal` or an `Unsuitable` from it becomes the job's error."""
