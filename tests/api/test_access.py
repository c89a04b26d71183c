import socket
from contextlib import closing

import httpx
import pytest

from app.errors import Forbidden, Unauthorized
from app.settings import Settings
from app.web import access
from tests.api import tables
from tests.api.calls import V1, Api, refused
from tests.harness import Server
from tests.harness.calls import ok

KEY, PREDICT_KEY = "everything-5f1c2a9d04b37e8a", "predicting-1c05d92b7a40e6f3"
OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
PREDICTING = {"predict", "infer", "infer_by_version"}


def bearer(key):
    return {"authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    with closing(Server(folder, api_key=KEY, predict_key=PREDICT_KEY, log_level="debug")) as server:
        yield server.start()


@pytest.fixture(scope="module")
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, timeout=60, trust_env=False) as client:
        yield client


@pytest.fixture(scope="module")
def model(keyed):
    return Api(keyed).train(tables.mixed())


@pytest.fixture(scope="module")
def operations(stranger):
    paths = ok(stranger.get("/openapi.json"))["paths"]
    return [
        (operation["operationId"], method, path.replace("{", "").replace("}", ""))
        for path in paths.keys() - OPEN
        for method, operation in paths[path].items()
    ]


@pytest.mark.parametrize("headers", [{}, bearer("wrong"), bearer(KEY[:-1]), {"authorization": KEY}])
def test_everything_but_health_and_docs_needs_the_key(stranger, operations, headers):
    assert len(operations) > 20
    for _, method, path in [*operations, ("console", "get", "/")]:
        reply = stranger.request(method, path, headers=headers)
        assert "key" in refused(reply, 401)
        assert reply.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", [*sorted(OPEN), "/docs", "/docs/swagger-ui.css", "/openapi.json"])
def test_health_and_docs_need_no_key(stranger, path):
    assert stranger.get(path).status_code == 200


def test_the_predict_key_predicts_and_does_nothing_else(stranger, operations, model):
    headers = bearer(PREDICT_KEY)
    for name, method, path in operations:
        refused(stranger.request(method, path, headers=headers), 404 if name in PREDICTING else 403)
    path, body = f"{V1}/models/{model['id']}/predict", {"rows": tables.as_rows(tables.mixed(2))}
    assert len(ok(stranger.post(f"{path}?coverage=0.9", json=body, headers=headers))["sets"]) == 2
    for query in ("neighbors=2", "coverage=0.9&%6Eeighbors=2"):
        assert "neighbors" in refused(stranger.post(f"{path}?{query}", headers=headers), 403)


def test_a_stranger_is_refused_before_the_body_is_read(keyed):
    url = httpx.URL(keyed.url)
    with socket.create_connection((url.host, url.port), timeout=60) as connection:
        head = f"POST {V1}/datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_neither_keys_nor_values_reach_the_log(keyed, stranger, model):
    row = tables.as_rows(tables.mixed(1))[0]
    api = Api(keyed)
    api.predict(model, [row | {"colour": "private-colour"}])
    refused(api.ask(model, [row | {"size": "private-size"}]))
    refused(stranger.get(f"{V1}/models", headers=bearer("private-guess")), 401)
    last = keyed.client.get(f"{V1}/jobs").headers["x-request-id"]
    keyed.process.wait_until(lambda: last in keyed.log)
    assert not [secret for secret in ("private-", KEY, PREDICT_KEY) if secret in keyed.log]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "service.example"},
        {"host": "localhost.example"},
        {"host": "127.0.0.1.example:8000"},
        {"origin": "https://page.example"},
        {"origin": "http://localhost:1"},
        {"origin": "null"},
        {"x-forwarded-for": "127.0.0.1"},
        {"sec-fetch-site": "cross-site", "sec-fetch-dest": "image"},
    ],
    ids=str,
)
def test_without_a_key_a_foreign_request_is_told_how_to_set_one(lite, headers):
    for method, path in [("GET", "/datasets"), ("POST", "/models/any/predict")]:
        reply = lite.client.request(method, V1 + path, json={"rows": []}, headers=headers)
        assert "ENSEMBLED_API_KEY" in refused(reply, 403)


