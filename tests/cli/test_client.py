"""The client commands, as processes, against the real service."""

import csv
import io
import json
import os
import pty
import runpy
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from typer.main import get_command

from app.cli import commands
from app.ingest import ReadOptions
from app.schemas.jobs import JobRequest
from app.services.predictions import PredictOptions
from app.services.reports import REPORTS
from tests.api import tables
from tests.api.calls import Api
from tests.harness import wait_until
from tests.harness.postgres import free_port
from tests.harness.processes import ENSEMBLED, ROOT, environment

PLANTS = ROOT / "examples/plants.csv"
GENERATOR = runpy.run_path(str(ROOT / "examples/make_plants.py"))


def start(url, *arguments, settings=None, **options):
    options = {
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "stdin": subprocess.PIPE,
    } | options
    env = environment({"url": url, "COLUMNS": 120, "TERM": "xterm", **(settings or {})})
    return subprocess.Popen(
        [*ENSEMBLED, *map(str, arguments)], cwd=ROOT, env=env, text=True, **options
    )


def run(url, *arguments, stdin="", **settings):
    with start(url, *arguments, settings=settings) as process:
        out, err = process.communicate(stdin, timeout=180)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def on_terminal(url, *arguments):
    ours, theirs = pty.openpty()
    with start(url, *arguments, stdout=theirs, stderr=theirs), os.fdopen(ours, "rb", 0) as terminal:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while piece := terminal.read(4096):
                shown += piece
    return shown.decode()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture(scope="module")
def url(sqlite_server):
    return sqlite_server.url


@pytest.fixture(scope="module")
def trained(url):
    done = run(url, "train", PLANTS, "--target", "species", "--name", "cli-plants")
    assert done.returncode == 0, done.stderr
    return done


def test_train_prints_the_errors_and_what_to_run_next(trained, sqlite_server):
    metrics = sqlite_server.client.get("/api/v1/models/cli-plants@1").json()["metrics"]
    line = next(line for line in trained.stdout.splitlines() if line.startswith("error"))
    assert line.split()[-3:] == [
        f"{metrics[rows]['error']:.4g}" for rows in ("train", "test", "oob")
    ]
    assert f"ensembled predict cli-plants@1 {PLANTS}" in trained.stdout


def test_train_passes_its_options_on(url, tmp_path):
    header, *lines = PLANTS.read_text().splitlines(keepends=True)
    training, test = tmp_path / "training.csv", tmp_path / "test.csv"
    training.write_text(header + "".join(lines[100:]))
    test.write_text(header + "".join(lines[:100]))
    done = run(
        *(url, "train", training, "--target", "height_cm", "--method", "bagging", "--json"),
        *("--set", "n_estimators=3", "--set", 'estimator={"method": "linear"}'),
        *("--exclude", "sown", "--read", "type=petals:categorical", "--test", test),
    )
    model = json.loads(done.stdout)
    assert (model["n_members"], model["learner"]["estimator"]["method"]) == (3, "linear")
    assert "sown" not in model["features"]
    assert model["metrics"]["test"]["n_rows"] == 100
    columns = rows_of(run(url, "datasets", model["dataset_id"]).stdout)
    assert {column["name"]: column["type"] for column in columns}["petals"] == "categorical"


@pytest.mark.usefixtures("trained")
def test_predict_in_a_pipe_gives_the_services_csv(url, sqlite_server):
    done = run(url, "predict", "cli-plants", "-", "--coverage", 0.9, stdin=PLANTS.read_text())
    reply = sqlite_server.client.post(
        "/api/v1/models/cli-plants/predict?coverage=0.9",
        content=PLANTS.read_bytes(),
        headers={"Accept": "text/csv", "Content-Type": "text/csv"},
    )
    assert rows_of(done.stdout) == rows_of(reply.text)
    assert len(rows_of(done.stdout)) == 400


@pytest.mark.usefixtures("trained")
def test_outliers_finds_the_examples_wrong_labels(url):
    done = run(url, "outliers", "cli-plants", "--sort", "label_doubt")
    _, wrong = GENERATOR["generate"]()
    assert len({int(row["row"]) for row in rows_of(done.stdout)} & set(wrong)) >= 7


@pytest.mark.usefixtures("trained")
def test_datasets_jobs_and_models_are_listed_and_shown(url):
    assert "cli-plants@1" in [row["model"] for row in rows_of(run(url, "models").stdout)]
    assert "plants.csv" in [row["name"] for row in rows_of(run(url, "datasets").stdout)]
    assert "predicting species" in run(url, "models", "cli-plants").stdout
    (job,) = json.loads(run(url, "jobs", "--json", "--limit", 1).stdout)["items"]
    assert f"id: {job['id']}" in run(url, "jobs", job["id"]).stdout


def test_users_text_steers_neither_a_terminal_nor_a_spreadsheet(url, tmp_path):
    file = tmp_path / "odd.csv"
    file.write_text("x,y\n" + "0.5,=1+1\n" * 200 + "1.5,[red]\x1b[2J\n" * 10)
    assert "Training" in on_terminal(url, "train", file, "--target", "y", "--name", "cli-odd")
    shown = on_terminal(url, "predict", "cli-odd", file)
    assert r"[red]\x1b[2J" in shown
    assert "\x1b[2J" not in shown
    assert rows_of(run(url, "predict", "cli-odd", file).stdout)[0]["prediction"] == "'=1+1"


