"""Searching a model's index, which each API process builds at first use and keeps in its cache."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.budget import claim
from app.errors import Invalid
from app.services.cache import ModelCache
from app.services.loading import LoadedModel, load_for_request
from app.services.models import get_model
from app.services.reports.figures import figures, labels_of
from app.services.reports.index import Indexed, index_memory, index_rows
from app.services.reports.report import lacks
from app.services.reports.store import count_rows
from core.arrays import Floats, Ints
from core.data.table import Table
from core.inspection import proximity
from core.inspection.neighbors import nearest
from core.inspection.new_row_scores import NewRowScorer
from core.runtime.context import Context


@dataclass(frozen=True, eq=False)
class Similar:
    """What a prediction with `neighbors` reads."""

    model: LoadedModel
    indexed: Indexed
    scorer: NewRowScorer

    def query(
        self, table: Table, decided: Ints | None, k: int, context: Context
    ) -> tuple[list[list[dict[str, Any]]], list[float | None]]:
        """For each new row: up to k rows that share its leaves, and its outlier score."""
        _, features = self.model.fitted.model.unwrap(table, context)
        leaves = proximity.leaves_of(self.indexed.forest, features, context)
        found, proximities = nearest(self.indexed.proximities, leaves, k, context)
        neighbors = [self._described(*one) for one in zip(found, proximities, strict=True)]
        classes = np.zeros(len(table), np.int64) if decided is None else decided
        return neighbors, figures(self.scorer.scores(leaves, classes, context))

    def _described(self, found: Ints, proximities: Floats) -> list[dict[str, Any]]:
        found = found[proximities > 0]
        labels = labels_of(self.indexed.target[found], self.model.schema.classes)
        columns = self.indexed.rows[found].tolist(), proximities.tolist(), labels
        return [
            {"row": row, "proximity": share, "label": label}
            for row, share, label in zip(*columns, strict=False)
        ]


async def similar_rows(models: ModelCache, model: LoadedModel) -> Similar:
    indexed, context = await cached_index(models, model), Context(models.settings.threads)

    def build() -> NewRowScorer:
        claim(NewRowScorer.memory(indexed.proximities))
        return NewRowScorer.of(indexed.proximities, context)

    return Similar(model, indexed, await models.keep((model.id, "outlier scores"), build))


async def cached_index(models: ModelCache, model: LoadedModel) -> Indexed:
    def build() -> Indexed:
        if reason := lacks(model.learner.chosen, "proximities", "neighbors"):
            raise Invalid(reason)
        described = get_model(models.database, model.id)
        needed = model.size_bytes + proximity.memory(count_rows(described), described.n_members)
        if needed > (limit := models.settings.model_cache_bytes):
            raise Invalid(
                f"'neighbors' needs about {needed:,} bytes for this model and its index, and the "
                f"model cache holds {limit:,}. Raise ENSEMBLED_MODEL_CACHE_BYTES, or train with "
                "fewer trees."
            )
        shape = replace(model.plan.expected_shape(), n_rows=count_rows(described))
        claim(index_memory(model.learner, shape, described.n_members))
        encoded = load_for_request(models.database, model, models.settings)
        return index_rows(model, encoded, Context(models.settings.threads))

    return await models.keep((model.id, "index"), build)
