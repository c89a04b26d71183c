"""Models in memory, and what their references meant a moment ago.

A reference in steady use is looked up again in the background, so its requests wait for no SQL.
No answer is used for as long as a second, which is how a change on one replica reaches the rest.
"""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Protocol, TypeVar, cast

from anyio import CapacityLimiter, to_thread

from app.budget import Budget
from app.services.references import resolve
from app.services.served import Served, serve
from app.settings import Settings
from app.storage.database import Database

REFRESH_SECONDS = 0.4
TRUST_SECONDS = 0.9
MAX_REFERENCES = 10_000
LOOKUPS_AT_ONCE = 4
LOADS_AT_ONCE = 2


class Weighed(Protocol):
    @property
    def nbytes(self) -> int: ...


Kept = TypeVar("Kept", bound=Weighed)
Result = TypeVar("Result")
Meaning = tuple[str, float]
"""The id that a reference meant, and when."""
Key = tuple[str, str]
"""A model's id, and which of the things made from that model."""

_NEVER_READ: Meaning = "", -math.inf


class ModelCache:
    """Lives on the event loop. Only `forget_references` and `drop` may be called from threads."""

    def __init__(self, database: Database, settings: Settings, budget: Budget) -> None:
        self.database = database
        self.settings = settings
        self._budget = budget
        self._loop = asyncio.get_running_loop()
        self._references: dict[str, Meaning] = {}
        self._kept: OrderedDict[Key, Weighed] = OrderedDict()
        self._pending: dict[Hashable, asyncio.Task[Any]] = {}
        self._lookers = CapacityLimiter(LOOKUPS_AT_ONCE)
        self._loaders = CapacityLimiter(LOADS_AT_ONCE)

    async def get(self, ref: str) -> Served:
        now = monotonic()
        model_id, read_at = self._references.get(ref, _NEVER_READ)
        if now - read_at >= REFRESH_SECONDS:
            self._share_lookup(ref)
            # One that was already under way may have stalled for so long that it is out of date.
            while now - read_at >= TRUST_SECONDS:
                model_id, read_at = await asyncio.shield(self._share_lookup(ref))
        # Loading takes little beyond the model itself, and must not queue behind other work.
        load = partial(serve, self.database, self.settings, model_id)
        return await self._keep(
            (model_id, "model"), lambda: to_thread.run_sync(load, limiter=self._loaders)
        )

    async def keep(self, key: Key, make: Callable[[], Kept]) -> Kept:
        """What `make` gives: made once, within the requests' budget, and kept while it fits."""
        return await self._keep(key, partial(self._budget.run, make))

    async def _keep(self, key: Key, make: Callable[[], Awaitable[Kept]]) -> Kept:
        if (kept := self._kept.get(key)) is not None:
            self._kept.move_to_end(key)
            return cast(Kept, kept)
        return await asyncio.shield(self._start_once(key, partial(self._make, key, make)))

    def forget_references(self) -> None:
        """Make a change that this process knows of take effect at once."""
        self._references = {}

    def drop(self, model_id: str) -> None:
        """Free a deleted model's memory."""

        def free() -> None:
            for key in [key for key in self._kept if key[0] == model_id]:
                del self._kept[key]

        self._loop.call_soon_threadsafe(free)

    def _share_lookup(self, ref: str) -> asyncio.Task[Meaning]:
        """If references are forgotten meanwhile, no later request shares it or sees its answer."""
        if len(self._references) > MAX_REFERENCES:
            self.forget_references()
        references = self._references
        return self._start_once((ref, id(references)), partial(self._look_up, ref, references))

    async def _look_up(self, ref: str, references: dict[str, Meaning]) -> Meaning:
        began = monotonic()
        try:
            model_id = await to_thread.run_sync(self._resolve, ref, limiter=self._lookers)
        except Exception:
            references.pop(ref, None)
            raise
        references[ref] = model_id, began
        return model_id, began

    def _resolve(self, ref: str) -> str:
        with self.database.read() as connection:
            return resolve(connection, ref)

    async def _make(self, key: Key, make: Callable[[], Awaitable[Kept]]) -> Kept:
        self._kept[key] = made = await make()
        excess = sum(kept.nbytes for kept in self._kept.values()) - self.settings.model_cache_bytes
        while excess > 0 and len(self._kept) > 1:
            excess -= self._kept.popitem(last=False)[1].nbytes
        return made

    def _start_once(
        self, key: Hashable, start: Callable[[], Coroutine[Any, Any, Result]]
    ) -> asyncio.Task[Result]:
        def finish(task: asyncio.Task[Result]) -> None:
            if self._pending.get(key) is task:
                del self._pending[key]
            with suppress(asyncio.CancelledError):
                task.exception()  # Those who wait for it get the error; it is no one else's.

        # A task is done a turn of the loop before `finish` hears of it.
        if key not in self._pending or self._pending[key].done():
            self._pending[key] = asyncio.create_task(start())
            self._pending[key].add_done_callback(finish)
        return self._pending[key]
