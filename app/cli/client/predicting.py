"""`ensembled predict` and `ensembled score`."""

import sys
from json import loads
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client import options
from app.cli.client.connection import connect
from app.cli.client.output import note, print_bytes, print_json, print_table, warn
from app.cli.client.tables import Output, save

_MOST_ROWS_SHOWN = 1000
_MOST_CLASSES_SHOWN = 5
_OWN = "model", "file", "dataset", "read", "output", "json"

Keep = Annotated[list[str] | None, options.column("Copy this column to the answers. Repeatable.")]
Threshold = Annotated[
    float | None, typer.Option(help="Of two classes, give the positive one from this probability.")
]
Coverage = Annotated[
    float | None, typer.Option(help="Add intervals or label sets that hold this often, as in 0.9.")
]
Reasons = Annotated[int | None, typer.Option(help="Add this many features that moved it most.")]
Explain = Annotated[bool | None, typer.Option("--explain", help="Add each feature's contribution.")]
Novelty = Annotated[bool | None, typer.Option("--novelty", help="Add how strange each row is.")]
Neighbors = Annotated[int | None, typer.Option(help="Add this many similar training rows.")]


def predict(
    context: typer.Context,
    model: options.ModelRef,
    file: Annotated[Path, options.table_file("The rows.")],
    keep: Keep = None,
    threshold: Threshold = None,
    coverage: Coverage = None,
    reasons: Reasons = None,
    explain: Explain = None,
    novelty: Novelty = None,
    neighbors: Neighbors = None,
    read: options.Read = None,
    json: options.Json = False,
) -> None:
    """Predict a file's rows: a table on a terminal, CSV in a pipe."""
    query = options.passed_on(context, *_OWN) | options.as_query(read, "--read")
    with connect() as client:
        predictor, rows = client.model(model), options.source(file)
        if json:
            answer = loads(predictor.predict_as("application/json", rows, **query))
            warn(answer["warnings"])
            print_json(answer)
        elif sys.stdout.isatty():
            _print_briefly(predictor.predict_as("application/vnd.apache.parquet", rows, **query))
        else:
            print_bytes(predictor.predict_as("text/csv", rows, **query))


def score(
    context: typer.Context,
    model: options.ModelRef,
    file: Annotated[Path | None, options.table_file("The rows.")] = None,
    keep: Keep = None,
    threshold: Threshold = None,
    coverage: Coverage = None,
    reasons: Reasons = None,
    explain: Explain = None,
    novelty: Novelty = None,
    neighbors: Neighbors = None,
    name: Annotated[str | None, typer.Option(help="What to call the answers' dataset.")] = None,
    dataset: options.InPlaceOfFile = None,
    output: Output = None,
    read: options.Read = None,
    json: options.Json = False,
) -> None:
    """Predict a table of any size as a job, and store the answers as a dataset."""
    options.require_one(file, dataset)
    reading = options.as_query(read, "--read")
    with connect() as client:
        predictor = client.model(model)
        data = options.source(file) if file else client.dataset(str(dataset))
        scored = predictor.score(data, read=reading, **options.passed_on(context, *_OWN))
        note(f"Scored {scored.n_rows:,} rows, as dataset {scored.id}.")
        if output or not (json or sys.stdout.isatty()):
            save(scored, output)
    if json:
        print_json(scored.json)


def _print_briefly(parquet: bytes) -> None:
    """No more than fits a terminal."""
    from client.ensembled_client.frames import read_parquet

    table = read_parquet(parquet)
    columns: dict[str, list[Any]] = table.slice(0, _MOST_ROWS_SHOWN).to_pydict()
    by_class = [name for name in columns if name.startswith("probability_")]
    if len(by_class) > _MOST_CLASSES_SHOWN:
        columns["probability"] = list(map(max, *map(columns.pop, by_class)))
    headings = {name: f"p({name.removeprefix('probability_')})" for name in by_class}
    print_table({headings.get(name, name): cells for name, cells in columns.items()})
    if len(table) > _MOST_ROWS_SHOWN:
        note(f"These are {_MOST_ROWS_SHOWN:,} of {len(table):,} rows. Add `> FILE` for them all.")
