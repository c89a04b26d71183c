"""Direct connections between workers, over Dask's own comms and so with its TLS.

The scheduler would add several milliseconds to each message, and shards send some for every split.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakValueDictionary

from distributed import Worker
from distributed.comm.core import Comm, connect
from distributed.protocol.serialize import to_serialize

from core.runtime.sharding import ShardLost

_OPERATION = "ensembled-link"
_CHECK_SECONDS = 0.1
_SHORT_BYTES = 1 << 20

_MEMBERS: WeakValueDictionary[tuple[str, int], "Links"] = WeakValueDictionary()


class Links:
    """One member's connections to others of its group. If one breaks, all close.

    So the loss of any member soon reaches all the rest. Any thread may use them.
    """

    def __init__(
        self, worker: Worker, group: str, number: int, on_close: Callable[[], None] = lambda: None
    ) -> None:
        self._worker, self._group, self.number, self._on_close = worker, group, number, on_close
        self.is_closed = False
        self._inboxes: dict[str, SimpleQueue[bytes]] = {}
        self._outboxes: dict[int, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)
        self._comms: list[Comm] = []
        _MEMBERS[group, number] = self

    def dial(self, other: int, address: str) -> None:
        """Of any two members, the later one dials."""
        self._worker.loop.add_callback(self._dial, other, address)

    def send(self, other: int, topic: str, data: bytes) -> None:
        """Returns at once. A topic's messages from one sender arrive in order."""
        # Dask copies plain bytes, which is quicker for a few and takes too much memory for many.
        message = topic, data if len(data) < _SHORT_BYTES else to_serialize(memoryview(data))
        self._worker.loop.add_callback(lambda: self._outboxes[other].put_nowait(message))

    def receive(self, topic: str, check: Callable[[], None]) -> bytes:
        """`check` is called during a long wait, and may raise."""
        inbox = self._inboxes.setdefault(topic, SimpleQueue())
        while not self.is_closed:
            with suppress(Empty):
                return inbox.get(timeout=_CHECK_SECONDS)
            check()
        raise ShardLost

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            self._on_close()
            self._worker.loop.add_callback(self._abort)

    def _abort(self) -> None:
        for comm in self._comms:
            comm.abort()
        self._outboxes.clear()

    async def _dial(self, other: int, address: str) -> None:
        greeting = {"group": self._group, "to": other, "sender": self.number}
        with suppress(OSError):
            comm = await connect(address, **self._worker.connection_args)
            await comm.write({"op": _OPERATION, "reply": False, **greeting})
            await self._carry(comm, other)
        self.close()

    async def _carry(self, comm: Comm, other: int) -> None:
        self._comms.append(comm)
        writing = asyncio.create_task(_write(comm, self._outboxes[other]))
        try:
            with suppress(OSError):
                while not self.is_closed:
                    self._deliver(*await comm.read())
        finally:
            writing.cancel()
            comm.abort()
            self.close()

    def _deliver(self, topic: str, data: bytes) -> None:
        self._inboxes.setdefault(topic, SimpleQueue()).put(data)


async def _write(comm: Comm, outbox: asyncio.Queue[Any]) -> None:
    try:
        with suppress(OSError):
            while True:
                await comm.write(await outbox.get())
    finally:
        comm.abort()


def accept_links(worker: Worker) -> None:
    async def accept(comm: Comm, group: str, to: int, sender: int) -> None:
        if links := _MEMBERS.get((group, to)):
            await links._carry(comm, sender)
        comm.abort()

    worker.handlers[_OPERATION] = accept
