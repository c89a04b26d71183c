"""How figures and names are written on a page. Each function is a template filter."""

import re
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from app.ingest.messages import counted

UNDEFINED = "–"

_METHOD_NAMES = {"adaboost": "AdaBoost", "svm": "SVM"}


def figure(value: float | None) -> str:
    """A count, or a measurement to as many digits as a reader compares."""
    if value is None:
        return UNDEFINED
    if isinstance(value, int) or value == 0 or 999.95 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:#.4g}"


def percent(share: float | None) -> str:
    if share is None:
        return UNDEFINED
    return f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def error(value: float | None, task: str) -> str:
    return percent(value) if task == "classification" else figure(value)


def seconds(duration: float) -> str:
    return f"{duration * 1000:.0f} ms" if duration < 1 else f"{duration:,.1f} s"


def cell(value: object) -> str:
    """A user's value, in full."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def method(name: str) -> str:
    return _METHOD_NAMES.get(name, name.replace("_", " ").capitalize())


def with_code(text: str) -> Markup:
    """Marks up what stands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (figure, percent, error, seconds, cell, method, with_code, counted)
}
