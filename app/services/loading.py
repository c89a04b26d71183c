"""A stored model, and the rows that it was trained and tested on, back in memory."""

from dataclasses import dataclass, replace

import sqlalchemy as sa
from pydantic import BaseModel

from app.budget import claim
from app.encoding import Encoded, Plan, Schema, encode
from app.encoding.source import HELD_CELLS
from app.encoding.splitting import Partition
from app.schemas.models import ModelDetails
from app.services.datasets import open_table
from app.services.memory import held_cells, samples_memory
from app.services.references import find_model
from app.settings import Settings
from app.storage import blobs
from app.storage.database import Database
from app.storage.tables import reports
from core.evaluation.fitted import Fitted
from core.model.learner import Learner, Model
from core.model.stored import Thing, from_bytes
from core.runtime.context import Context

# The keys of what is stored beside a model, so that predicting need not load it.
PARTITION, MEASURED = "partition", "measured"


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
    """In memory."""
    learner: Learner
    fitted: Fitted
    plan: Plan
    schema: Schema


def load_model(database: Database, ref: str) -> LoadedModel:
    with database.read() as connection:
        row = find_model(connection, ref)
    encoding = Encoding.model_validate(row.encoding, strict=False)
    details = ModelDetails.model_validate(row.description, strict=False)
    fitted = from_bytes(blobs.read(database, row.blob_id), Fitted)
    if details.classes and details.positive is not None:
        # Format 1 has no positive class, and the migration wrote it in the description.
        fitted = replace(fitted, positive=details.classes.index(details.positive))
    return LoadedModel(
        id=row.id,
        name=row.name,
        version=row.version,
        dataset_id=row.dataset_id,
        test_dataset_id=row.test_dataset_id,
        size_bytes=row.memory_bytes,
        learner=details.learner.chosen,
        fitted=fitted,
        plan=encoding.plan,
        schema=encoding.training_schema,
    )


def load_samples(database: Database, model: LoadedModel, context: Context) -> Encoded:
    """The very samples of the model that is served. After a refit, none is a test sample."""
    encoded = _encode_again(database, model, context)
    return encoded.refit or encoded


def load_for_request(database: Database, model: LoadedModel, settings: Settings) -> Encoded:
    """Like `load_samples`, but they are held only if they are small beside the request budget."""
    held = held_cells(settings.request_memory_bytes)
    encoded = _encode_again(database, model, Context(settings.threads), held)
    return encoded.refit or encoded


def load_measured(
    database: Database, model: LoadedModel, context: Context
) -> tuple[Model, Encoded]:
    """The model as it was before any refit, with the samples that it was fitted and tested on."""
    measured = _part(database, model.id, MEASURED, Fitted) or model.fitted
    return measured.model, replace(_encode_again(database, model, context), refit=None)


def _encode_again(
    database: Database, model: LoadedModel, context: Context, held: int = HELD_CELLS
) -> Encoded:
    table = open_table(database, model.dataset_id)
    test_table = open_table(database, model.test_dataset_id) if model.test_dataset_id else None
    claim(samples_memory(model.plan, len(table) + len(test_table or ()), context.threads, held))
    return encode(
        table,
        model.plan,
        test_table,
        context,
        model.learner.loss_function(),
        _part(database, model.id, PARTITION, Partition),
        model.schema,
        held,
    )


def _part(database: Database, model_id: str, key: str, kind: type[Thing]) -> Thing | None:
    query = sa.select(reports.c.blob_id).filter_by(model_id=model_id, key=key)
    with database.read() as connection:
        blob_id = connection.scalar(query)
    return from_bytes(blobs.read(database, blob_id), kind) if blob_id else None
