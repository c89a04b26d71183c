"""Starting and stopping everything that lies under the routes."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from types import FrameType

from app import kernels, logs
from app.cluster.embedded import embedded_cluster
from app.errors import Refusal
from app.jobs import leases
from app.jobs.handler import Handler
from app.jobs.service import Jobs
from app.jobs.worker import JobPlugin
from app.settings import Settings
from app.storage import blobs, folder
from app.storage.database import Database
from app.storage.migrate import make_shrinkable, upgrade

SWEEP_SECONDS = 60

_log = logging.getLogger(__name__)


@contextmanager
def shared_parts(settings: Settings, handlers: Mapping[str, Handler]) -> Iterator[Settings]:
    """What all the API processes of one service share: a database, a cluster and the kernels.

    Gives the settings for those processes, which name the cluster's scheduler.
    """
    logs.configure(settings)
    folder.prepare(settings)
    with ExitStack() as stack:
        with closing(Database(settings)) as database:
            is_alone = database.is_sqlite and settings.scheduler is None
            if is_alone:
                stack.enter_context(folder.sole_use(settings.data_dir))
            upgrade(database)
            if is_alone:
                # Whatever was running has crashed, so there is no need to wait for its lease.
                with database.write() as connection:
                    leases.forfeit(connection, leases.RUNNING)
                make_shrinkable(database)
        if settings.scheduler is None:
            settings = stack.enter_context(
                embedded_cluster(settings, JobPlugin(settings, handlers))
            )
        kernels.compile_once()
        yield settings


@contextmanager
def running(settings: Settings, handlers: Mapping[str, Handler]) -> Iterator[Jobs]:
    """All that one API process needs. It starts the shared parts too, unless `serve` has."""
    with ExitStack() as stack:
        settings = stack.enter_context(shared_parts(settings, handlers))
        database = stack.enter_context(closing(Database(settings)))
        jobs = Jobs(settings, database)
        jobs.dispatcher.start()
        stack.callback(jobs.dispatcher.stop)
        stack.enter_context(_sweeping(settings, database))
        stack.enter_context(_before_stop_signals(jobs.drain))
        kernels.load_for_requests()
        yield jobs


@contextmanager
def _sweeping(settings: Settings, database: Database) -> Iterator[None]:
    stopping = threading.Event()

    def sweep() -> None:
        while not stopping.is_set():
            try:
                folder.sweep_scratch(settings)
                blobs.sweep(database, settings.orphan_seconds)
                database.require_room()
            except (Refusal, OSError) as error:
                _log.warning("Housekeeping failed: %s", error)
            stopping.wait(min(SWEEP_SECONDS, max(settings.orphan_seconds, 1)))

    threading.Thread(target=sweep, name="sweeper", daemon=True).start()
    try:
        yield
    finally:
        stopping.set()


@contextmanager
def _before_stop_signals(action: Callable[[], None]) -> Iterator[None]:
    """The server waits for open requests before it tells the application that it is stopping."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    earlier = {n: handler for n in numbers if callable(handler := signal.getsignal(n))}

    def handle(number: int, frame: FrameType | None) -> None:
        action()
        earlier[signal.Signals(number)](number, frame)

    for number in earlier:
        signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
