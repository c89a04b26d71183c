"""Predictions and pages of rows as replies."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain
from typing import Any

from fastapi import Response
from pydantic import BaseModel

from app.services.context import Service
from app.services.predictions import Answer
from app.web.spool import Spool, replying
from app.writers.json import Document, dumps, joined
from app.writers.parquet import as_table, write_parquet
from app.writers.spreadsheet import csv_header, csv_lines

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
MAX_WARNINGS_HEADER = 4000

Writer = Callable[[Service, Iterable[Answer]], Response]


def writer_for(accept: str) -> Writer:
    def preference(media_type: str) -> float:
        listed = re.search(rf"{media_type}(?:[^,]*;\s*q=([01](?:\.[0-9]*)?))?", accept.lower())
        return float(listed[1] or 1) if listed else 0

    return _WRITERS[max(_WRITERS, key=preference)]


def as_json(answer: Answer) -> bytes:
    return dumps(_document(answer))


def json_reply(service: Service, answers: Iterable[Answer]) -> Response:
    if isinstance(answers, list):  # A few rows, answered on the event loop.
        return Response(as_json(*answers), media_type=JSON)
    return document_reply(service, map(_document, answers))


def csv_reply(service: Service, answers: Iterable[Answer]) -> Response:
    headers, answers = _with_headers(answers)
    with replying(service) as spool:
        for columns in map(Answer.columns, answers):
            if not spool.size:
                spool.write(csv_header(columns))
            spool.writelines(csv_lines(columns))
        return spool.reply(CSV, headers=headers)


def parquet_reply(service: Service, answers: Iterable[Answer]) -> Response:
    headers, answers = _with_headers(answers)
    with replying(service) as spool, Spool(service) as spill:
        write_parquet((as_table(answer.columns()) for answer in answers), spool, spill)
        return spool.reply(PARQUET, headers=headers)


def document_reply(service: Service, parts: Iterable[Document]) -> Response:
    """A long document, whose lists come in parts. Call it within `Budget.run`."""
    with replying(service) as spool:
        return spool.reply(JSON, joined(parts, spool))


async def page_reply(service: Service, page: BaseModel) -> Response:
    """For pages of rows, which FastAPI would write in one go on the event loop."""
    return await service.budget.run(lambda: document_reply(service, [dict(page)]))


def _with_headers(answers: Iterable[Answer]) -> tuple[dict[str, str], Iterator[Answer]]:
    """What a table has no place for, and the answers still whole."""
    first = next(rest := iter(answers))
    headers = {"X-Model-ID": first.model.id}
    if first.warnings:
        headers["X-Warnings"] = _warnings_header(first.warnings)
    return headers, chain([first], rest)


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


_WRITERS: dict[str, Writer] = {JSON: json_reply, CSV: csv_reply, PARQUET: parquet_reply}
