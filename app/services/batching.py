"""Small requests that arrive in the same turn of the event loop share one call to the model.

A call costs several times as much as one more row in it. No request waits for others to come, and
since no row affects another's result, each gets what it would have got alone.
"""

import asyncio

from core.arrays import Floats
from core.data.table import Table
from core.model.learner import Model
from core.runtime.context import Context

ONE_THREAD = Context()


class MicroBatcher:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._waiting: list[tuple[Table, asyncio.Future[Floats]]] = []

    def predict(self, table: Table) -> asyncio.Future[Floats]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_all)
        outputs: asyncio.Future[Floats] = loop.create_future()
        self._waiting.append((table, outputs))
        return outputs

    def _answer_all(self) -> None:
        waiting = [(table, future) for table, future in self._waiting if not future.cancelled()]
        self._waiting = []
        if not waiting:
            return
        try:
            outputs = self._model.predict(Table.join([table for table, _ in waiting]), ONE_THREAD)
        except Exception as error:
            for _, future in waiting:
                future.set_exception(error)
            return
        stop = 0
        for table, future in waiting:
            start, stop = stop, stop + len(table.values)
            future.set_result(outputs[start:stop])