@pytest.mark.parametrize("host", ["localhost:80", "127.0.0.1:80", "[::1]:80", "LOCALHOST"])
def test_without_a_key_our_own_pages_are_answered(lite, host):
    ok(lite.client.get(f"{V1}/datasets", headers={"host": host, "origin": f"http://{host}"}))


def check(guard, client="127.0.0.1", method="GET", **headers):
    named = {name.replace("_", "-").encode(): value.encode() for name, value in headers.items()}
    scope = {"client": client and (client, 1), "method": method, "query_string": b""}
    guard.check(scope, f"{V1}/jobs", {b"host": b"localhost:8000"} | named)


@pytest.mark.parametrize("client", ["192.0.2.1", "2001:db8::1", "::ffff:192.0.2.1", None])
def test_without_a_key_another_machine_is_refused_whatever_it_claims(client):
    guard = access.Guard(Settings(api_key=None))
    check(guard, "::ffff:127.0.0.1")
    with pytest.raises(Forbidden, match="another machine"):
        check(guard, client)


def test_a_session_works_only_from_our_own_pages_and_only_for_a_while(monkeypatch):
    guard = access.Guard(Settings(api_key=KEY, predict_key=PREDICT_KEY))
    cookie = f"{access.SESSION_COOKIE}={guard.open_session(KEY)}"
    assert KEY not in cookie
    check(guard, cookie=cookie)
    check(guard, method="POST", cookie=cookie, origin="http://localhost:8000")
    attempts = [
        lambda: guard.open_session(PREDICT_KEY),
        lambda: check(guard, method="POST", cookie=cookie),
        lambda: check(guard, method="POST", cookie=cookie, origin="http://localhost:3000"),
        lambda: check(guard, method="POST", cookie=cookie, sec_fetch_site="same-site"),
        lambda: check(guard, cookie=cookie.replace("=", "=9")),
        lambda: check(guard, cookie=cookie.replace("=", "=é")),
        lambda: check(access.Guard(Settings(api_key="another key")), cookie=cookie),
    ]
    for attempt in attempts:
        with pytest.raises(Unauthorized):
            attempt()
    monkeypatch.setattr(access, "SESSION_SECONDS", -1)
    with pytest.raises(Unauthorized):
        check(guard, cookie=cookie)


def test_a_copy_of_the_cookie_is_useless_after_signing_out(keyed):
    def call(method, path, session, **options):
        headers = {"origin": keyed.url, "cookie": f"{access.SESSION_COOKIE}={session}"}
        return httpx.request(method, keyed.url + path, headers=headers, trust_env=False, **options)

    def sign_in(session=""):
        return call("POST", "/sign-in", session, data={"key": KEY}).cookies[access.SESSION_COOKIE]

    ended, other = sign_in(), sign_in()
    ok(call("GET", f"{V1}/models", ended))
    assert call("POST", "/sign-out", ended).status_code == 303
    refused(call("GET", f"{V1}/models", ended), 401)
    refused(call("DELETE", f"{V1}/datasets/any", ended), 401)
    ok(call("GET", f"{V1}/models", other))
    ok(call("GET", f"{V1}/models", sign_in(ended)))


def test_a_browser_is_sent_to_sign_in_and_a_program_is_not(stranger):
    path = f"{V1}/models/a%20b/onnx?x=1"
    refused(stranger.get(path, headers={"accept": "text/html, image/gif, */*"}), 401)
    reply = stranger.get(path, headers={"accept": "text/html,application/xhtml+xml"})
    assert (reply.next_request.url.path, reply.next_request.url.params["next"]) == (
        "/sign-in",
        path,
    )
