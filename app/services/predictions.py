"""Predicting: on the event loop when that is quicker than a thread hop, and off it otherwise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from anyio import to_thread

from app import metrics
from app.encoding import Inputs
from app.errors import TooLarge
from app.services.context import Service
from app.services.reports import similar_rows
from app.services.served import Served
from core.arrays import Floats
from core.evaluation.conformal import intervals, label_sets
from core.runtime.context import Context

Reply = TypeVar("Reply")

INLINE_BYTES = 16 << 10
BYTES_PER_FIGURE = 8
BYTES_PER_NEIGHBOR = 64


@dataclass(slots=True)
class Question:
    read: Callable[[Served], Inputs]
    n_bytes: int
    is_file: bool = False
    """Even a small file takes too long to read on the event loop."""
    coverage: float | None = None
    neighbors: int | None = None


@dataclass(slots=True)
class Answer:
    served: Served
    predictions: list[Any] | Floats
    probabilities: Floats | None
    warnings: list[str]
    extras: dict[str, Any]
    """What the options add, under the names of the reply's fields."""


async def predict(
    service: Service, ref: str, question: Question, write: Callable[[Answer], Reply]
) -> Reply:
    """Read, predict and `write`. The last is here so that it can share the thread."""
    served = await service.models.get(ref)
    similar = await similar_rows(service, served.model) if question.neighbors else None
    is_small, inputs = question.n_bytes <= INLINE_BYTES, None
    if is_small and not question.is_file and similar is None:
        inputs = _read(service, served, question)
        if len(inputs.table) <= served.inline_rows:
            return write(_answer(served, question, inputs, await served.pool.predict(inputs.table)))

    def work() -> Reply:
        context = Context(service.settings.threads)
        rows = inputs or _read(service, served, question)
        outputs = served.model.fitted.model.predict(rows.table, context)
        answer = _answer(served, question, rows, outputs)
        if similar and question.neighbors:
            found, scores = similar.query(rows.table, outputs, question.neighbors, context)
            answer.extras |= {"neighbors": found, "outlier_scores": scores}
        return write(answer)

    return await to_thread.run_sync(work, limiter=None if is_small else service.batches)


def _read(service: Service, served: Served, question: Question) -> Inputs:
    inputs = question.read(served)
    n_rows, limit = len(inputs.table), service.settings.max_predict_bytes
    n_figures = 1 if served.labels is None else len(served.labels)
    row_bytes = BYTES_PER_FIGURE * n_figures + BYTES_PER_NEIGHBOR * (question.neighbors or 0)
    if n_rows * row_bytes > limit:
        raise TooLarge(
            f"The reply for {n_rows:,} rows would be over the limit of {limit:,} bytes. Send at "
            f"most {limit // row_bytes:,} rows at a time, or raise ENSEMBLED_MAX_PREDICT_BYTES."
        )
    return inputs


def _answer(served: Served, question: Question, inputs: Inputs, outputs: Floats) -> Answer:
    fitted, labels = served.model.fitted, served.labels
    if labels is None:
        values = outputs.ravel()
        answer = Answer(served, values, None, inputs.warnings, {})
        if question.coverage:
            answer.extras["intervals"] = intervals(fitted.conformity, values, question.coverage)
    else:
        predictions = labels[fitted.model.decide(outputs)].tolist()
        answer = Answer(served, predictions, outputs, inputs.warnings, {})
        if question.coverage:
            chosen = label_sets(fitted.conformity, outputs, question.coverage)
            answer.extras["sets"] = [labels[row].tolist() for row in chosen]
    metrics.count_predictions(served.model.name, len(outputs))
    return answer
