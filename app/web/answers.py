"""Predictions and pages of rows as replies."""

import json
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from app.services.predictions import Answer
from app.writers.json import Document, dumps, joined
from app.writers.spreadsheet import csv_header, csv_lines

MAX_WARNINGS_HEADER = 4000


def json_reply(answers: Iterable[Answer]) -> Response:
    if isinstance(answers, list):  # A few rows, answered on the event loop.
        return Response(dumps(_document(*answers)), media_type="application/json")
    return Response(b"".join(joined(map(_document, answers))), media_type="application/json")


def csv_reply(answers: Iterable[Answer]) -> Response:
    pieces: list[bytes] = []
    for answer in answers:
        columns = answer.columns()
        if not pieces:
            pieces.append(csv_header(columns))
        pieces.extend(csv_lines(columns))
    headers = {"X-Model-ID": answer.model.id}
    if answer.warnings:
        headers["X-Warnings"] = _warnings_header(answer.warnings)
    return Response(b"".join(pieces), headers=headers, media_type="text/csv")


def page_reply(page: BaseModel) -> Response:
    """For pages of rows, which FastAPI would write in one go on the event loop."""
    return Response(b"".join(joined([dict(page)])), media_type="application/json")


def _document(answer: Answer) -> Document:
    classes: Any = answer.model.schema.classes
    return {
        "model_id": answer.model.id,
        "predictions": answer.predictions,
        "classes": classes and tuple(classes),
        "probabilities": answer.probabilities,
        "warnings": tuple(answer.warnings),
        **answer.extras,
    }


def _warnings_header(warnings: list[str]) -> str:
    """A JSON list in ASCII, cut short enough for any proxy."""
    sizes = accumulate(len(json.dumps(warning)) + 2 for warning in warnings)
    n_fitting = sum(size <= MAX_WARNINGS_HEADER for size in sizes)
    rest = [f"{len(warnings) - n_fitting} more: ask for JSON."] if n_fitting < len(warnings) else []
    return json.dumps(warnings[:n_fitting] + rest)
