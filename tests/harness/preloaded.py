"""Imported once by a fork server, so that each process forked from it has done this already."""

import app.cli.api_processes  # noqa: F401
from app import kernels

kernels.load()
