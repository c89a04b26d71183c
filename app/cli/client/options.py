"""The arguments and options that several commands take."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import typer


def column(help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar="COLUMN", help=help)


def settings(flag: str, help: str) -> Any:
    return typer.Option(flag, metavar="NAME=VALUE", help=f"{help} Repeatable.")


def table_file(help: str) -> Any:
    help = f"{help} - is standard input."
    return typer.Argument(exists=True, dir_okay=False, allow_dash=True, help=help)


Json = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
Limit = Annotated[int, typer.Option(min=1, help="The most rows to list.")]
ModelRef = Annotated[str, typer.Argument(help="A model's name, NAME@VERSION, NAME@ALIAS or id.")]
DatasetRef = Annotated[str, typer.Argument(help="A dataset's id or name.")]
InPlaceOfFile = Annotated[
    str | None, typer.Option(help="An uploaded dataset's id or name, in place of FILE.")
]
Read = Annotated[
    list[str] | None,
    settings("--read", "How to read the file, as in decimal=, or type=zip:categorical."),
]


def passed_on(context: typer.Context, *own: str) -> dict[str, Any]:
    """The options that were given, but for the command's `own`. They have the API's names."""
    return {
        name: value
        for name, value in context.params.items()
        if name not in own and value not in (None, (), [])
    }


def as_query(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    query = defaultdict(list)
    for name, value in _split(pairs, flag):
        query[name].append(value)
    return {name: values[0] if len(values) == 1 else values for name, values in query.items()}


def as_fields(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    return {name: parsed(value) for name, value in _split(pairs, flag)}


def parsed(value: str) -> Any:
    """A value as JSON if it is that, and else as text."""
    try:
        return json.loads(value, parse_constant=str)
    except ValueError:
        return value


def source(file: Path) -> Path | BinaryIO:
    return sys.stdin.buffer if str(file) == "-" else file


def require_one(file: Path | None, dataset: str | None) -> None:
    if (file is None) == (dataset is None):
        raise typer.BadParameter("Give either FILE or --dataset.")


def _split(pairs: list[str] | None, flag: str) -> list[tuple[str, str]]:
    parts = [pair.partition("=") for pair in pairs or []]
    if not all(name and equals for name, equals, _ in parts):
        raise typer.BadParameter("Write it as NAME=VALUE.", param_hint=flag)
    return [(name, value) for name, _, value in parts]
