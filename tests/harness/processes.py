"""The product's commands, run as a user runs them."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

ROOT = Path(__file__).parents[2]
ENSEMBLED = (sys.executable, "-m", "app.cli")
# Long enough to compile the kernels on a machine that is busy with other things.
START_SECONDS = 600

T = TypeVar("T")


def wait_until(probe: Callable[[], T | None], seconds: float = 120, every: float = 0.05) -> T:
    """The probe's first true result."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(every)
    return result


def environment(settings: Mapping[str, object]) -> dict[str, str]:
    """`api_key` becomes `ENSEMBLED_API_KEY`. A name in capitals is passed as it is."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("ENSEMBLED_")}
    return inherited | {
        name if name.isupper() else f"ENSEMBLED_{name.upper()}": str(value)
        for name, value in {"worker_niceness": 0, **settings}.items()
        if value is not None
    }


def run(command: Sequence[str], settings: Mapping[str, object]) -> subprocess.CompletedProcess[str]:
    env = environment(settings)
    return subprocess.run(
        command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=START_SECONDS
    )


def is_gone(process: psutil.Process) -> bool:
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Process:
    """A command in a process group of its own, with its output in a file."""

    def __init__(self, command: Sequence[str], settings: Mapping[str, object], log: Path) -> None:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()
        self._log, self._log_start = log, log.stat().st_size
        self._process = self._start(command, environment(settings))
        self.pid = self._process.pid

    def _start(self, command: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as output:
            return subprocess.Popen(
                command,
                env=env,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def log(self) -> str:
        with self._log.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def wait_until(self, probe: Callable[[], T | None]) -> T:
        """Like `wait_until`, but fails at once, with the log, if the process ends."""

        def while_alive() -> T | None:
            assert self._process.poll() is None, f"the process has ended:\n{self.log[-4000:]}"
            return probe()

        return wait_until(while_alive, START_SECONDS)

    def lines(self, message: str, **fields: object) -> list[dict]:
        """The lines of its log that have this message and these fields."""
        lines = [json.loads(line) for line in re.findall(r"(?m)^\{.*\}$", self.log)]
        return [line for line in lines if line.items() >= {"message": message, **fields}.items()]

    def said(self, pattern: str) -> re.Match[str]:
        return self.wait_until(lambda: re.search(pattern, self.log))

    def exit_code(self) -> int:
        return self._process.wait(START_SECONDS)

    def descendants(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def workers(self) -> list[psutil.Process]:
        """The processes that run jobs. They mark themselves as the first to go for memory."""
        found = []
        for child in self.descendants():
            with suppress(OSError):
                score = Path(f"/proc/{child.pid}/oom_score_adj").read_text().strip()
                if score == "500" and not is_gone(child):
                    found.append(child)
        return found

    def signal_all(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def stop(self) -> int:
        """SIGTERM to the first process alone. Gives its exit code."""
        self._process.terminate()
        return self.exit_code()

    def kill(self, everything: bool = True) -> None:
        if everything:
            self.signal_all(signal.SIGKILL)
        self._process.kill()
        self._process.wait()
