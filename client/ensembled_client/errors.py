"""What goes wrong, in the service's own words."""

import warnings
from collections.abc import Iterable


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
    for message in messages:
        warnings.warn(message, EnsembledWarning, stacklevel=3)
