"""From a specification to SVG, in a process of its own.

The renderer holds the interpreter's lock for up to a second, which would stall predictions.
"""

import re
from typing import Any

from anyio import CapacityLimiter, to_process
from anyio.lowlevel import RunVar

from app.charts.fitting import Spec, laid_out, widened

__all__ = ["Spec", "draw", "to_svg"]

MAX_TEXT = 200
_SIZE = re.compile(r'width="(\d+)" height="(\d+)"')

_turn: RunVar[CapacityLimiter] = RunVar("turn to draw")


async def draw(spec: Spec, width: int | None = None) -> str:
    limiter = _turn.get(CapacityLimiter(1))
    _turn.set(limiter)
    return await to_process.run_sync(to_svg, spec, width, limiter=limiter)


def to_svg(spec: Spec, width: int | None = None) -> str:
    if width is None:
        return _render(spec)
    # The room that labels and legends take is only known once they are drawn.
    spec = laid_out(spec, width)
    untitled = spec | {"title": None}
    svg = _render(widened(spec, width - _width_of(_render(untitled))))
    if (drawn := _width_of(svg)) <= width:
        return svg
    return _SIZE.sub(
        lambda size: f'width="{width}" height="{int(size[2]) * width // drawn}"', svg, 1
    )


def _width_of(svg: str) -> int:
    return int(next(_SIZE.finditer(svg))[1])


def _render(spec: Spec) -> str:
    import vl_convert  # Only the drawing process should pay for a JavaScript engine.

    return vl_convert.vegalite_to_svg(_printable(spec), allowed_base_urls=[])


def _printable(part: Any) -> Any:
    """XML cannot hold a control character, and the renderer aborts on one."""
    if isinstance(part, dict):
        return {name: _printable(value) for name, value in part.items()}
    if isinstance(part, list):
        return [_printable(item) for item in part]
    if not isinstance(part, str):
        return part
    return "".join(c if c.isprintable() else " " if c.isspace() else "�" for c in part[:MAX_TEXT])
