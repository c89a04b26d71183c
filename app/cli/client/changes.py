"""`ensembled promote`, `export`, `cancel` and `delete`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.client import options
from app.cli.client.connection import connect
from app.cli.client.output import say


def promote(
    model: options.ModelRef,
    alias: Annotated[str, typer.Option(help="The alias to point at it.")] = "production",
    remove: Annotated[bool, typer.Option("--remove", help="Take the alias off it.")] = False,
) -> None:
    """Point an alias at a version. A bare name means the version in production."""
    with connect() as client:
        # A bare name would mean the version that already has the alias.
        is_bare = not remove and "@" not in model and client.model(model).id != model
        version = client.model(f"{model}@latest" if is_bare else model)
        (version.demote if remove else version.promote)(alias)
    say(f"{version.name}@{version.version} is {'no longer' if remove else 'now'} {alias}.")


def export(
    model: options.ModelRef,
    output: Annotated[Path | None, typer.Option(dir_okay=False, help="The file to write.")] = None,
) -> None:
    """Write a tree model as ONNX, to a file or a pipe."""
    if output is None and sys.stdout.isatty():
        raise typer.BadParameter("ONNX is not text. Give --output FILE.")
    with connect() as client:
        client.model(model).download(output or sys.stdout.buffer)


def cancel(job: Annotated[str, typer.Argument(help="A job's id, or its model's name.")]) -> None:
    """Stop a job."""
    with connect() as client:
        ended = client.job(job).cancel()
    say(f"Job {ended.id}: {ended.state}.")


def delete(
    model: Annotated[str | None, typer.Option(help="One version of a model.")] = None,
    dataset: Annotated[str | None, typer.Option(help="A dataset's id or name.")] = None,
    with_models: Annotated[
        bool, typer.Option("--with-models", help="Also delete the models that use the dataset.")
    ] = False,
) -> None:
    """Delete a model or a dataset."""
    if (model is None) == (dataset is None):
        raise typer.BadParameter("Give either --model or --dataset.")
    with connect() as client:
        if dataset:
            table = client.dataset(dataset)
            table.delete(with_models=with_models or None)
            say(f"Deleted dataset {table.id}, {table.name}.")
        else:
            version = client.model(str(model))
            version.delete()
            say(f"Deleted {version.name}@{version.version}.")
