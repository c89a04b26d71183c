"""Behind a proxy that serves it under a path, every address that it gives has that path."""

import re
from contextlib import closing

import httpx
import pytest

from tests.harness import Server, calls
from tests.harness.forked import ForkedProcess

KEY = "a-key-for-the-proxy"
PUBLIC = "http://proxy.test/tools/ml"


class Proxy(httpx.HTTPTransport):
    """Takes the prefix off, as a proxy does, and knows no other path."""

    def __init__(self, server):
        super().__init__()
        self.server = server

    def handle_request(self, request):
        assert str(request.url).startswith(f"{PUBLIC}/")
        inner = str(request.url).replace(PUBLIC, self.server.url)
        passed = httpx.Request(
            request.method, inner, headers=request.headers, stream=request.stream
        )
        return super().handle_request(passed)


@pytest.fixture(scope="module")
def prefixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefixed")
    server = Server(folder, start_as=ForkedProcess, root_path="/tools/ml/", api_key=KEY)
    with closing(server):
        yield server.start()


@pytest.fixture
def caller(prefixed):
    with httpx.Client(base_url=PUBLIC, transport=Proxy(prefixed), follow_redirects=True) as client:
        client.timeout = 60
        yield client


def follow(caller, address):
    return caller.get(caller.base_url.join(address)).raise_for_status()


def test_the_api_gives_addresses_that_work(caller, prefixed):
    caller.headers["Authorization"] = f"Bearer {KEY}"
    dataset = follow(
        caller, caller.post("/api/v1/datasets", content=calls.table(99)).headers["location"]
    )
    order = {"dataset_id": dataset.json()["id"], "target": "y", "learner": calls.QUICK}
    job = follow(caller, caller.post("/api/v1/jobs", json=order).headers["location"])
    assert calls.predict(prefixed, calls.model_of(prefixed, job.json()["id"]))
    assert caller.get("/api/v1/models/").json()["total"] == 1
    assert "none" in caller.get("/v2/models/none").json()["error"]


def test_the_docs_load_and_call_the_service_under_its_prefix(caller):
    addresses = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", caller.get("/docs").text)
    assert len([follow(caller, address) for address in addresses]) == 4
    assert caller.get("/openapi.json").json()["servers"] == [{"url": "/tools/ml"}]


def test_the_console_signs_in_and_keeps_its_cookie_to_itself(caller):
    caller.headers.update({"accept": "text/html", "origin": "http://proxy.test"})
    assert caller.get("/").url == f"{PUBLIC}/sign-in"
    home = caller.post("/sign-in", data={"key": KEY})
    assert home.url == f"{PUBLIC}/"
    assert [cookie.path for cookie in caller.cookies.jar] == ["/tools/ml"]
    addresses = set(re.findall(r'(?:href|src)="(/[^"]*)"', home.text))
    assert len([follow(caller, address) for address in addresses]) > 3
    caller.post("/sign-out")
    assert not caller.cookies
