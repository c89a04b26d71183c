"""Real parts for the tests: the service as a process, a cluster, and a PostgreSQL server."""

from tests.harness.postgres import Postgres
from tests.harness.processes import Process, wait_until
from tests.harness.server import Server

__all__ = ["Postgres", "Process", "Server", "wait_until"]