def test_a_refusal_is_one_line_and_leaves_no_dataset(url, sqlite_server, tmp_path):
    file = tmp_path / "cli-refused.csv"
    file.write_bytes(PLANTS.read_bytes())
    done = run(url, "train", file, "--target", "specie")
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr.splitlines()[-1].endswith("Did you mean 'species'?")
    assert sqlite_server.client.get("/api/v1/datasets/cli-refused.csv").status_code == 404


def test_ctrl_c_cancels_the_job(url, sqlite_server):
    def states():
        reply = sqlite_server.client.get("/api/v1/jobs/cli-long")
        return reply.is_success and reply.json()["state"]

    slow = [
        "--method",
        "bagging",
        "--set",
        "n_estimators=900",
        "--set",
        'estimator={"method": "gradient_boosting", "early_stopping": false, "n_estimators": 100}',
    ]
    with start(
        *(url, "train", PLANTS, "--target", "species", "--name", "cli-long", *slow),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: states() == "running")
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    wait_until(lambda: states() == "cancelled")


def test_without_a_service_the_error_is_one_line():
    done = run(f"http://127.0.0.1:{free_port()}", "models")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 4
    assert "ensembled serve" in line


def test_the_key_comes_from_the_environment(launch):
    key = "a-key-that-is-long-enough"
    url = launch(api_key=key).url
    assert run(url, "models").returncode == 5
    assert run(url, "models", api_key=key).returncode == 0


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", *ENSEMBLED[1:], "train", "--help"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"httpx", "numpy", "rich.console"}


def test_a_list_in_a_pipe_loads_only_what_it_needs(url, trained):
    loaded = run(url, "models", PYTHONPROFILEIMPORTTIME=1).stderr.splitlines()
    names = {line.rpartition("|")[2].strip() for line in loaded}
    assert "httpx" in names and not names & {"numpy", "rich.console", "tqdm"}


def test_export_writes_the_services_onnx(url, trained, sqlite_server, tmp_path):
    assert run(url, "export", "cli-plants", "--output", tmp_path / "m.onnx").returncode == 0
    served = sqlite_server.client.get("/api/v1/models/cli-plants/onnx")
    assert (tmp_path / "m.onnx").read_bytes() == served.raise_for_status().content


def test_the_example_is_what_its_generator_makes():
    rows, _ = GENERATOR["generate"]()
    assert [list(row.values()) for row in rows_of(PLANTS.read_text())] == [
        list(map(str, row)) for row in rows
    ]


def test_every_option_of_the_api_has_a_flag():
    def flags(command):
        return {parameter.name for parameter in get_command(commands).commands[command].params}

    answering = set(PredictOptions.model_fields) - set(ReadOptions.model_fields)
    reporting = {name for report in REPORTS.values() for name in report.query.model_fields}
    assert set(JobRequest.model_fields) - flags("train") == {"dataset_id"}
    assert answering - flags("predict") == answering - flags("score") == set()
    assert reporting - flags("report") == {"wait"}


@pytest.mark.slow
def test_a_table_is_mended_and_its_model_judged_promoted_and_used(url, sqlite_server, tmp_path):
    def output(*arguments):
        done = run(url, *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    api, file = Api(sqlite_server), tmp_path / "table.csv"
    file.write_bytes(tables.as_csv(tables.mixed(150)))
    revised = output(
        "revise", output("upload", file), "--set", "1:y=no", "--set", "1:size=", "--drop", 0
    )
    rows = rows_of(output("download", revised))
    assert (len(rows), rows[0]["y"], rows[0]["size"]) == (149, "no", "")
    tripled = output("revise", output("upload", file, file), "--append", file)
    assert api.get(f"/datasets/{tripled}")["n_rows"] == 450

    api.alias(api.train(revised, name="cli-whole", learner={"method": "tree"})["id"], "production")
    shown = output(
        *("train", "--dataset", revised, "--target", "y", "--name", "cli-whole", "--cv", 2),
        *("--method", "logistic", "--time", "seen", "--no-refit", "--metric", "roc_auc"),
        *("--positive", "yes", "--costs", "false_positive=1", "--costs", "false_negative=5"),
    )
    assert output("promote", "cli-whole") == "cli-whole@2 is now production."
    model = api.get("/models/cli-whole")
    assert (model["split"]["column"], model["refit"], model["metric"]) == ("seen", False, "roc_auc")
    assert model["split"]["reason"] in shown and "cross-validated" in shown
    assert f"says yes from a probability of {model['threshold']:.3g}" in shown

    options = "cli-whole", file, "--keep", "colour", "--reasons", 1, "--threshold", 0.9
    scored, predicted = (rows_of(output(command, *options)) for command in ("score", "predict"))
    for column in ("colour", "prediction", "reason_1"):
        assert [row[column] for row in scored] == [row[column] for row in predicted]
    by_colour = rows_of(output("report", "cli-whole", "evaluation", file, "--by", "colour"))
    # The rows that it did not see: its test rows, the dropped one and the mended one.
    assert sum(int(row["n_rows"]) for row in by_colour) == model["metrics"]["test"]["n_rows"] + 2
    output("report", "cli-whole", "dependence", "--feature", "size", "--chart", tmp_path / "d.svg")
    assert (tmp_path / "d.svg").read_text().startswith("<svg")

    strange = output("train", file, "--task", "anomaly", "--name", "cli-strange")
    assert "isolation_forest" in strange
    assert len(rows_of(output("outliers", "cli-strange", "--limit", 3))) == 3
    assert run(url, "delete", "--dataset", revised).returncode == 3
    output("delete", "--dataset", revised, "--with-models")
    assert run(url, "models", "cli-whole").returncode == 3
