"""The cluster that a service runs for itself: a scheduler on a thread, and one worker process."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread

from distributed import WorkerPlugin

from app.cluster import nodes, tls
from app.settings import Settings
from app.storage.folder import scratch

LOOPBACK = "127.0.0.1"


@contextmanager
def embedded_cluster(settings: Settings, plugin: WorkerPlugin) -> Iterator[Settings]:
    """Gives the settings with which to reach it. Its worker joins a little later."""
    started: Future[Settings] = Future()
    stopping: Future[None] = Future()
    with scratch(settings) as folder:
        tls.make_certificates(folder)
        settings = settings.model_copy(update={"tls_dir": folder})
        work = _run(settings, plugin, started, stopping)
        thread = Thread(target=asyncio.run, args=[work], name="cluster", daemon=True)
        thread.start()
        try:
            yield started.result()
        finally:
            stopping.set_result(None)
            thread.join(3 * nodes.CLOSE_SECONDS)


async def _run(
    settings: Settings, plugin: WorkerPlugin, started: Future[Settings], stopping: Future[None]
) -> None:
    def on_listening(address: str) -> None:
        joined = settings.model_copy(update={"scheduler": address})
        tasks.append(asyncio.create_task(nodes.run_worker(joined, plugin, LOOPBACK)))
        started.set_result(joined)

    tasks = [asyncio.create_task(nodes.run_scheduler(settings, LOOPBACK, 0, on_listening))]
    stopped = asyncio.wrap_future(stopping)
    await asyncio.wait([tasks[0], stopped], return_when=asyncio.FIRST_COMPLETED)
    if not started.done():
        started.set_exception(tasks[0].exception() if tasks[0].done() else None)
    for task in reversed(tasks):
        task.cancel()
        await asyncio.wait([task])
