"""Predictions and pages of rows as the bytes of a reply."""

from typing import Any

import numpy as np
import orjson
from fastapi import Response
from pydantic import BaseModel

from app.services.predictions import Answer
from app.writers.spreadsheet import ROWS_PER_SLICE, Column, to_csv


def as_json(answer: Answer) -> bytes:
    document: dict[str, Any] = {
        "model_id": answer.served.model.id,
        "predictions": answer.predictions,
        "classes": answer.served.model.schema.classes,
        "probabilities": answer.probabilities,
        "warnings": answer.warnings,
        **answer.extras,
    }
    return (_dumps_in_slices if len(answer.predictions) > ROWS_PER_SLICE else dumps)(document)


def as_csv(answer: Answer) -> bytes:
    columns: dict[str, Column] = {"prediction": answer.predictions}
    if answer.probabilities is not None:
        names = (f"probability_{label}" for label in answer.served.model.schema.classes or ())
        columns.update(zip(names, answer.probabilities.T, strict=True))
    extras = answer.extras
    if "intervals" in extras:
        columns["low"], columns["high"] = extras["intervals"].T
    if "sets" in extras:
        columns["set"] = [dumps(labels).decode() for labels in extras["sets"]]
    if "neighbors" in extras:
        columns["outlier_score"] = extras["outlier_scores"]
        rows = ([neighbor["row"] for neighbor in found] for found in extras["neighbors"])
        columns["neighbors"] = [dumps(numbers).decode() for numbers in rows]
    return to_csv(columns)


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, _simplified, orjson.OPT_SERIALIZE_NUMPY)


def page_reply(page: BaseModel) -> Response:
    """For pages of rows, which FastAPI would write in one go on the event loop."""
    return Response(_dumps_in_slices(dict(page)), media_type="application/json")


def _dumps_in_slices(document: dict[str, Any]) -> bytes:
    return dumps({name: _in_slices(value) for name, value in document.items()})


def _simplified(value: Any) -> Any:
    return dict(value) if isinstance(value, BaseModel) else np.ascontiguousarray(value)


def _in_slices(value: Any) -> Any:
    if not isinstance(value, list | np.ndarray):
        return value
    starts = range(0, len(value), ROWS_PER_SLICE)
    slices = [dumps(value[start : start + ROWS_PER_SLICE])[1:-1] for start in starts]
    return orjson.Fragment(b"".join([b"[", b",".join(slices), b"]"]))
