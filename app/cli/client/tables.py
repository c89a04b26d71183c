"""`ensembled upload`, `download` and `revise`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.client import options
from app.cli.client.connection import connect
from app.cli.client.output import print_json, say

if TYPE_CHECKING:
    from client.ensembled_client import Dataset

Name = Annotated[str | None, typer.Option(help="What to call the dataset.")]
Output = Annotated[
    Path | None,
    typer.Option(dir_okay=False, help="Write to this file: Parquet if so named, and else CSV."),
]


def upload(
    files: Annotated[list[Path], options.table_file("The table, or its parts in order.")],
    name: Name = None,
    read: options.Read = None,
    json: options.Json = False,
) -> None:
    """Store a table, and print its id. In several files, it may be of any size."""
    query = {"name": name} | options.as_query(read, "--read")
    with connect() as client:
        _print_new(client.upload_parts(map(options.source, files), **query), json)


def download(
    dataset: options.DatasetRef,
    output: Output = None,
    format: Annotated[str | None, typer.Option(help="csv or parquet.")] = None,
) -> None:
    """Write a dataset as it was understood, to a file or standard output."""
    with connect() as client:
        save(client.dataset(dataset), output, format)


def revise(
    dataset: options.DatasetRef,
    append: Annotated[
        str | None, typer.Option(metavar="FILE|DATASET", help="Add this table's rows.")
    ] = None,
    cells: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="ROW:COLUMN=VALUE",
            help="Change a cell; with no value, empty it. Rows count from 0. Repeatable.",
        ),
    ] = None,
    drop: Annotated[
        list[int] | None, typer.Option(metavar="ROW", help="Leave this row out. Repeatable.")
    ] = None,
    name: Name = None,
    json: options.Json = False,
) -> None:
    """Make a new dataset from one, with rows added, mended or dropped, and print its id."""
    changes = list(map(_change, cells or [])) or None
    with connect() as client:
        added = client.dataset(append) if append and not Path(append).is_file() else append
        revised = client.dataset(dataset).revise(append=added, set=changes, drop=drop, name=name)
    _print_new(revised, json)


def save(dataset: "Dataset", output: Path | None, format: str | None = None) -> None:
    dataset.download(output or sys.stdout.buffer, format)


def _change(written: str) -> dict[str, Any]:
    place, equals, value = written.partition("=")
    row, _, column = place.partition(":")
    if not (row.isdecimal() and column and equals):
        raise typer.BadParameter("Write it as ROW:COLUMN=VALUE.", param_hint="--set")
    return {"row": int(row), "column": column, "value": value or None}


def _print_new(dataset: "Dataset", as_json: bool) -> None:
    if as_json:
        print_json(dataset.json)
    else:
        say(dataset.id)
