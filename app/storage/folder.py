"""The data folder: private to its owner, with a place for temporary files."""

import errno
import fcntl
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from app.errors import Conflict, StorageFull
from app.settings import Settings


def prepare(settings: Settings) -> None:
    """What the service keeps is private, and so is its folder unless others' files are in it."""
    for folder in (settings.data_dir, settings.scratch_dir):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    is_ours = all(path.stem in ("ensembled", "tls") for path in settings.data_dir.iterdir())
    if is_ours and not settings.data_dir.stat().st_mode & stat.S_ISVTX:
        make_private(settings.data_dir)


def make_private(path: Path) -> None:
    status = path.stat()
    if status.st_uid == os.geteuid() and status.st_mode & 0o077:
        path.chmod(status.st_mode & 0o700)


def write_once(path: Path, secret: bytes) -> bool:
    """Make a private file, whole or not at all, unless it exists. Says whether it did."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, buffering=0) as draft:
        draft.write(secret)
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, path)
        except FileExistsError:
            return False
    return True


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Keep other services out of a data folder."""
    try:
        with _locked(folder):
            yield
    except _Held:
        raise Conflict(
            f"Another ensembled service is using {folder}. Stop it, or give this one its own "
            "ENSEMBLED_DATA_DIR. For more processes on the same data, use `serve --workers N`."
        ) from None


@contextmanager
def scratch(settings: Settings) -> Iterator[Path]:
    """A folder for temporary files. If the process is killed, `sweep_scratch` removes it."""
    with writing_temporarily():
        folder = tempfile.TemporaryDirectory(dir=settings.scratch_dir, ignore_cleanup_errors=True)
        with folder as name, _locked(Path(name)):
            yield Path(name)


@contextmanager
def writing_temporarily() -> Iterator[None]:
    """Explain a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageFull(
                "A temporary file could not be written: the data folder's disk is full, or the "
                "file is past a size limit. Nothing stored before is lost. Free some space, and "
                "try again."
            ) from error
        raise


def sweep_scratch(settings: Settings) -> None:
    """Remove the old scratch folders that no living process holds."""
    for folder in settings.scratch_dir.iterdir():
        with suppress(_Held, OSError):
            if folder.stat().st_mtime < time.time() - settings.orphan_seconds:
                with _locked(folder):
                    shutil.rmtree(folder)


class _Held(Exception):
    pass


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system lifts this lock when its process ends, however that happens."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _Held from None
        yield
    finally:
        os.close(descriptor)
