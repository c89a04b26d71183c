"""How figures and names are written on a page. Each function is a template filter."""

import re
from collections.abc import Callable
from typing import Any

from markupsafe import Markup, escape

from app.ingest.messages import counted

UNDEFINED = "–"

_METHOD_NAMES = {"adaboost": "AdaBoost", "svm": "SVM"}
_METRIC_NAMES = {
    "brier": "Brier score",
    "roc_auc": "ROC AUC",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "pinball": "Pinball loss",
}
_MOST_LISTED = 12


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


def seconds(duration: float) -> str:
    return f"{duration * 1000:.0f} ms" if duration < 1 else f"{duration:,.1f} s"


def cell(value: object) -> str:
    """A user's value, in full."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def rounded(value: float, is_whole: bool) -> float:
    """An estimate, as a person would write it among the column's values."""
    return (
        round(value) if is_whole else round(value, 2) if abs(value) >= 10 else float(f"{value:.4g}")
    )


def shortened(text: str, length: int = 200) -> str:
    """Long names often differ only at one end, so the middle goes."""
    half = length // 2
    return text if len(text) <= length else f"{text[:half]}…{text[-half:]}"


def wrapped(value: object) -> Markup:
    """A user's value in a table. A long one takes several lines."""
    return Markup('<span class="wrapped">{}</span>').format(shortened(cell(value)))


def words(value: object) -> str:
    """An option's value, without the punctuation of JSON."""
    if isinstance(value, dict):
        value = [f"{name} {words(part)}" for name, part in value.items()]
    if isinstance(value, list | tuple):
        rest = f" and {len(value) - _MOST_LISTED:,} more" if len(value) > _MOST_LISTED else ""
        return ", ".join(map(words, value[:_MOST_LISTED])) + rest or "none"
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value).lower() if isinstance(value, bool | None) else str(value)


def metric(name: str, task: str = "") -> str:
    name = "rmse" if (name, task) == ("error", "regression") else name
    return _METRIC_NAMES.get(name, name.replace("_", " ").capitalize())


def method(name: str) -> str:
    return _METHOD_NAMES.get(name, name.replace("_", " ").capitalize())


def with_code(text: str) -> Markup:
    """Marks up what stands between backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        figure,
        percent,
        seconds,
        counted,
        cell,
        rounded,
        shortened,
        wrapped,
        words,
        metric,
        method,
        with_code,
    )
}
