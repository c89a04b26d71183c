"""The map of the rows, by class or target value, with the outliers ringed."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, named, number, short, titled
from app.schemas.common import MAX_PAGE, Page
from app.schemas.models import Model
from app.schemas.reports import PageQuery, Row, RowLabel, Score
from app.services.reports.figures import figures, labels_of
from app.services.reports.index import index_memory, index_rows
from app.services.reports.memory import Sizes
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.arrays import Floats, Ints
from core.inspection import mds
from core.inspection.leaf_mates import count_mates
from core.inspection.outlier_scores import outlier_scores
from core.model.stored import Stored
from core.runtime.context import Context

# Seven colours and six shapes, each taken in turn, make 42 pairs before one comes again.
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_MAX_CLASSES = len(_SHAPES) * len(style.PALETTE)
_OTHERS = "All other classes"
_MAX_RINGS = 15
_RING_FROM_SCORE = 3
_LEGEND_ROWS = 26
_CAPTION_SHARE = 0.1, 0.04
"""Of the width and the height, that a caption needs."""


class MapChartQuery(PageQuery):
    limit: int = Field(
        MAX_PAGE, ge=0, le=MAX_PAGE, description="The most rows to draw.", examples=[1000]
    )


class MapPoint(BaseModel):
    row: Row
    x: float = Field(description="Along the direction of greatest spread.", examples=[0.31])
    y: float = Field(description="Along the next.", examples=[-0.08])
    label: RowLabel
    score: Score


class MapReport(Page[MapPoint]):
    """In row order."""

    n_rows: int = Field(
        description="The labelled rows. If `total` is smaller, the map is of a sample, which has "
        "every class and the highest outlier scores.",
        examples=[400],
    )


@dataclass(frozen=True, eq=False)
class RowMap(Stored, tag="row_map"):
    rows: Ints
    target: Floats
    scores: Floats
    points: Floats
    n_rows: int


class MapOfRows(ComputedReport[PageQuery, MapReport, RowMap]):
    """The rows in two dimensions, close together where they often share a leaf."""

    name, title = "map", "Map of the rows"
    query, reply, result = PageQuery, MapReport, RowMap
    chart_query = MapChartQuery
    needs = "proximities"

    def memory(self, model: Model, sizes: Sizes, query: PageQuery) -> int:
        return index_memory(model.learner.chosen, sizes.shape, model.n_members)

    def compute(self, source: ReportSource, query: PageQuery, context: Context) -> RowMap:
        indexed = index_rows(source.model, source.samples, context.part(0, 0.4))
        index = indexed.proximities
        scores = outlier_scores(index, count_mates(index, context), context.part(0.4, 0.9))
        chosen = mds.choose_rows(index.by_row(index.labels), scores, source.model.plan.seed)
        places = index.by_row(np.arange(len(scores)))[chosen]
        points = mds.coordinates(index.leaves[places], context)
        return RowMap(
            indexed.rows[chosen], indexed.target[chosen], scores[chosen], points, len(scores)
        )

    def present(
        self, database: Database, model: Model, found: RowMap, query: PageQuery
    ) -> MapReport:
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

    def chart(self, model: Model, report: MapReport, query: PageQuery) -> Spec:
        points = report.items
        rows = [{"x": point.x, "y": point.y, "label": point.label} for point in points]
        colours = _by_class(model, rows) if model.classes else _by_value(model, points)
        place = {"x": number("x", "First coordinate"), "y": number("y", "Second coordinate")}
        size = 60 if len(points) < 1000 else 28
        mark = {"type": "point", "filled": True, "size": size, "opacity": 0.7, "aria": False}
        layers = [data(rows) | {"mark": mark, "encoding": place | colours}]

        scored = sorted(points, key=lambda point: -(point.score or 0))[:_MAX_RINGS]
        ringed = [{"x": p.x, "y": p.y} for p in scored if (p.score or 0) > _RING_FROM_SCORE]
        sample = "" if len(points) == report.n_rows else f"A sample of {len(points):,} of "
        notes = [
            f"{sample}{report.n_rows:,} rows. Rows that often share a leaf lie close together."
        ]
        if ringed:
            ring = {
                "type": "point",
                "size": 220,
                "stroke": "black",
                "strokeWidth": 1.2,
                "opacity": 1,
            }
            layers.append(data(ringed) | {"mark": ring, "encoding": place})
            notes.append(f"Rings mark the {len(ringed)} highest outlier scores.")
        if model.classes and points:
            captions = _captions(points)
            for halo in ({"stroke": "white", "strokeWidth": 3}, {}):
                text = {
                    "type": "text",
                    "fontWeight": "bold",
                    "align": "left",
                    "dx": 9,
                    "dy": -9,
                    **halo,
                }
                encoding = place | {"text": {"field": "name"}}
                layers.append(data(captions) | {"mark": text, "encoding": encoding})
        chart = {"width": style.WIDTH, "height": 520, "layer": layers}
        return titled(model, "Map of the rows", notes, chart)


def _captions(points: list[MapPoint]) -> list[Spec]:
    """The name of each class that stands apart, and a count for each heap of the others."""
    places = np.array([(point.x, point.y) for point in points])
    members = defaultdict(list)
    for position, point in enumerate(points):
        members[point.label].append(position)
    left = {label: np.median(places[own], axis=0) for label, own in members.items()}
    room, captions = np.ptp(places, axis=0) * _CAPTION_SHARE, []
    while left:
        centre = next(iter(left.values()))
        heap = [label for label, other in left.items() if (abs(other - centre) <= room).all()]
        name = short(heap[0]) if len(heap) == 1 else f"{len(heap)} classes"
        captions.append({"x": float(centre[0]), "y": float(centre[1]), "name": name})
        left = {label: other for label, other in left.items() if label not in heap}
    return captions


def _by_class(model: Model, rows: list[Spec]) -> Spec:
    """Also turns each row's label into its name in the legend."""
    sizes = Counter(row["label"] for row in rows)
    largest = dict(sizes.most_common(_MAX_CLASSES))
    names = {label: str(label) for label in model.classes or () if label in largest}
    for row in rows:
        row["label"] = names.get(row["label"], _OTHERS)
    domain = list(names.values())
    colours, shapes = (list(islice(cycle(looks), len(names))) for looks in (style.PALETTE, _SHAPES))
    if len(sizes) > len(names):
        domain, colours, shapes = [*domain, _OTHERS], [*colours, style.GREY], [*shapes, "circle"]
    legend = {"columns": 1 + len(domain) // (_LEGEND_ROWS + 1), "symbolOpacity": 1}
    shared = {"title": short(model.target), "legend": legend}
    return {
        "color": named("label", domain, colours, **shared),
        "shape": named("label", domain, shapes, **shared),
    }


def _by_value(model: Model, points: list[MapPoint]) -> Spec:
    """The scale ends short of the extremes, or a few of them would take all its colours."""
    values = sorted(float(point.label) for point in points)
    scale: Spec = {"scheme": "viridis", "clamp": True}
    if values and (low := values[len(values) // 50]) < (high := values[-1 - len(values) // 50]):
        scale["domain"] = [low, high]
    return {"color": number("label", short(model.target), scale=scale)}
