"""Wakes the requests that wait for a job, the moment this process learns that it has changed."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Changes:
    def __init__(self) -> None:
        self._listeners: dict[asyncio.Event, tuple[str, asyncio.AbstractEventLoop]] = {}

    @contextmanager
    def listening(self, job_id: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._listeners[event] = job_id, asyncio.get_running_loop()
        try:
            yield event
        finally:
            del self._listeners[event]

    def announce(self, job_id: str) -> None:
        """From any thread."""
        for event, (wanted, loop) in self._listeners.copy().items():
            if wanted == job_id:
                loop.call_soon_threadsafe(event.set)
