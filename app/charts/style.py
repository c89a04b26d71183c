"""What the charts share. Users' text goes only into data and titles, never a field or formula."""

from typing import Any

from app.charts.drawing import Spec
from app.encoding import Label
from app.schemas.models import Model

# Okabe and Ito's palette, which colour-blind readers can tell apart, less its faint yellow.
PALETTE = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#3B3B3B"]
BLUE, ORANGE, _, RED, SKY, PINK, INK = PALETTE
GREY = "#9A9A9A"
DASHES = [[1, 0], [7, 3], [2, 3]]
WIDTH = 600
SHARES = {"domain": [0, 1]}
MAX_BARS = 25
BY_NAME: Spec = {"field": "name", "type": "nominal", "sort": None, "title": None}
"""An axis with a place for each `name` in the data, in the data's order."""
ROWS_NAMED = {"oob": "out-of-bag", "test": "test", "train": "training", "dataset": "given"}

_MAX_LABEL = 36
_CONFIG = {
    "font": "sans-serif",
    "background": "white",
    "padding": 16,
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "fontSize": 16,
        "subtitleFontSize": 12,
        "subtitleColor": "#555555",
        "subtitlePadding": 6,
        "offset": 16,
        "limit": 820,
    },
    "axis": {
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "titlePadding": 8,
        "gridColor": "#ECECEC",
        "domainColor": GREY,
        "tickColor": GREY,
        "labelLimit": 320,
    },
    "axisQuantitative": {"tickCount": 6},
    "axisBand": {"ticks": False, "domain": False, "labelPadding": 6},
    "legend": {"labelFontSize": 12, "titleFontSize": 12, "symbolLimit": 0, "titleLimit": 160},
}


def titled(model: Model, title: str, notes: list[str], spec: Spec) -> Spec:
    source = f"{model.name}@{model.version}, {model.learner.method.replace('_', ' ')}"
    purpose = "scoring anomalies" if model.target is None else f"predicting {short(model.target)}"
    subtitle = [f"{source}, {purpose}", *notes]
    return {**spec, "title": {"text": title, "subtitle": subtitle}, "config": _CONFIG}


def data(rows: list[dict[str, Any]]) -> Spec:
    return {"data": {"values": rows}}


def number(field: str, title: str | None, **more: Any) -> Spec:
    return {"field": field, "type": "quantitative", "title": title, **more}


def named(field: str, names: list[str], looks: list[Any], **more: Any) -> Spec:
    """A colour, shape or dash for each name, with a legend."""
    scale = {"domain": names, "range": looks}
    return {"field": field, "type": "nominal", "scale": scale, "title": None, **more}


def bars(x: Spec, colour: str, width: int, *, labelled: bool = True, **encoding: Spec) -> Spec:
    """A bar for each `name` in the data, in the data's order."""
    return {
        "width": width,
        "height": {"step": 20},
        "mark": {"type": "bar", "color": colour, "invalid": "show"},
        "encoding": {"x": x, "y": BY_NAME if labelled else BY_NAME | {"axis": None}, **encoding},
    }


def error_title(model: Model) -> str:
    return "Share misclassified" if model.classes else "Root mean squared error"


def short(label: Label | None) -> str:
    """Cut in the middle, since long names often differ only at their ends."""
    half = _MAX_LABEL // 2 - 1
    text = f"{label:.6g}" if isinstance(label, float) else str(label)
    return text if len(text) <= _MAX_LABEL else f"{text[:half]}…{text[-half:]}"


def printed(value: float | None) -> str:
    if value is None:
        return "undefined"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
