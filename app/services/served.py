"""A model that is ready to answer."""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.encoding import Encoder, Schema
from app.errors import Invalid
from app.services.batching import MicroBatcher, predict_together
from app.services.loading import LoadedModel, load_model
from app.services.references import find_model
from app.settings import Settings
from app.storage.database import Database
from core.arrays import Floats
from core.data.columns import Texts
from core.data.table import Table
from core.runtime.context import Context

INLINE_SECONDS = 0.001
MOST_BATCHED = 64
BYTES_PER_LEVEL = 250


@dataclass(frozen=True, eq=False)
class Served:
    model: LoadedModel
    encoder: Encoder
    batcher: MicroBatcher[Table, Floats]
    labels: NDArray[np.object_] | None
    """The classes, to be indexed by their numbers."""
    longest_label: int
    inline_rows: int
    """So many rows are quicker to predict than to hand to a thread, and delay no other request."""
    nbytes: int


def serve(database: Database, settings: Settings, model_id: str) -> Served:
    with database.read() as connection:
        row = find_model(connection, model_id)
    if row.memory_bytes > settings.model_cache_bytes:
        raise Invalid(
            f"{row.name}@{row.version} takes {row.memory_bytes:,} bytes, and the model cache holds "
            f"{settings.model_cache_bytes:,}. Raise ENSEMBLED_MODEL_CACHE_BYTES, or train with "
            "fewer or smaller members."
        )
    model = load_model(database, model_id)
    classes, n_levels = model.schema.classes, model.schema.n_levels
    # The first call also builds whatever the model derives from its stored arrays.
    seconds = min(_seconds_to_predict(model, _any_row(model.schema)) for _ in range(5))
    return Served(
        model=model,
        encoder=Encoder(model.schema, settings.max_predict_rows),
        batcher=MicroBatcher(partial(predict_together, model.fitted.model), MOST_BATCHED),
        labels=None if classes is None else np.array(classes, object),
        longest_label=max((len(str(label)) for label in classes or ()), default=0),
        inline_rows=int(INLINE_SECONDS / seconds),
        nbytes=model.size_bytes + BYTES_PER_LEVEL * int(n_levels.sum() + len(n_levels)),
    )


def _any_row(schema: Schema) -> Table:
    columns = schema.columns
    values = np.array([[float(column.kind == "exposure") for column in columns]])
    texts = {i: Texts.new(["text"]) for i, column in enumerate(columns) if column.kind == "text"}
    return Table(values, schema.n_levels, columns, texts)


def _seconds_to_predict(model: LoadedModel, table: Table) -> float:
    start = time.perf_counter()
    model.fitted.model.predict(table, Context())
    return time.perf_counter() - start
