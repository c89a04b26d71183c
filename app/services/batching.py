"""Small requests that arrive in the same turn of the event loop share one piece of work.

A call costs several times as much as one more row in it. No request waits for others to come, and
since no row affects another's result, each gets what it would have got alone.
"""

import asyncio
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Generic, TypeVar

from core.arrays import Floats
from core.data.table import Table
from core.model.learner import Model
from core.runtime.context import Context

Item = TypeVar("Item")
Result = TypeVar("Result")

ONE_THREAD = Context()


class MicroBatcher(Generic[Item, Result]):
    def __init__(self, work: Callable[[list[Item]], Sequence[Result]], most: int) -> None:
        """`work` gives a result for each of up to `most` items."""
        self._work, self._most = work, most
        self._waiting: list[tuple[Item, asyncio.Future[Result]]] = []

    def submit(self, item: Item) -> asyncio.Future[Result]:
        loop = asyncio.get_running_loop()
        if len(self._waiting) in (0, self._most):
            self._waiting = []
            loop.call_soon(self._answer_all, self._waiting)
        result: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((item, result))
        return result

    def _answer_all(self, batch: list[tuple[Item, asyncio.Future[Result]]]) -> None:
        waiting = [(item, future) for item, future in batch if not future.cancelled()]
        batch.clear()
        if not waiting:
            return
        try:
            results = self._work([item for item, _ in waiting])
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        for (_, future), result in zip(waiting, results, strict=True):
            future.set_result(result)


def predict_together(model: Model, tables: list[Table]) -> list[Floats]:
    outputs = model.predict(Table.join(tables), ONE_THREAD)
    return [outputs[start:stop] for start, stop in pairwise([0, *accumulate(map(len, tables))])]
