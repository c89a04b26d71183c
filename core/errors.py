"""The ways in which the core declines or stops. Messages are written for the user."""


class Unsuitable(ValueError):
    """What was asked for cannot be done with this learner, model or table."""


class Cancelled(Exception):
    """The run was told to stop."""
