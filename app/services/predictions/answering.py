"""Predicting: on the event loop when that is quicker than a thread hop, and off it otherwise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from app import metrics
from app.budget import if_tiny
from app.encoding import Inputs
from app.errors import TooLarge
from app.services.batching import ONE_THREAD
from app.services.context import Service
from app.services.predictions.option import Answer
from app.services.predictions.options import PredictOptions
from app.services.predictions.predictor import Predictor
from app.services.served import Served
from core.runtime.context import Context

Reply = TypeVar("Reply")

USUAL_MEMORY_PER_BYTE = 3
SHORT_CELL_BYTES = 4


@dataclass(slots=True)
class Question:
    read: Callable[[Served], Inputs]
    n_bytes: int
    options: PredictOptions
    is_quick: bool
    """Whether it can be read on the event loop. Even a small file takes too long."""


async def predict(
    service: Service, ref: str, question: Question, write: Callable[[Iterable[Answer]], Reply]
) -> Reply:
    """Read, predict and `write`. The last is here so that it can share the thread."""
    served = await service.models.get(ref)
    predictor = await Predictor.prepare(served, question.options, service.models)

    def read() -> Inputs:
        inputs = question.read(served)
        _check_reply(len(inputs.table), predictor.row_bytes, service.settings.max_predict_bytes)
        for option in predictor.options:
            option.check_request(len(inputs.table))
        predictor.add_warnings(inputs)
        return inputs

    def counted(inputs: Inputs, reply: Reply) -> Reply:
        metrics.count_predictions(served.model.name, len(inputs.table))
        return reply

    inputs = None
    if question.is_quick and predictor.is_quick:
        inputs = if_tiny(read)
        if inputs and len(inputs.table) <= served.inline_rows:
            outputs = await served.batcher.submit(inputs.table)
            return counted(inputs, write([predictor.answer(inputs, outputs, ONE_THREAD)]))

    def work() -> Reply:
        rows = inputs or read()
        return counted(rows, write(predictor.answers(rows, Context(service.settings.threads))))

    # Too low an estimate would have the request read once as light work, and again as heavy.
    likely_rows = question.n_bytes // (SHORT_CELL_BYTES * len(served.model.schema.features))
    estimate = USUAL_MEMORY_PER_BYTE * question.n_bytes + predictor.memory(likely_rows)
    return await service.budget.run(work, estimate)


def _check_reply(n_rows: int, row_bytes: int, limit: int) -> None:
    if n_rows * row_bytes > limit:
        raise TooLarge(
            f"The reply for {n_rows:,} rows would be over the limit of {limit:,} bytes. Send at "
            f"most {limit // row_bytes:,} rows at a time, or raise ENSEMBLED_MAX_PREDICT_BYTES."
        )
