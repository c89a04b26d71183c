"""The commands that run the service and the parts of a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from app.errors import Refusal

if TYPE_CHECKING:
    from app.settings import Settings

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]


def register(commands: typer.Typer) -> None:
    for command in (serve, scheduler, worker, cluster, certificates):
        commands.command()(command)


def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="The number of API processes.")] = 1,
) -> None:
    """Run the whole service. Its settings are ENSEMBLED_* variables."""
    with _settings() as settings:
        from app.cli.api_processes import run_api

        run_api(settings, host, port, workers)


def scheduler(host: Host = "127.0.0.1", port: Port = 8786) -> None:
    """Run a cluster's scheduler."""
    with _settings() as settings:
        from app.cli.cluster_processes import run_scheduler

        run_scheduler(settings, host, port)


def worker(
    host: Annotated[
        str | None,
        typer.Option(help="The address to listen on. By default, the one facing the scheduler."),
    ] = None,
) -> None:
    """Run a worker for the cluster at ENSEMBLED_SCHEDULER."""
    with _settings() as settings:
        from app.cli.cluster_processes import run_worker

        run_worker(settings, host)


def cluster(
    here: Annotated[
        bool, typer.Option("--here", help="Fail unless one of them runs on this machine.")
    ] = False,
) -> None:
    """List the workers of the cluster at ENSEMBLED_SCHEDULER. Fails if it does not answer."""
    with _settings() as settings:
        from app.cli.cluster_admin import list_workers

        typer.echo(list_workers(settings, here))


def certificates(
    folder: Annotated[
        Path | None, typer.Argument(help="Where to put them. By default, ENSEMBLED_TLS_DIR.")
    ] = None,
    with_secrets: Annotated[
        bool,
        typer.Option(
            "--with-secrets", help="Also make an API key and a database password, as files."
        ),
    ] = False,
) -> None:
    """Make a cluster's certificates. Any that exist are kept."""
    with _settings() as settings:
        from app.cli.cluster_admin import make_credentials

        for line in make_credentials(folder or settings.certificates_dir, with_secrets):
            typer.echo(line)


@contextmanager
def _settings() -> Iterator["Settings"]:
    """Gives the settings, and turns a reason not to start into one line and exit code 1."""
    from pydantic import ValidationError

    from app.settings import Settings

    try:
        settings = Settings()
    except ValidationError as error:
        first = error.errors()[0]
        name = "".join(f"ENSEMBLED_{part}: ".upper() for part in first["loc"][:1])
        _fail(name + first["msg"].removeprefix("Value error, "))
    try:
        yield settings
    except (Refusal, OSError) as error:
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(1)
