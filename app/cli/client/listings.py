"""`ensembled datasets`, `jobs` and `models`: lists, and one of each in full."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from app.cli.client.connection import connect
from app.cli.client.options import Json, Limit
from app.cli.client.output import Document, note, print_json, print_rows, print_table, say, warn

Columns = dict[str, Callable[[Document], object]]

_SCORED_ON = {
    "train": "training",
    "test": "test",
    "oob": "out of bag",
    "out_of_fold": "out of fold",
    "cv": "cross-validated",
}
_DATASETS: Columns = {
    "name": lambda dataset: dataset["name"],
    "rows": lambda dataset: dataset["n_rows"],
    "columns": lambda dataset: dataset["n_columns"],
}
_JOBS: Columns = {
    "kind": lambda job: job["kind"],
    "name": lambda job: job["name"],
    "method": lambda job: job["method"],
    "state": lambda job: job["state"],
    "progress": lambda job: job["progress"],
    "shards": lambda job: job["shards"],
    "created": lambda job: job["created_at"][:19],
}
_MODELS: Columns = {
    "model": lambda model: f"{model['name']}@{model['version']}",
    "aliases": lambda model: " ".join(model["aliases"]),
    "method": lambda model: model["learner"]["method"],
    "test_error": lambda model: (model["metrics"]["test"] or {}).get("error"),
    "metric": lambda model: model["metric"],
    "test_metric": lambda model: (model["metrics"]["test"] or {}).get(model["metric"]),
    "tested_on": lambda model: model["split"]["fingerprint"][:6],
}

OfDataset = Annotated[str | None, typer.Option(help="Only those of this dataset.")]


def datasets(
    dataset: Annotated[str | None, typer.Argument(help="A dataset's id or name.")] = None,
    limit: Limit = 100,
    json: Json = False,
) -> None:
    """List the datasets, or show how one's columns were understood."""
    with connect() as client:
        if dataset:
            (print_json if json else _print_dataset)(client.dataset(dataset).json)
        else:
            _print_page(client.datasets(limit=limit), _DATASETS, json)


def jobs(
    job: Annotated[str | None, typer.Argument(help="A job's id.")] = None,
    state: Annotated[str | None, typer.Option(help="Only those in this state.")] = None,
    dataset: OfDataset = None,
    limit: Limit = 100,
    json: Json = False,
) -> None:
    """List the jobs, or show one."""
    with connect() as client:
        if job:
            (print_json if json else _print_job)(client.job(job).json)
        else:
            table = dataset and client.dataset(dataset)
            _print_page(client.jobs(limit=limit, state=state, dataset_id=table), _JOBS, json)


def models(
    model: Annotated[str | None, typer.Argument(help="A model's name or id.")] = None,
    name: Annotated[str | None, typer.Option(help="Only the versions of this name.")] = None,
    dataset: OfDataset = None,
    sort: Annotated[
        str | None, typer.Option(help="newest, metric for each one's own, or a metric's name.")
    ] = None,
    limit: Limit = 100,
    json: Json = False,
) -> None:
    """List the models, or show one's errors."""
    with connect() as client:
        if not model:
            table = dataset and client.dataset(dataset)
            page = client.models(limit=limit, name=name, dataset_id=table, sort=sort)
            _print_page(page, _MODELS, json)
            return
        found = client.model(model)
        if json:
            print_json(found.json)
            return
        warn(found.warnings)
        print_model(found.json)


def print_model(model: Document) -> None:
    members = f" of {model['n_members']:,} members" if model["n_members"] > 1 else ""
    aim = f"predicting {model['target']}" if model["target"] else "scoring how unusual a row is"
    say(
        f"{model['name']}@{model['version']}: {model['learner']['method']}{members}, {aim} "
        f"from {len(model['features']):,} features. Fitted in {model['fit_seconds']:.2f} s."
    )
    for ignored in model["ignored"]:
        say(f"Left out {ignored['name']}: {ignored['reason']}")
    say(model["split"]["reason"] + " It was then fitted again on every row." * model["refit"])
    if model["threshold"] is not None:
        say(f"It says {model['positive']} from a probability of {model['threshold']:.3g}.")
    metrics = model["metrics"]
    scored = {label: metrics[key] for key, label in _SCORED_ON.items() if metrics.get(key)}
    first = next(iter(scored.values()))
    figures = [name for name, value in first.items() if isinstance(value, int | float)]
    figures = [name for name in figures if name != "rmse"]  # It is the same as the error.
    columns = {label: [own.get(figure) for figure in figures] for label, own in scored.items()}
    error = "error (share wrong)" if model["classes"] else "error (RMSE)"
    names = [{"n_rows": "rows", "error": error}.get(figure, figure) for figure in figures]
    say()
    print_table({"": names, **columns})


def _print_page(page: Any, columns: Columns, as_json: bool) -> None:
    items = [item.json for item in page]
    if as_json:
        print_json({"items": items, "total": page.total})
        return
    cells = {name: list(map(cell, items)) for name, cell in columns.items()}
    print_rows({"id": [item["id"] for item in items], **cells})
    if len(items) < page.total:
        note(f"These are {len(items):,} of {page.total:,}. --limit lists more.")


def _print_dataset(dataset: Document) -> None:
    note(f"{dataset['name']}: {dataset['n_rows']:,} rows.")
    warn(dataset["warnings"])
    fields, columns = ("name", "type", "n_missing", "n_distinct"), dataset["columns"]
    table = {field: [column[field] for column in columns] for field in fields}
    print_rows(table | {"examples": [", ".join(column["examples"][:3]) for column in columns]})


def _print_job(job: Document) -> None:
    for field, value in job.items():
        if value is not None:
            say(f"{field}: {value}")
