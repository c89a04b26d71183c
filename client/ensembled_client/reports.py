"""A report's JSON as rows."""

from collections.abc import Iterator
from typing import Any

from .connection import Document

# These hold what a row is about, so their fields need no prefix.
_UNPREFIXED = ("values", "metrics")


def as_rows(report: Document) -> tuple[list[Document], Document]:
    """The report's table, and the fields that are not in it. A report with none is one row."""
    for name in ("items", "members"):
        if report.get(name) or (name in report and "metrics" not in report):
            rest = {field: value for field, value in report.items() if field != name}
            return list(map(flattened, report[name])), rest
    series = {name: value for name, value in report.items() if value and isinstance(value, list)}
    if series and "metrics" not in report:
        length = max(map(len, series.values()))
        series = {name: values for name, values in series.items() if len(values) == length}
        rows = [dict(zip(series, row, strict=True)) for row in zip(*series.values(), strict=True)]
        return rows, {name: value for name, value in report.items() if name not in series}
    whole = {name: value for name, value in report.items() if name not in ("items", "total")}
    return [flattened(whole)], report


def flattened(item: Document) -> Document:
    """Its `reasons` come last, in the columns that they have in a prediction."""
    row = dict(_fields({name: value for name, value in item.items() if name != "reasons"}))
    for rank, reason in enumerate(item.get("reasons", []), 1):
        value = reason["value"]
        row.setdefault(f"reason_{rank}", reason["feature"])
        row.setdefault(f"reason_{rank}_value", None if value is None else str(value))
        row.setdefault(f"reason_{rank}_contribution", reason["contribution"])
    return row


def _fields(item: Document) -> Iterator[tuple[str, Any]]:
    for name, value in item.items():
        if not isinstance(value, dict):
            yield name, value
            continue
        for inner, cell in _fields(value):
            yield inner if name in _UNPREFIXED and inner not in item else f"{name}.{inner}", cell
