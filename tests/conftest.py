"""Fixtures for tests that need the real service. Each starts when a test first asks for it."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import pytest

from tests.harness import Postgres, Process, Server, calls
from tests.harness.forked import ForkedProcess
from tests.harness.postgres import programs

DATABASES = ["sqlite", "postgres"]
# Storage is always tested on both databases. All that stands on it is run again only in CI.
SERVICE_DATABASES = ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full-drills", action="store_true", help="run the drills at full length")


@pytest.fixture(scope="session")
def missing() -> Callable[[str], None]:
    """Call it when the machine lacks something: the test is skipped, but in CI it fails."""

    def report(what: str) -> None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not available")

    return report


@pytest.fixture(scope="session")
def postgres(missing: Callable[[str], None]) -> Iterator[Postgres]:
    if programs() is None:
        missing("The PostgreSQL server")
    with closing(Postgres()) as postgres:
        yield postgres


@pytest.fixture(params=DATABASES)
def database_url(request: pytest.FixtureRequest) -> str | None:
    """Runs a test on each database, new and empty. SQLite needs no URL."""
    return _new_database(request)


@pytest.fixture(scope="module", params=SERVICE_DATABASES)
def module_database_url(request: pytest.FixtureRequest) -> str | None:
    return _new_database(request)


def _new_database(request: pytest.FixtureRequest) -> str | None:
    if request.param == "sqlite":
        return None
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    """Shared, with default settings. Never stop it, and expect other tests' data in it."""
    with closing(Server(tmp_path_factory.mktemp("sqlite"))) as server:
        yield server.start()


@pytest.fixture(scope="session")
def postgres_server(
    tmp_path_factory: pytest.TempPathFactory, postgres: Postgres
) -> Iterator[Server]:
    folder = tmp_path_factory.mktemp("postgres")
    with closing(Server(folder, database_url=postgres.new_database())) as server:
        yield server.start()


@pytest.fixture(scope="session", params=SERVICE_DATABASES)
def server(request: pytest.FixtureRequest) -> Server:
    """Runs a test on each database's shared server."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture(scope="session")
def long_model(sqlite_server: Server) -> bytes:
    """The stored form of the model that `calls.LONG` gives on one machine, undisturbed."""
    dataset_id = calls.upload(sqlite_server, calls.LONG_ROWS)
    return calls.stored_bytes(sqlite_server, calls.train(sqlite_server, dataset_id, calls.LONG))


@pytest.fixture
def launch(tmp_path: Path) -> Iterator[Callable[..., Server]]:
    """`launch(threads=1)` starts a server for this test alone. It takes `Server`'s options.

    It is forked, which takes a tenth of the time. For a new interpreter, as a test of memory or
    of a variable that is read on import needs, give it a `program`: `ENSEMBLED` is the usual one.
    """
    numbers = count(1)
    with ExitStack() as stack:

        def start(*, wait: bool = True, **options: object) -> Server:
            options.setdefault("start_as", Process if "program" in options else ForkedProcess)
            server = Server(tmp_path / f"server-{next(numbers)}", **options).spawn()
            stack.callback(server.close)
            return server.wait_until_ready() if wait else server

        yield start
