import pytest

from tests.api import tables
from tests.api.calls import Api, Json
from tests.harness import Server


@pytest.fixture(scope="session")
def api(server: Server) -> Api:
    """Runs a test on each database."""
    return Api(server)


@pytest.fixture(scope="session")
def lite(sqlite_server: Server) -> Api:
    """For what does not depend on the database."""
    return Api(sqlite_server)


@pytest.fixture(scope="session")
def plain(api: Api) -> str:
    return api.upload(tables.mixed())


@pytest.fixture(scope="session")
def large(api: Api) -> str:
    return api.upload(tables.large())


@pytest.fixture(scope="session")
def classifier(api: Api) -> Json:
    return api.train(tables.mixed(600, "many classes"))


@pytest.fixture(scope="session")
def regressor(api: Api) -> Json:
    return api.train(tables.mixed(600, "regression"))
