"""`ensembled train`: upload, submit, follow the job, and say what came of it."""

import json
import shlex
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import typer

from app.cli.client.connection import Exit, Query, connect, fail, path, send_file
from app.cli.client.listings import print_model
from app.cli.client.output import Document, note, print_json, progress_bars, say, warn

_POLL_SECONDS = 0.25
_WITH_PROXIMITIES = ("random_forest", "extra_trees")


def parsed(value: str) -> object:
    """An option's value as JSON if it is that, and else as text."""
    try:
        return json.loads(value, parse_constant=str)
    except ValueError:
        return value


def train(
    file: Path | None, test: Path | None, read: Query, request: Document, as_json: bool
) -> None:
    with connect() as client:
        # Datasets that no job came to use are taken away again.
        with ExitStack() as undo:
            for field, table in (("dataset_id", file), ("test_dataset_id", test)):
                if table:
                    request[field] = _upload(client, table, read)
                    undo.callback(_discard, client, request[field])
            job = client.post("/jobs", json=request).json()
            undo.pop_all()
        job = follow(client, job, "Training")
        model = client.get(path("models", job["model_id"])).json()
    if as_json:
        print_json(model)
        return
    print_model(model)
    ref = shlex.quote(f"{model['name']}@{model['version']}")
    say()
    say("Next:")
    say(f"  ensembled predict {ref} {shlex.quote(str(file or 'FILE'))}")
    if model["learner"]["method"] in _WITH_PROXIMITIES:
        sort = " --sort label_doubt" if model["classes"] else ""
        say(f"  ensembled outliers {ref}{sort}")


def follow(client: httpx.Client, job: Document, activity: str) -> Document:
    """Wait for a job to succeed. Ctrl-C cancels it."""
    try:
        with progress_bars() as bars:
            bar = bars.add_task("Queued", total=1)
            while job["state"] in ("queued", "running"):
                job = client.get(path("jobs", job["id"]), params={"wait": _POLL_SECONDS}).json()
                doing = "Queued" if job["state"] == "queued" else activity
                bars.update(bar, description=doing, completed=job["progress"], refresh=True)
    except KeyboardInterrupt:
        client.post(path("jobs", job["id"], "cancel"))
        note(f"Cancelled job {job['id']}.")
        raise typer.Exit(Exit.INTERRUPTED) from None
    if job["state"] != "succeeded":
        fail(job["error"] or f"Job {job['id']} was {job['state']}.", Exit.FAILED)
    return job


def _upload(client: httpx.Client, file: Path, read: Query) -> str:
    name = file.name.encode(errors="replace").decode()
    dataset = send_file(client, "/datasets", file, [("name", name), *read]).json()
    note(f"Read {name}: {dataset['n_rows']:,} rows, {len(dataset['columns']):,} columns.")
    warn(dataset["warnings"])
    return str(dataset["id"])


def _discard(client: httpx.Client, dataset_id: str) -> None:
    with suppress(httpx.TransportError):
        client.delete(path("datasets", dataset_id))
