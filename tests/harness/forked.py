"""The product's commands, forked from a process that has its modules and kernels loaded.

Loading them is nearly all of a start, which matters to a drill that restarts a thousand times.
Everything after that is the command's own work, in processes of its own.
"""

import multiprocessing
import os
import sys
from collections.abc import Mapping, Sequence
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from tests.harness.processes import ENSEMBLED, Process

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.harness.preloaded"])


class ForkedProcess(Process):
    def _start(self, command: Sequence[str], env: Mapping[str, str]) -> "_Fork":
        fork = _Fork(target=_run, args=[command[len(ENSEMBLED) :], env, self._log])
        fork.start()
        return fork


class _Fork(_CONTEXT.Process):
    """As much of `subprocess.Popen` as `Process` uses."""

    def poll(self) -> int | None:
        return self.exitcode

    def wait(self, timeout: float | None = None) -> int | None:
        self.join(timeout)
        return self.exitcode


def _run(arguments: Sequence[str], env: Mapping[str, str], log: Path) -> None:
    import dask

    from app.cli import commands

    os.setsid()
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as output:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(output.fileno(), stream.fileno())
    # Workers come from a fork server too: a copy of this process, before it has opened anything.
    dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"})
    with patch("multiprocessing.util.spawnv_passfds", _fork_in_place_of_python):
        forkserver.ensure_running()
    commands(list(arguments), prog_name="ensembled")


def _fork_in_place_of_python(_python: str, command: Sequence[str], kept: Sequence[int]) -> int:
    """Run the code of `python -c CODE` in a fork, with only the descriptors that it would get."""
    if pid := os.fork():
        return pid
    try:
        for descriptor in set(range(3, 256)) - set(kept):
            os.closerange(descriptor, descriptor + 1)
        exec(command[-1], {})
    finally:
        os._exit(0)
