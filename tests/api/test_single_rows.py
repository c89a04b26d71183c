"""One-row requests that arrive together are each answered as they would be alone."""

import socket
from json import dumps, loads

import psutil
import pytest

from tests.api import tables
from tests.api.calls import V1

ROW = {"size": 0.5, "depth": -1, "colour": "red", "seen": "2024-03-05"}
ODD = {
    "ordinary": {"rows": [ROW | {"size": -2, "depth": None}]},
    "by position": {"columns": list(ROW), "data": [list(ROW.values())]},
    "a key left out": {"rows": [{name: ROW[name] for name in ("size", "colour", "seen")}]},
    "another case": {"rows": [{name.upper(): value for name, value in ROW.items()}]},
    "a new level": {"rows": [ROW | {"colour": "mauve"}]},
    "far out of range": {"rows": [ROW | {"size": 1e6}]},
    "a date in words": {"rows": [ROW | {"seen": "25 March 2024"}]},
    "a word for a number": {"rows": [ROW | {"size": "big"}]},
    "in another order": {"columns": list(ROW)[::-1], "data": [list(ROW.values())[::-1]]},
    "an extra key": {"rows": [ROW | {"id": [7]}]},
    "a column twice": {"columns": [*ROW, "size"], "data": [[*ROW.values(), 1]]},
    "a value too few": {"columns": list(ROW), "data": [list(ROW.values())[:-1]]},
    "both forms": {"rows": [ROW], "columns": list(ROW), "data": [list(ROW.values())]},
    "a gap that is new": {"rows": [ROW | {"size": None}]},
    "a number as text": {"rows": [ROW | {"size": "0.25"}]},
    "true for a number": {"rows": [ROW | {"size": True}]},
    "a long whole number": {"rows": [ROW | {"size": 10**400}]},
    "a list for a level": {"rows": [ROW | {"colour": ["red"]}]},
    "two rows": {"rows": [ROW, ROW]},
    "not a row": {"rows": [3]},
}


@pytest.fixture(scope="module")
def model(lite):
    return lite.train(tables.mixed(), learner={"method": "random_forest", "n_estimators": 10})


def send_at_once(lite, path, bodies):
    """The server is paused meanwhile, so that they meet in one turn of its loop."""
    url = lite.client.base_url
    connections = [socket.create_connection((url.host, url.port)) for _ in bodies]
    head = f"POST {path} HTTP/1.1\r\nHost: {url.host}\r\nConnection: close\r\n"
    head += "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n"
    server = psutil.Process(lite.server.process.pid)
    server.suspend()
    try:
        for connection, body in zip(connections, map(dumps, bodies), strict=True):
            connection.sendall((head.format(len(body)) + body).encode())
    finally:
        server.resume()
    replies = []
    for connection in connections:
        with connection, connection.makefile("rb") as stream:
            replies.append(loads(stream.read().partition(b"\r\n\r\n")[2]))
    return replies


@pytest.mark.parametrize("odd", ODD)
def test_a_neighbour_changes_nothing(lite, model, odd):
    path = f"{V1}/models/{model['id']}/predict"
    bodies = [{"rows": [ROW | {"size": number / 10}]} for number in range(-10, 10)]
    bodies.insert(3, ODD[odd])
    # This content type takes a request past the short cut.
    plain = {"Content-Type": "application/json; charset=utf-8"}
    alone = [lite.client.post(path, content=dumps(body), headers=plain).json() for body in bodies]
    assert send_at_once(lite, path, bodies) == alone
    assert lite.client.post(path, json=ODD[odd]).json() == alone[3]
