"""From a specification to SVG, in a process of its own.

The renderer holds the interpreter's lock for up to a second, which would stall predictions.
"""

from typing import Any

from anyio import CapacityLimiter, to_process
from anyio.lowlevel import RunVar

Spec = dict[str, Any]

MAX_TEXT = 200

_turn: RunVar[CapacityLimiter] = RunVar("turn to draw")


async def draw(spec: Spec) -> str:
    limiter = _turn.get(CapacityLimiter(1))
    _turn.set(limiter)
    return await to_process.run_sync(to_svg, spec, limiter=limiter)


def to_svg(spec: Spec) -> str:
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
