"""Structured logs, each line with its request's and its job's id.

Keys and row values must never be logged. An exception's message may quote either, so a traceback
is logged as its types and frames alone.
"""

import json
import logging
import sys
import time
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from app.settings import Settings

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
job_id: ContextVar[str | None] = ContextVar("job_id", default=None)

# Dask's client and scheduler report a lost worker as an error. `app.jobs` says what came of it.
_LIBRARY_LEVELS = {
    "uvicorn": logging.WARNING,
    "tornado.application": logging.ERROR,
    "distributed": logging.ERROR,
    "distributed.gc": logging.ERROR,
    "distributed.client": logging.CRITICAL,
    "distributed.scheduler": logging.CRITICAL,
}


def fields(**values: Any) -> dict[str, Any]:
    """For a log call's `extra`."""
    return {"fields": values}


def configure(settings: Settings) -> None:
    as_text = settings.log_format == "text" or (
        settings.log_format == "auto" and sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(_TextLines() if as_text else _JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("app").setLevel(settings.log_level.upper())
    for name, level in _LIBRARY_LEVELS.items():
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [], True
        logger.setLevel(level)
    # Its lines hold query strings. `app.observe` logs the requests instead.
    logging.getLogger("uvicorn.access").disabled = True


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **_details(record),
        }
        if frames := _frames(record):
            line["traceback"] = frames
        return json.dumps(line, default=str)


class _TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        clock = time.strftime("%H:%M:%S", time.localtime(record.created))
        details = (f"{name}={json.dumps(value)}" for name, value in _details(record).items())
        line = " ".join([clock, f"{record.levelname:<7}", record.getMessage(), *details])
        return f"{line}\n{_frames(record)}".rstrip()


def _details(record: logging.LogRecord) -> dict[str, Any]:
    details = {"request_id": request_id.get(), "job_id": job_id.get()}
    details |= getattr(record, "fields", {})
    return {name: value for name, value in details.items() if value is not None}


def _frames(record: logging.LogRecord) -> str:
    error = record.exc_info[1] if record.exc_info else None
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return "\n".join(
        "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__
        for error in reversed(chain)
    )
