"""Progress bars, on a terminal or in a notebook."""

import shutil
import sys
from typing import Any

from tqdm import tqdm

_OF_A_JOB = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"


def is_watched() -> bool:
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def job_bar(shown: bool) -> Any:
    return _bar(shown, desc="Queued", total=1, bar_format=_OF_A_JOB)


def bytes_bar(shown: bool, activity: str, size: int | None) -> Any:
    """It appears only if the transfer takes a while."""
    return _bar(shown, desc=activity, total=size, unit="B", unit_scale=True, delay=0.5)


def _bar(shown: bool, **look: Any) -> Any:
    # Some terminals give their size as zero, and tqdm would then draw nothing.
    columns, lines = shutil.get_terminal_size()
    return tqdm(ncols=min(columns, 80), nrows=lines, leave=False, disable=not shown, **look)
