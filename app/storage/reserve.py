"""Room that is kept on SQLite's disk, because deleting a row and ending a job are writes too.

The reserve is a file. It is given up when the disk is nearly full, and nothing new is stored until
there is room to make it again. So every process sees the same state.
"""

import os
import resource
import shutil
from pathlib import Path

RESERVE_BYTES = 8 << 20
# What one transaction may write: a chunk of a blob, and the pages that index it.
TRANSACTION_BYTES = 5 << 20


class Reserve:
    def __init__(self, database_file: Path) -> None:
        self._database_file = database_file
        self._file = database_file.with_name(f"{database_file.name}-reserve")

    @property
    def is_spent(self) -> bool:
        try:
            return self._file.stat().st_size < RESERVE_BYTES
        except FileNotFoundError:
            return True

    def spend_if_needed(self) -> None:
        if self._free_bytes() < TRANSACTION_BYTES:
            self.spend()

    def spend(self) -> None:
        self._file.unlink(missing_ok=True)

    def has_room(self) -> bool:
        """Whether more may be stored. A reserve that was spent is made again first."""
        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        size = self._database_file.stat().st_size
        if limit != resource.RLIM_INFINITY and size + RESERVE_BYTES > limit:
            return False
        if self.is_spent and self._free_bytes() >= RESERVE_BYTES + TRANSACTION_BYTES:
            self._make()
        return not self.is_spent and self._free_bytes() >= TRANSACTION_BYTES

    def _make(self) -> None:
        try:
            self._file.touch(0o600)
            # Not truncated first, since another process may be making it too.
            with self._file.open("r+b") as file:
                file.write(os.urandom(RESERVE_BYTES))  # A disk may compress zeros away.
        except OSError:
            self.spend()

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._file.parent).free
