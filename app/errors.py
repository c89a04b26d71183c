"""The ways in which the service declines a request.

A message is written for the user: it names the cause (column, row, value, limit) and the remedy.
"""

from typing import ClassVar


class Refusal(Exception):
    """Reaches an HTTP caller as a problem document, and a job as its error."""

    status: ClassVar[int]


class Unauthorized(Refusal):
    """The key is missing or wrong."""

    status = 401


class Forbidden(Refusal):
    """The caller is known, or needs no key, but may not do this."""

    status = 403


class NotFound(Refusal):
    status = 404


class Stalled(Refusal):
    """The caller stopped in the middle of its body."""

    status = 408


class Conflict(Refusal):
    """The request is sound, but the present state of things forbids it."""

    status = 409


class TooLarge(Refusal):
    """A body is past a limit on its bytes or rows."""

    status = 413


class Invalid(Refusal):
    """The input is wrong, ambiguous, or past a limit on its shape."""

    status = 422


class Busy(Refusal):
    """A queue is full. The same request may work later."""

    status = 429


class Unavailable(Refusal):
    """No fault of the caller's: the database is away, or a stored value is damaged."""

    status = 503


class StorageFull(Refusal):
    status = 507
