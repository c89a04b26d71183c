"""The reports about rows: outliers, neighbors and the map."""

import asyncio

import numpy as np

from app.encoding import Label
from app.errors import Invalid
from app.schemas.models import Model
from app.schemas.reports import (
    ClassDoubt,
    MapPoint,
    MapReport,
    Neighbor,
    NeighborsQuery,
    NeighborsReport,
    Outlier,
    OutliersQuery,
    OutliersReport,
    PageQuery,
)
from app.services.context import Service
from app.services.datasets import dataset_rows
from app.services.reports.applicability import require
from app.services.reports.figures import figure, figures, labels_of
from app.services.reports.index import Indexed
from app.services.reports.similar import cached_index
from app.services.reports.store import obtain
from app.services.reports.work import Ranking, Request, RowMap
from app.storage.database import Database
from core.inspection.neighbors import neighbors_of
from core.runtime.context import Context

_MAX_CLASSES_NAMED = 30


async def outliers(service: Service, model: Model, query: OutliersQuery) -> OutliersReport:
    require(model, "outliers")
    if model.classes is None and (query.label is not None or query.sort == "label_doubt"):
        raise Invalid("This model predicts numbers: leave out 'label' and 'sort=label_doubt'.")
    only = None if query.label is None else _class_number(model.classes or [], query.label)
    request = Request(model_id=model.id, report="outliers")
    ranking = await obtain(service, model, request, Ranking, query.wait)
    return await asyncio.to_thread(_outliers, service.database, model, ranking, only, query)


async def neighbors(service: Service, model: Model, query: NeighborsQuery) -> NeighborsReport:
    require(model, "neighbors")
    indexed = await cached_index(service.models, (await service.models.get(model.id)).model)
    return await asyncio.to_thread(_neighbors, service.database, model, indexed, query)


async def row_map(service: Service, model: Model, query: PageQuery) -> MapReport:
    require(model, "map")
    request = Request(model_id=model.id, report="map")
    found = await obtain(service, model, request, RowMap, query.wait)
    return await asyncio.to_thread(_map, model, found, query)


def _class_number(classes: list[Label], text: str) -> int:
    for number, label in enumerate(classes):
        if text == str(label) or (isinstance(label, float) and f"{text}.0" == str(label)):
            return number
    named = ", ".join(repr(label) for label in classes[:_MAX_CLASSES_NAMED])
    more = ", …" if len(classes) > _MAX_CLASSES_NAMED else ""
    raise Invalid(f"'label' is {text[:100]!r}, which is not a class. Use one of {named}{more}.")


def _outliers(
    database: Database, model: Model, ranking: Ranking, only: int | None, query: OutliersQuery
) -> OutliersReport:
    found, classes = ranking.outliers, model.classes
    order = ranking.by_score if query.sort == "score" else ranking.by_doubt
    if only is not None:
        order = order[ranking.target[order] == only]
    page = order[query.window]
    rows = ranking.rows[page].tolist()
    items = [
        Outlier(
            row=row,
            score=figure(found.scores[at]),
            label_doubt=figure(found.doubts[at]) if classes else None,
            label=label,
            suggested=classes[found.suggested[at]]
            if classes and found.suggested[at] >= 0
            else None,
            values=values,
        )
        for at, row, label, values in zip(
            page.tolist(),
            rows,
            labels_of(ranking.target[page], classes),
            dataset_rows(database, model.dataset_id, rows),
            strict=True,
        )
    ]
    doubts = [
        ClassDoubt(label=label, n_rows=size, label_doubt=figure(median))
        for label, size, median in zip(
            classes or [], found.class_sizes.tolist(), found.median_doubts, strict=False
        )
    ]
    return OutliersReport(items=items, total=len(order), classes=doubts)


def _neighbors(
    database: Database, model: Model, indexed: Indexed, query: NeighborsQuery
) -> NeighborsReport:
    own = np.flatnonzero(indexed.rows == query.row)
    if not len(own):
        raise Invalid(
            f"Row {query.row:,} is not among the rows that this model knows: those with a target "
            f"and a weight above 0, from row {indexed.rows[0]:,} to row {indexed.rows[-1]:,}."
        )
    found, proximities, total = neighbors_of(
        indexed.proximities, own[0], query.window.stop, Context()
    )
    page = found[query.window]
    rows = indexed.rows[page].tolist()
    items = [
        Neighbor(row=row, proximity=proximity, label=label, values=values)
        for row, proximity, label, values in zip(
            rows,
            proximities[query.window].tolist(),
            labels_of(indexed.target[page], model.classes),
            dataset_rows(database, model.dataset_id, rows),
            strict=True,
        )
    ]
    [label] = labels_of(indexed.target[own], model.classes)
    return NeighborsReport(items=items, total=total, row=query.row, label=label)


def _map(model: Model, found: RowMap, query: PageQuery) -> MapReport:
    items = [
        MapPoint(row=row, x=x, y=y, label=label, score=score)
        for row, (x, y), label, score in zip(
            found.rows[query.window].tolist(),
            found.points[query.window].tolist(),
            labels_of(found.target[query.window], model.classes),
            figures(found.scores[query.window]),
            strict=True,
        )
    ]
    return MapReport(items=items, total=len(found.rows), n_rows=found.n_rows)
