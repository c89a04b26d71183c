"""The service: HTTP, storage, jobs and the command line."""

__version__ = "0.2.0"
