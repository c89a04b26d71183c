"""What this machine, or its container, lets the process use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# By a hierarchy's controllers: version 2 of control groups lists none, and version 1 its own.
_MEMORY_LIMITS = {"": ["memory.max", "memory.high"], "memory": ["memory.limit_in_bytes"]}


def memory_limit(root: Path = Path("/")) -> int:
    """The least of the machine's memory and the limits of the process's control groups."""
    limits = [int(psutil.virtual_memory().total)]
    for file in _limit_files(root):
        with suppress(OSError, ValueError):  # No such file, or "max".
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> Iterator[Path]:
    """A limit may be on the process's own group, as systemd's is, or on any group above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            for name in _MEMORY_LIMITS.get(controllers, ()):
                yield root / "sys/fs/cgroup" / controllers / group / name
