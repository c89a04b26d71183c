"""The Python client, with every failure as one line and an exit code."""

import gc
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, NoReturn

import typer

from app.cli.client.output import note, warn

if TYPE_CHECKING:
    from client.ensembled_client import Client


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    UNREACHABLE = 4
    NOT_ALLOWED = 5
    INTERRUPTED = 130


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


@contextmanager
def connect() -> Iterator["Client"]:
    """A client for ENSEMBLED_URL, whose calls either succeed or end the command."""
    # Where Rich is installed, httpx loads it for a command line of its own, which doubles its cost.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # The service ships its own copy under this path, so that it shares no file with the
    # ensembled-client distribution. It is loaded here, so that `--help` is quick.
    from client import ensembled_client as library

    logging.getLogger("ensembled_client").setLevel(logging.INFO)
    logging.getLogger("ensembled_client").addHandler(_Notes())
    warnings.simplefilter("default", library.EnsembledWarning)
    warnings.showwarning = lambda message, *_, **__: warn([str(message)])
    try:
        client = library.Client()
    except ValueError as error:
        _fail(str(error), Exit.USAGE)
    gc.freeze()  # Or the exit would search all that was imported for garbage.
    try:
        with client:
            yield client
    except library.Refused as error:
        if error.status in (401, 403):
            _fail(f"{error} This command sends ENSEMBLED_API_KEY.", Exit.NOT_ALLOWED)
        _fail(str(error), Exit.FAILED if error.status >= 500 else Exit.REFUSED)
    except library.Unreachable as error:
        _fail(str(error), Exit.UNREACHABLE)
    except BrokenPipeError:
        raise  # Typer ends quietly when the reader of a pipe has gone.
    except (library.EnsembledError, OSError) as error:
        _fail(str(error), Exit.FAILED)
    except KeyboardInterrupt as interrupt:
        for line in getattr(interrupt, "__notes__", []):
            note(line)
        raise typer.Exit(Exit.INTERRUPTED) from None


def _fail(message: str, code: Exit) -> NoReturn:
    note(f"Error: {message}")
    raise typer.Exit(code)
