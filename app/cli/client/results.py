"""`ensembled predict` and `ensembled outliers`."""

import json
import sys
from pathlib import Path
from typing import Any

import httpx

from app.cli.client.connection import Query, connect, path, send_file
from app.cli.client.output import (
    Document,
    note,
    print_bytes,
    print_json,
    print_rows,
    print_table,
    warn,
)
from app.cli.client.training import follow

_MOST_ROWS_SHOWN = 1000
_MOST_CLASSES_SHOWN = 5
_MOST_VALUES_SHOWN = 5


def predict(model: str, file: Path, query: Query, as_json: bool) -> None:
    as_csv = not (as_json or sys.stdout.isatty())
    with connect() as client:
        accept = "text/csv" if as_csv else "application/json"
        reply = send_file(client, path("models", model, "predict"), file, query, accept)
    if as_csv:
        warn(json.loads(reply.headers.get("X-Warnings", "[]")))
        print_bytes(reply.content)
        return
    answer = reply.json()
    warn(answer["warnings"])
    if as_json:
        print_json(answer)
        return
    columns = _brief_columns(answer)
    print_table({name: cells[:_MOST_ROWS_SHOWN] for name, cells in columns.items()})
    if (n_rows := len(answer["predictions"])) > _MOST_ROWS_SHOWN:
        note(f"These are {_MOST_ROWS_SHOWN:,} of {n_rows:,} rows. Add `> FILE` to get them all.")


def outliers(model: str, query: Query, as_json: bool) -> None:
    with connect() as client:
        url, params = path("models", model, "outliers"), [*query, ("wait", 1)]
        while (reply := client.get(url, params=params)).status_code == httpx.codes.ACCEPTED:
            follow(client, reply.json(), "Comparing rows")
    report = reply.json()
    if as_json:
        print_json(report)
        return
    items = report["items"]
    fields = (
        ["row", "score", "label_doubt", "label", "suggested"]
        if report["classes"]
        else ["row", "score", "label"]
    )
    columns = {field: [item[field] for item in items] for field in fields}
    names = list(items[0]["values"]) if items else []
    for name in names[: _MOST_VALUES_SHOWN if sys.stdout.isatty() else None]:
        columns[f"values.{name}" if name in columns else name] = [i["values"][name] for i in items]
    print_rows(columns)


def _brief_columns(answer: Document) -> dict[str, list[Any]]:
    """No more than fit a terminal."""
    columns: dict[str, list[Any]] = {"prediction": answer["predictions"]}
    classes, probabilities = answer["classes"] or [], answer["probabilities"]
    if len(classes) > _MOST_CLASSES_SHOWN:
        chosen = map(classes.index, answer["predictions"])
        columns["probability"] = [row[i] for row, i in zip(probabilities, chosen, strict=True)]
    else:
        for index, label in enumerate(classes):
            columns[f"p({label})"] = [row[index] for row in probabilities]
    if intervals := answer.get("intervals"):
        columns["low"], columns["high"] = map(list, zip(*intervals, strict=True))
    if sets := answer.get("sets"):
        columns["set"] = list(map(_as_list, sets))
    if neighbors := answer.get("neighbors"):
        columns["outlier_score"] = answer["outlier_scores"]
        columns["neighbors"] = [_as_list([one["row"] for one in found]) for found in neighbors]
    return columns


def _as_list(values: list[Any]) -> str:
    return json.dumps(values, ensure_ascii=False, separators=(",", ":"))
