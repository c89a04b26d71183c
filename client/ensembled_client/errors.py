"""What goes wrong, in the service's own words."""

import sys
import warnings
from collections.abc import Iterable
from itertools import takewhile
from traceback import walk_stack


class EnsembledError(Exception):
    """The base of every error that a call raises."""


class Refused(EnsembledError):
    """The service answered with an error. `status` is its HTTP status."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class JobFailed(EnsembledError):
    """A job failed or was cancelled."""


class Unreachable(EnsembledError):
    """No service answers at the address."""


class EnsembledWarning(UserWarning):
    """What the service says of a table, a model or rows to predict."""


def warn(messages: Iterable[str]) -> None:
    """Each is shown as coming from the caller's own line."""
    callers = (frame.f_globals.get("__package__") for frame, _ in walk_stack(sys._getframe()))
    n_own = len(list(takewhile(lambda package: package == __package__, callers)))
    for message in messages:
        warnings.warn(message, EnsembledWarning, stacklevel=n_own + 1)
