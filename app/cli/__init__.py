"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import typer

from app.cli import client, server

commands = typer.Typer(
    name="ensembled",
    help="Boosting, bagging, forests and stacking, as a service.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
server.register(commands)
client.register(commands)


def main() -> None:
    commands(prog_name="ensembled")
