import pytest

from tests.api.calls import Api


@pytest.fixture(scope="session")
def api(sqlite_server):
    return Api(sqlite_server)
