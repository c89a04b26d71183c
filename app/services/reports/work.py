"""The report job, as a worker runs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel

from app.jobs.handler import Made, Publish, Work
from app.services.loading import LoadedModel, load_model, load_samples
from app.services.reports.index import index_rows
from app.storage.tables import reports
from core.arrays import Floats, Indices, Ints
from core.inspection import mds
from core.inspection.bias_variance import Decomposition, decompose
from core.inspection.diversity import Diversity, measure_diversity
from core.inspection.importance import Importance, measure_importance
from core.inspection.outliers import Outliers, find_outliers
from core.model.stored import Stored, to_bytes
from core.runtime.context import Context

Name = Literal["outliers", "map", "importance", "diversity", "bias-variance"]


class Request(BaseModel):
    """What to compute, as the jobs table keeps it."""

    model_id: str
    report: Name
    rounds: int = 0

    @property
    def key(self) -> str:
        """Tells a model's stored reports apart."""
        return f"{self.report}?rounds={self.rounds}" if self.rounds else self.report


@dataclass(frozen=True, eq=False)
class Ranking(Stored, tag="ranking"):
    """The outliers, sorted once in both ways so that a page is a slice."""

    rows: Ints
    target: Floats
    outliers: Outliers
    by_score: Indices
    by_doubt: Indices


@dataclass(frozen=True, eq=False)
class RowMap(Stored, tag="row_map"):
    rows: Ints
    target: Floats
    scores: Floats
    points: Floats
    n_rows: int


def run_report(work: Work) -> Publish:
    request = Request.model_validate(work.request)
    model = load_model(work.database, request.model_id)
    context = work.context.part(0.02, 0.98)
    context.advance(0)
    report = _COMPUTE[request.report](work, model, request, context)
    return partial(_insert, request, work.store(to_bytes(report)))


def _insert(request: Request, blob_id: str, connection: sa.Connection) -> Made:
    row = {"model_id": request.model_id, "key": request.key, "blob_id": blob_id}
    connection.execute(sa.insert(reports), row)
    return Made()


def _outliers(work: Work, model: LoadedModel, request: Request, context: Context) -> Ranking:
    indexed = index_rows(work.database, model, context.part(0, 0.4))
    found = find_outliers(indexed.proximities, context.part(0.4, 1))
    by_score = np.argsort(-found.scores, kind="stable").astype(np.uint32)
    by_doubt = np.argsort(-found.doubts, kind="stable").astype(np.uint32)
    return Ranking(indexed.rows, indexed.target, found, by_score, by_doubt)


def _map(work: Work, model: LoadedModel, request: Request, context: Context) -> RowMap:
    indexed = index_rows(work.database, model, context.part(0, 0.4))
    index = indexed.proximities
    scores = find_outliers(index, context.part(0.4, 0.9)).scores
    chosen = mds.choose_rows(index.by_row(index.labels), scores, model.plan.seed)
    places = index.by_row(np.arange(len(scores)))[chosen]
    points = mds.coordinates(index.leaves[places], context)
    return RowMap(indexed.rows[chosen], indexed.target[chosen], scores[chosen], points, len(scores))


def _importance(work: Work, model: LoadedModel, request: Request, context: Context) -> Importance:
    rows = load_samples(work.database, model, context)
    return measure_importance(
        model.fitted.model, rows.training, rows.test, model.plan.seed, context
    )


def _diversity(work: Work, model: LoadedModel, request: Request, context: Context) -> Diversity:
    rows = load_samples(work.database, model, context)
    return measure_diversity(model.fitted.model, rows.training, rows.test, context)


def _bias_variance(
    work: Work, model: LoadedModel, request: Request, context: Context
) -> Decomposition:
    rows = load_samples(work.database, model, context)
    return decompose(
        model.learner, rows.training, rows.test, request.rounds, model.plan.seed, context
    )


_COMPUTE: dict[Name, Callable[[Work, LoadedModel, Request, Context], Stored]] = {
    "outliers": _outliers,
    "map": _map,
    "importance": _importance,
    "diversity": _diversity,
    "bias-variance": _bias_variance,
}
