"""Logs, metrics, several API processes, and starting up."""

import json
import socket
import sys
from contextlib import closing

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.settings import Settings
from tests.harness import Server, calls, wait_until
from tests.harness.processes import ENSEMBLED, ROOT, is_gone, run


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("several"), ["--workers", "2"])) as server:
        # A connection for each call, so that both processes get some.
        server.client.headers["Connection"] = "close"
        yield server.start()


def figure(server, name, **labels):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and s.labels.items() >= labels.items())


@pytest.mark.slow
def test_metrics_add_up_over_the_processes(several):
    model_id = calls.train(several, calls.upload(several), name="counted")
    processes, n_calls = set(), 0

    def both_have_answered():
        nonlocal n_calls
        processes.add(calls.ask(several, model_id, n_rows=3).headers["x-request-id"].split("-")[0])
        n_calls += 1
        return len(processes) == 2

    wait_until(both_have_answered)
    route = {"route": "/api/v1/models/{ref}/predict", "status": "200"}
    wait_until(
        lambda: figure(several, "ensembled_request_duration_seconds_count", **route) == n_calls
    )
    for _ in range(5):
        assert figure(several, "ensembled_predictions_total", model="counted") == 3 * n_calls
        assert figure(several, "ensembled_jobs_ended_total", state="succeeded") == 1


def test_each_route_has_one_label_of_its_own(sqlite_server):
    def counts():
        name = "ensembled_request_duration_seconds_count"
        return [figure(sqlite_server, name, route=route, status="404") for route in routes]

    routes = ["/api/v1/models/{ref}/predict", "/api/v1/models/{ref}", "/models/{ref}"]
    before = counts()
    for query in ("", "?coverage=0.9"):
        sqlite_server.client.post(f"/api/v1/models/none/predict{query}", json={"rows": [{"a": 1}]})
    for path in ("/api/v1/models/none", "/models/none"):
        sqlite_server.client.get(path)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 1]


@pytest.mark.slow
def test_no_process_outlives_the_service_however_it_ends(several):
    assert len(several.process.workers()) == 1
    others = several.process.descendants()
    assert several.stop() == 0
    others += several.start().process.descendants()
    several.process.kill(everything=False)
    wait_until(lambda: all(map(is_gone, others)))


def test_a_request_can_be_followed_through_the_log_to_its_worker(sqlite_server):
    server = sqlite_server
    order = {"dataset_id": calls.upload(server), "target": "y"}
    reply = server.client.post("/api/v1/jobs", json=order, headers={"X-Request-ID": "trace-1"})
    assert reply.headers["x-request-id"] == "trace-1"
    ids = {"request_id": "trace-1", "job_id": calls.ok(reply, 202)["id"]}
    wait_until(lambda: server.process.lines("Job succeeded", **ids))
    assert server.process.lines("Request", request_id="trace-1", path="/api/v1/jobs", status=202)
    assert all(json.loads(line)["level"] for line in server.log.splitlines())


def test_a_traceback_is_logged_without_the_values_that_it_quotes():
    program = """if True:
        import logging, sys
        from app import logs, settings
        logs.configure(settings.Settings())
        try:
            float(sys.argv[1])
        except ValueError:
            logging.getLogger("app").exception("Failed")
    """
    line = json.loads(run([sys.executable, "-c", program, "private"], {}).stderr)
    assert line["traceback"].endswith("ValueError")
    assert "private" not in str(line)


@pytest.mark.parametrize(
    ("command", "settings", "words"),
    [
        ("serve", {"threads": "many"}, "ENSEMBLED_THREADS: Input should be a valid integer"),
        ("serve", {"database_url": "mysql://u:secret@h/d"}, "ENSEMBLED_DATABASE_URL: expected"),
        ("serve", {"api_key": "a secret", "predict_key": "a secret"}, "predict key must differ"),
        ("serve", {"api_key": ""}, "ENSEMBLED_API_KEY is empty"),
        ("scheduler", {}, "Make them once with `ensembled certificates`"),
    ],
)
def test_a_wrong_setting_is_one_clear_line(tmp_path, command, settings, words):
    done = run([*ENSEMBLED, command, "--port", "0"], settings | {"data_dir": tmp_path})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert words in done.stderr
    assert "secret" not in done.stderr.replace(str(tmp_path), "")


@pytest.mark.slow
def test_a_port_in_use_is_one_clear_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run(
            [*ENSEMBLED, "serve", "--port", str(taken.getsockname()[1])], {"data_dir": tmp_path}
        )
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Choose another --host or --port" in done.stderr


def test_help_imports_nothing_heavy():
    imported = run([sys.executable, "-X", "importtime", *ENSEMBLED[1:], "--help"], {}).stderr
    packages = {line.split("|")[-1].strip().split(".")[0] for line in imported.splitlines()}
    assert "typer" in packages
    assert not packages & {"numpy", "pydantic", "sqlalchemy", "distributed", "fastapi", "httpx"}


def test_every_setting_is_in_the_docs():
    docs = "".join(
        (ROOT / "docs" / page).read_text() for page in ("deployment.md", "reliability.md")
    )
    assert [
        name for name in Settings.model_fields if f"ENSEMBLED_{name.upper()}`" not in docs
    ] == []
