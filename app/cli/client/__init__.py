"""The commands that talk to a running service, through the Python client."""

import typer

from app.cli.client import changes, listings, predicting, reports, tables, training


def register(commands: typer.Typer) -> None:
    for command in (
        training.train,
        predicting.predict,
        predicting.score,
        reports.report,
        reports.outliers,
        changes.promote,
        changes.export,
        tables.upload,
        tables.download,
        tables.revise,
        listings.datasets,
        listings.jobs,
        listings.models,
        changes.cancel,
        changes.delete,
    ):
        commands.command()(command)
