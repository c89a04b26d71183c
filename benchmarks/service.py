"""A real service to measure, and its memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from benchmarks.contenders import THREADS
from benchmarks.race import Result, timed
from tests.harness import Server, calls

T = TypeVar("T")


@contextmanager
def running_service(**options: object) -> Iterator[Server]:
    with TemporaryDirectory() as folder:
        # The tests' servers have no niceness unless it is left to its default.
        server = Server(Path(folder), threads=THREADS, worker_niceness=None, **options)
        with closing(server):
            yield server.start()


def timed_in(server: Server, work: Callable[[], T]) -> tuple[T, float, float]:
    """Like `timed`, but the memory is that of all the service's processes."""
    return timed(work, [process.pid for process in [server.process, *server.process.descendants()]])


def job_turn(
    server: Server, files: Sequence[bytes], learner: dict, has_classes: bool, **fields: object
) -> Callable[[], Result]:
    """A whole job on the first file, from its POST to a stored model that is tested on the second.

    The score is its deviance if it has one, and otherwise its Brier score or RMSE.
    """
    ids = [calls.upload_file(server, file) for file in files]
    fields |= {"task": "classification" if has_classes else "regression", "test_dataset_id": ids[1]}

    def turn() -> Result:
        model_id, *costs = timed_in(server, lambda: calls.train(server, ids[0], learner, **fields))
        test = calls.ok(server.client.get(f"/api/v1/models/{model_id}"))["metrics"]["test"]
        score = test["brier"] if has_classes else test.get("deviance") or test["error"]
        return Result(*costs, score, has_classes)

    return turn
