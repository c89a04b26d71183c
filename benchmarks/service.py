"""A real service to measure, and its memory."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchmarks.contenders import THREADS
from benchmarks.race import timed
from tests.harness import Server

T = TypeVar("T")


@contextmanager
def running_service() -> Iterator[Server]:
    with TemporaryDirectory() as folder:
        # The tests' servers have no niceness unless it is left to its default.
        server = Server(Path(folder), threads=THREADS, worker_niceness=None)
        with closing(server):
            yield server.start()


def timed_in(server: Server, work: Callable[[], T]) -> tuple[T, float, float]:
    """Like `timed`, but the memory is that of all the service's processes."""
    return timed(work, [process.pid for process in [server.process, *server.process.descendants()]])
