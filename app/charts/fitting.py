"""Redrawing a chart for a given width, such as a phone's."""

import textwrap
from typing import Any

Spec = dict[str, Any]

_NARROW = 640
_PADDING = 8
_MIN_PLOT = 100
_CHARACTER_PIXELS = {"text": 9.5, "subtitle": 6.6}


def laid_out(spec: Spec, width: int) -> Spec:
    """With its titles wrapped. If narrow, also with legends below and panels one above another."""
    room, title, config = width - 4 * _PADDING, spec["title"], spec["config"]
    lines = {"text": [title["text"]], "subtitle": title["subtitle"]}
    wrapped = {
        part: [short for line in lines[part] for short in textwrap.wrap(line, int(room / pixels))]
        for part, pixels in _CHARACTER_PIXELS.items()
    }
    spec = spec | {"title": wrapped}
    if width >= _NARROW:
        return spec
    below = {"orient": "bottom", "symbolDirection": "vertical", "labelLimit": room // 2}
    changes = {
        "padding": _PADDING,
        "legend": config["legend"] | below,
        "axis": config["axis"] | {"labelLimit": room // 2},
        "axisQuantitative": {"tickCount": 3},
    }
    stacked: Spec = _stacked(spec | {"config": config | changes})
    return stacked


def widened(spec: Spec, pixels: int) -> Spec:
    """With so many more pixels across, which the plots share."""
    changed = dict(spec)
    if isinstance(spec.get("width"), int):
        changed["width"] = max(spec["width"] + pixels, _MIN_PLOT)
    for name, n_sharing in (
        ("vconcat", 1),
        ("hconcat", len(spec.get("hconcat", ()))),
        ("layer", 1),
    ):
        if name in spec:
            changed[name] = [widened(part, pixels // n_sharing) for part in spec[name]]
    return changed


def _stacked(part: Any) -> Any:
    """Panels that were side by side shared their labels, and now each needs its own."""
    if isinstance(part, list):
        return list(map(_stacked, part))
    if not isinstance(part, dict):
        return part
    if isinstance(part.get("width"), int):
        part = part | {"width": _MIN_PLOT}  # All alike, for `widened` to fill the room with.
    return {
        "vconcat" if name == "hconcat" else name: value if name == "data" else _stacked(value)
        for name, value in part.items()
        if (name, value) != ("axis", None)
    }
