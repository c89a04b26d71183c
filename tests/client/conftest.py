import pytest

from ensembled_client import Client
from tests.api.calls import Api


@pytest.fixture(scope="module")
def client(sqlite_server):
    with Client(sqlite_server.url) as client:
        yield client


@pytest.fixture(scope="module")
def api(sqlite_server):
    return Api(sqlite_server)
