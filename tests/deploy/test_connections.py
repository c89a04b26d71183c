"""What callers do below the level of routes: offer upgrades, and fall silent."""

import asyncio
import json
import resource
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPResponse
from threading import Thread

import httpx
import pytest
import uvicorn
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from app.cli import http_protocol
from tests.harness import calls
from tests.harness.processes import ENSEMBLED

JAVAS_OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAE\r\nUpgrade: h2c\r\n"
SILENCE = 0.3


def connect(url):
    return socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=60)


def reply_on(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.read()


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize("piece", [7, 100_000])
def test_an_offer_to_upgrade_is_answered_over_http_1(sqlite_server, is_chunked, piece):
    table = calls.table(20)
    framing = b"Transfer-Encoding: chunked" if is_chunked else b"Content-Length: %d" % len(table)
    body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(table), table) if is_chunked else table
    head = b"POST /api/v1/datasets?name=java HTTP/1.1\r\nHost: localhost\r\n" + JAVAS_OFFER
    request = head + framing + b"\r\n\r\n" + body
    with connect(sqlite_server.url) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for _ in range(2):
            for start in range(0, len(request), piece):
                connection.sendall(request[start : start + piece])
            status, reply = reply_on(connection)
            assert (status, json.loads(reply)["name"]) == (201, "java")
            assert json.loads(reply)["n_rows"] == 20


def test_curl_with_http2_can_upload(sqlite_server):
    command = ["curl", "-sS", "--noproxy", "*", "--http2", "--data-binary", "@-"]
    url = f"{sqlite_server.url}/api/v1/datasets"
    reply = subprocess.check_output([*command, url], input=calls.table(8_000))
    assert json.loads(reply)["n_rows"] == 8_000


@pytest.fixture
def impatient(monkeypatch):
    """The service's protocol with short waits, before an application that counts a body's bytes."""
    monkeypatch.setattr(http_protocol, "HEAD_SECONDS", SILENCE)
    monkeypatch.setattr(http_protocol, "BODY_PAUSE_SECONDS", SILENCE)
    with serving(count_bytes) as url:
        yield url


async def count_bytes(scope, receive, send):
    if scope["path"] == "/later":
        await asyncio.sleep(3 * SILENCE)
    with suppress(ClientDisconnect):
        await Response(str(len(await Request(scope, receive).body())))(scope, receive, send)


@contextmanager
def serving(app):
    config = uvicorn.Config(app, http=http_protocol.HttpProtocol, lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"POST / HTTP/1.1\r\nHo",
        b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nhalf",
    ],
    ids=["nothing", "half a head", "half a body"],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_caller_that_falls_silent_is_cut_off(impatient, sent, is_first):
    with connect(impatient) as connection:
        if not is_first:
            connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
            assert reply_on(connection) == (200, b"0")
        connection.sendall(sent or b"\r\n" * (not is_first))
        assert connection.recv(1) == b""


@pytest.mark.parametrize("size", [0, 5_000_000])
def test_a_caller_that_waits_for_the_service_is_not(impatient, size):
    reply = httpx.post(f"{impatient}/later", content=bytes(size), trust_env=False, timeout=60)
    assert reply.text == str(size)


@pytest.mark.slow
def test_more_silent_connections_than_the_usual_limit_lock_nobody_out(launch):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    server = launch(program=["prlimit", "--nofile=1024:", *ENSEMBLED])
    with ExitStack() as stack:
        silent = [stack.enter_context(connect(server.url)) for _ in range(1_050)]
        calls.train(server, calls.upload(server))
        assert all(connection.recv(1) == b"" for connection in silent)
    assert "Too many open files" not in server.log


def test_a_head_does_not_wait_for_a_body_that_is_slow():
    async def slow(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})
        while (await receive())["type"] != "http.disconnect":
            pass

    with serving(slow) as url, connect(url) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
