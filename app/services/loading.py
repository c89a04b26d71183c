"""A stored model, and the rows that it was trained and tested on, back in memory."""

from dataclasses import dataclass

from pydantic import BaseModel

from app.encoding import Encoded, Plan, Schema, encode
from app.schemas.models import ModelDetails
from app.services.datasets import read_table
from app.services.references import find_model
from app.storage import blobs
from app.storage.database import Database
from core.evaluation.training import Fitted
from core.model.learner import Learner
from core.model.stored import from_bytes
from core.runtime.context import Context


class Encoding(BaseModel):
    """How a model's dataset became its samples, and how new rows must be read."""

    plan: Plan
    training_schema: Schema


@dataclass(frozen=True, eq=False)
class LoadedModel:
    id: str
    name: str
    version: int
    dataset_id: str
    test_dataset_id: str | None
    size_bytes: int
    learner: Learner
    fitted: Fitted
    plan: Plan
    schema: Schema


def load_model(database: Database, ref: str) -> LoadedModel:
    with database.read() as connection:
        row = find_model(connection, ref)
    encoding = Encoding.model_validate(row.encoding, strict=False)
    return LoadedModel(
        id=row.id,
        name=row.name,
        version=row.version,
        dataset_id=row.dataset_id,
        test_dataset_id=row.test_dataset_id,
        size_bytes=row.size_bytes,
        learner=ModelDetails.model_validate(row.description, strict=False).learner,
        fitted=from_bytes(blobs.read(database, row.blob_id), Fitted),
        plan=encoding.plan,
        schema=encoding.training_schema,
    )


def load_samples(database: Database, model: LoadedModel, context: Context) -> Encoded:
    """The very samples that training had."""
    return encode_datasets(database, model.plan, model.dataset_id, model.test_dataset_id, context)


def encode_datasets(
    database: Database, plan: Plan, dataset_id: str, test_dataset_id: str | None, context: Context
) -> Encoded:
    test_table = read_table(database, test_dataset_id) if test_dataset_id else None
    return encode(read_table(database, dataset_id), plan, test_table, context.threads)
