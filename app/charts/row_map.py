"""The map of the rows, by class or target value, with the outliers ringed."""

from collections import Counter, defaultdict
from itertools import cycle, islice

import numpy as np

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, named, number, short, titled
from app.schemas.models import Model
from app.schemas.reports import MapPoint, MapReport

# Seven colours and six shapes, each taken in turn, make 42 pairs before one comes again.
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down"]
_MAX_CLASSES = len(_SHAPES) * len(style.PALETTE)
_OTHERS = "All other classes"
_MAX_RINGS = 15
_RING_FROM_SCORE = 3
_LEGEND_ROWS = 26
_CAPTION_SHARE = 0.1, 0.04
"""Of the width and the height, that a caption needs."""


def row_map(model: Model, report: MapReport) -> Spec:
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
    notes = [f"{sample}{report.n_rows:,} rows. Rows that often share a leaf lie close together."]
    if ringed:
        ring = {"type": "point", "size": 220, "stroke": "black", "strokeWidth": 1.2, "opacity": 1}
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
