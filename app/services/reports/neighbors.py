"""The rows that most often share a leaf with one row."""

import asyncio

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, number, short, titled
from app.errors import Invalid
from app.schemas.common import MAX_OFFSET, Page
from app.schemas.models import Model
from app.schemas.reports import (
    PageQuery,
    Row,
    RowLabel,
    Values,
)
from app.services.context import Service
from app.services.datasets import dataset_rows
from app.services.reports.figures import labels_of
from app.services.reports.index import Indexed
from app.services.reports.report import Report
from app.services.reports.similar import cached_index
from app.storage.database import Database
from core.inspection.neighbors import neighbors_of
from core.runtime.context import Context


class NeighborsQuery(PageQuery):
    row: int = Field(
        ge=0, le=MAX_OFFSET, description="A position in the dataset, from 0.", examples=[7]
    )


class Neighbor(BaseModel):
    row: Row
    proximity: float = Field(
        description="The share of trees in which both rows reach the same leaf.", examples=[0.82]
    )
    label: RowLabel
    values: Values


class NeighborsReport(Page[Neighbor]):
    """The other rows that share a leaf with one row, nearest first."""

    row: Row
    label: RowLabel


class NearestRows(Report[NeighborsQuery, NeighborsReport]):
    """The rows that most often share a leaf with one row of the dataset."""

    name, title = "neighbors", "Nearest rows"
    query, reply = NeighborsQuery, NeighborsReport
    needs = "proximities"

    async def answer(
        self, service: Service, model: Model, query: NeighborsQuery
    ) -> NeighborsReport:
        indexed = await cached_index(service.models, (await service.models.get(model.id)).model)
        return await asyncio.to_thread(_neighbors, service.database, model, indexed, query)

    def chart(self, model: Model, report: NeighborsReport, query: NeighborsQuery) -> Spec:
        shown = report.items[: style.MAX_BARS]
        kinds = ["Same label", "Another label"]
        rows = [
            {
                "name": f"row {item.row}: {short(item.label)}",
                "proximity": item.proximity,
                "kind": kinds[item.label != report.label],
            }
            for item in shown
        ]
        x = number("proximity", "Proximity: share of trees with the same leaf", scale=style.SHARES)
        chart = bars(x, style.BLUE, style.WIDTH)
        if model.classes:
            chart["encoding"]["color"] = style.named("kind", kinds, [style.BLUE, style.ORANGE])
        title = f"Nearest rows to row {report.row} ({short(report.label)})"
        note = f"{len(shown)} of the {report.total:,} rows that share a leaf with it"
        return titled(model, title, [note], data(rows) | chart)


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
