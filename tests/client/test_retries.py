"""The client behind a proxy that misbehaves on cue, in front of the real service."""

import io
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from ensembled_client import Client, JobFailed, Refused, Unreachable
from tests.api import tables
from tests.api.calls import fresh_name
from tests.harness.postgres import free_port

TREE = {"method": "tree"}
BUSY = b'{"detail": "The job queue is full."}'


class Relay(BaseHTTPRequestHandler):
    """A fault is `lose` (the service acts, and its reply is lost), `cut`, or a status to give."""

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        faults = self.server.faults.get(f"{self.command} {self.path.split('?')[0].split('/')[-1]}")
        fault = faults.pop(0) if faults else None
        if isinstance(fault, int):
            kind = "text/html" if fault == 502 else "application/problem+json"
            return self.answer(fault, kind, BUSY)
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        reply = self.server.service.request(self.command, self.path, content=body, headers=headers)
        if fault != "lose":
            self.answer(reply.status_code, reply.headers.get("Content-Type"), reply.content, fault)
        return None

    def answer(self, status, kind, content, fault=None):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_POST = do_PUT = do_DELETE = relay


@pytest.fixture
def faults():
    return {}


@pytest.fixture
def flaky(sqlite_server, faults):
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy,
        httpx.Client(base_url=sqlite_server.url, trust_env=False, timeout=180) as proxy.service,
    ):
        proxy.faults = faults
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        yield Client(f"http://127.0.0.1:{proxy.server_port}", retry_seconds=2)
        proxy.shutdown()


def test_a_lost_reply_starts_no_second_job(flaky, faults, api):
    faults |= {"POST datasets": [503], "POST jobs": ["lose", 429], "POST predict": [502]}
    model = flaky.train(tables.as_rows(tables.mixed(60)), "y", learner=TREE)
    assert api.get("/jobs", dataset_id=model.dataset_id)["total"] == 1
    assert len(model.predict(tables.as_rows(tables.mixed(5)))) == 5
    assert not any(faults.values())


def test_an_upload_whose_reply_is_lost_is_not_sent_again(flaky, faults, api):
    faults["POST datasets"], name = ["lose"], fresh_name()
    with pytest.raises(Unreachable, match="broke"):
        flaky.upload(io.BytesIO(b"a,b\n1,2\n3,4\n"), name)
    assert [dataset["name"] for dataset in api.get("/datasets")["items"]].count(name) == 1


def test_retries_end_with_the_services_message(flaky, faults):
    faults["GET models"] = [429] * 10
    with pytest.raises(Refused, match=r"^The job queue is full\.$") as caught:
        flaky.models()
    assert caught.value.status == 429
    assert len(faults["GET models"]) == 6


def test_a_broken_download_leaves_the_earlier_file(flaky, faults, tmp_path):
    model = flaky.train(tables.as_rows(tables.mixed(60)), "y", learner=TREE, exclude=["seen"])
    model.download(file := tmp_path / "model.onnx")
    whole, faults["GET onnx"] = file.read_bytes(), ["cut"]
    with pytest.raises(Unreachable):
        model.download(file)
    assert (file.read_bytes(), list(tmp_path.iterdir())) == (whole, [file])


def test_a_failed_job_raises_its_error(client):
    coin = {"x": [0.5, 0.5, 1.5, 1.5] * 10, "y": ["a", "b"] * 20}
    with pytest.raises(JobFailed, match="no better than chance"):
        client.train(coin, "y", learner={"method": "adaboost"}, test_fraction=0)


def test_an_address_without_a_service_fails_at_once_and_hides_its_password():
    with pytest.raises(Unreachable, match="ensembled serve") as caught:
        Client(f"http://me:secret@127.0.0.1:{free_port()}", retry_seconds=3600).models()
    assert "secret" not in str(caught.value)
    with pytest.raises(ValueError, match="must be an address"):
        Client("localhost:8000")
