"""Progress bars, on a terminal or in a notebook."""

import shutil
import sys
from contextlib import nullcontext
from typing import Any

_OF_A_JOB = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


class _Hidden:
    """Stands in for a bar that nobody would see, and spares a script the import of tqdm."""

    def update(self, n_bytes: int) -> None:
        pass

    def set_description_str(self, activity: str) -> None:
        pass


def is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def job_bar(shown: bool) -> Any:
    return _bar(shown, desc="Queued", total=1, bar_format=_OF_A_JOB)


def bytes_bar(shown: bool, activity: str, size: int | None) -> Any:
    """It appears only if the transfer takes a while."""
    return _bar(shown, desc=activity, total=size, unit="B", unit_scale=True, delay=0.5)


def _bar(shown: bool, **look: Any) -> Any:
    if not shown:
        return nullcontext(_Hidden())
    from tqdm import tqdm

    # Some terminals give their size as zero, and tqdm would then draw nothing.
    columns, lines = shutil.get_terminal_size()
    return tqdm(ncols=min(columns, 80), nrows=lines, leave=False, **look)
