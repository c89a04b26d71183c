"""`ensembled datasets`, `jobs` and `models`: lists, and one of each in full."""

from collections.abc import Callable

from app.cli.client.connection import connect, path
from app.cli.client.output import Document, note, print_json, print_rows, print_table, say, warn

_SCORED_ON = {"train": "training", "test": "test", "oob": "out of bag"}
_FIGURES = ("n_rows", "error", "balanced_error", "log_loss", "brier", "roc_auc", "mae", "r2")
_LISTED: dict[str, dict[str, Callable[[Document], object]]] = {
    "datasets": {
        "name": lambda dataset: dataset["name"],
        "rows": lambda dataset: dataset["n_rows"],
        "columns": lambda dataset: len(dataset["columns"]),
    },
    "jobs": {
        "kind": lambda job: job["kind"],
        "state": lambda job: job["state"],
        "progress": lambda job: job["progress"],
        "created": lambda job: job["created_at"][:19],
    },
    "models": {
        "model": lambda model: f"{model['name']}@{model['version']}",
        "aliases": lambda model: " ".join(model["aliases"]),
        "method": lambda model: model["learner"]["method"],
        "test_error": lambda model: (model["metrics"]["test"] or {}).get("error"),
    },
}


def show(kind: str, ref: str | None, limit: int, as_json: bool) -> None:
    with connect() as client:
        reply = (
            client.get(path(kind, ref)) if ref else client.get(path(kind), params={"limit": limit})
        )
    document = reply.json()
    if as_json:
        print_json(document)
    elif ref:
        {"datasets": _print_dataset, "jobs": _print_job, "models": print_model}[kind](document)
    else:
        items = document["items"]
        columns = {name: list(map(cell, items)) for name, cell in _LISTED[kind].items()}
        print_rows({"id": [item["id"] for item in items], **columns})
        if len(items) < document["total"]:
            note(f"These are {len(items):,} of {document['total']:,}. --limit lists more.")


def print_model(model: Document) -> None:
    members = f" of {model['n_members']:,} members" if model["n_members"] > 1 else ""
    say(
        f"{model['name']}@{model['version']}: {model['learner']['method']}{members}, predicting "
        f"{model['target']} from {len(model['features']):,} features. "
        f"Fitted in {model['fit_seconds']:.2f} s."
    )
    for ignored in model["ignored"]:
        say(f"Left out {ignored['name']}: {ignored['reason']}")
    warn(model["warnings"])
    scored = {
        label: model["metrics"][key] for key, label in _SCORED_ON.items() if model["metrics"][key]
    }
    figures = [figure for figure in _FIGURES if figure in scored["training"]]
    columns = {label: [metrics[figure] for figure in figures] for label, metrics in scored.items()}
    error = "error (share wrong)" if model["classes"] else "error (RMSE)"
    names = [{"n_rows": "rows", "error": error}.get(figure, figure) for figure in figures]
    say()
    print_table({"": names, **columns})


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
