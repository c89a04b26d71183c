"""The memory that an API process lends to its requests.

Work waits for its estimate before it starts, and calls `claim` before each large allocation. If a
claim finds no room, the work is unwound, gives back all that it holds, and queues again for the
larger amount. Nothing waits while it holds memory, so there can be no deadlock.

The budget has three shares. Light work has its own, so that it never queues behind heavy work.
Bytes on their way from or to a caller have another, which no one waits for (see `app.web.spool`),
so a slow caller delays no one.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from threading import Lock
from traceback import clear_frames
from typing import TypeVar

from anyio import CapacityLimiter, to_thread
from pydantic import ByteSize

from app.errors import TooLarge
from app.heap import GROWTH_BYTES, Trimmer, release_freed

Result = TypeVar("Result")

AT_ONCE = 8
"""Work takes at least one such part of its share, which also bounds the threads."""
TINY_BYTES = 1 << 20


def claim(n_bytes: int) -> None:
    """Say that the work on this thread will allocate so much more. Outside `Budget.run`, free."""
    if grant := _GRANT.get():
        grant.claim(n_bytes)


def if_tiny(work: Callable[[], Result]) -> Result | None:
    """What `work` gives on this very thread, or None if it claims more than is worth counting."""
    token = _GRANT.set(_Grant(None, TINY_BYTES))
    try:
        return work()
    except _Outgrown:
        return None
    finally:
        _GRANT.reset(token)


class Budget:
    def __init__(self, size: int) -> None:
        self.transit = Share(size // 5)
        self._light = Share(size // 20)
        self._heavy = Share(size - self.transit.size - self._light.size)
        self._threads = CapacityLimiter(2 * AT_ONCE)
        self._trimmer = Trimmer()

    async def run(self, work: Callable[[], Result], estimate: int = 0) -> Result:
        """Do `work` on a thread, with `estimate` bytes set aside for its claims.

        It may be started again, so it must leave nothing behind when it raises.
        """
        while True:
            is_light = estimate <= self._light.size // AT_ONCE
            share = self._light if is_light else self._heavy
            grant = _Grant(
                None if is_light else share, min(max(estimate, share.size // AT_ONCE), share.size)
            )
            await share.take(grant.held)
            try:
                with self._trimmer.watching():
                    return await to_thread.run_sync(grant.run, work, limiter=self._threads)
            except _Outgrown:
                self._check(grant.claimed)
                # With a margin, or work of many claims would start again for each.
                estimate = max(grant.claimed, 2 * grant.held)
            finally:
                share.give_back(grant.held)

    def _check(self, n_bytes: int) -> None:
        if n_bytes > self._heavy.size:
            needed, most = (ByteSize(n).human_readable() for n in (n_bytes, self._heavy.size))
            raise TooLarge(
                f"This request needs at least {needed} of memory, and one request may have {most}. "
                "Send or ask for less at a time, or raise ENSEMBLED_REQUEST_MEMORY_BYTES."
            )


class Share:
    """A number of bytes, lent in order of arrival. All but `take` may be called from threads."""

    def __init__(self, size: int) -> None:
        self.size = self._free = size
        self._lock = Lock()
        self._queue: deque[asyncio.Event] = deque()
        self._loop = asyncio.get_running_loop()

    def try_take(self, n_bytes: int) -> bool:
        with self._lock:
            if fits := n_bytes <= self._free:
                self._free -= n_bytes
            return fits

    async def take(self, n_bytes: int) -> None:
        self._queue.append(turn := asyncio.Event())
        try:
            while not (self._queue[0] is turn and self.try_take(n_bytes)):
                await turn.wait()
                turn.clear()
        finally:
            self._queue.remove(turn)
            self._wake_first()

    def give_back(self, n_bytes: int) -> None:
        with self._lock:
            self._free += n_bytes
        if self._queue:
            self._loop.call_soon_threadsafe(self._wake_first)

    def _wake_first(self) -> None:
        if self._queue:
            self._queue[0].set()


class _Outgrown(BaseException):
    """Not an `Exception`, which a reader might take for a fault in its file."""


class _Grant:
    def __init__(self, grows_from: Share | None, held: int) -> None:
        self._share = grows_from
        self.held, self.claimed = held, 0

    def run(self, work: Callable[[], Result]) -> Result:
        _GRANT.set(self)  # Each call on a thread has its own copy of the context.
        try:
            return work()
        except BaseException as error:
            _drop_locals(error)
            raise
        finally:
            if self.claimed > GROWTH_BYTES:  # Before its memory is lent again: the trimmer may lag.
                release_freed()

    def claim(self, n_bytes: int) -> None:
        self.claimed += n_bytes
        if self.claimed > self.held:
            if not (self._share and self._share.try_take(self.claimed - self.held)):
                raise _Outgrown
            self.held = self.claimed


def _drop_locals(error: BaseException | None) -> None:
    """A traceback would keep the work's arrays alive after their memory had been lent again."""
    while error:
        clear_frames(error.__traceback__)
        error = error.__context__


_GRANT: ContextVar[_Grant | None] = ContextVar("grant", default=None)
