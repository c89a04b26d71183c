"""The commands that talk to a running service. They load httpx and Rich only when they run."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the service's reply as JSON.")]
Limit = Annotated[int, typer.Option(min=1, help="The most rows to list.")]
Model = Annotated[str, typer.Argument(help="A model's name, NAME@VERSION, NAME@ALIAS or id.")]
ReadOptions = Annotated[
    list[str] | None,
    typer.Option(
        "--read",
        metavar="OPTION=VALUE",
        help="How to read the file, as in decimal=, or type=zip:categorical. Repeatable.",
    ),
]


def register(commands: typer.Typer) -> None:
    for command in (train, predict, outliers, datasets, jobs, models):
        commands.command()(command)


def train(
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    file: Annotated[
        Path | None, typer.Argument(exists=True, dir_okay=False, help="The table to learn from.")
    ] = None,
    method: Annotated[
        str, typer.Option(help="Such as auto, gradient_boosting, adaboost, bagging or stacking.")
    ] = "random_forest",
    learner_options: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="OPTION=VALUE",
            help="An option of the method, as in n_estimators=200. Repeatable.",
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    task: Annotated[str | None, typer.Option(help="classification or regression.")] = None,
    features: Annotated[
        list[str] | None,
        typer.Option("--feature", metavar="COLUMN", help="Learn only from these. Repeatable."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave this out. Repeatable.")
    ] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="The row weights.")] = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Keep rows with the same value together.")
    ] = None,
    test_fraction: Annotated[float | None, typer.Option(help="The share to hold out.")] = None,
    test: Annotated[
        Path | None,
        typer.Option(
            exists=True, dir_okay=False, help="A table to test on, in place of a holdout."
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model.")] = None,
    dataset: Annotated[
        str | None, typer.Option(help="An uploaded dataset's id or name, in place of FILE.")
    ] = None,
    read: ReadOptions = None,
    json: Json = False,
) -> None:
    """Upload a table, train a model and print its errors. Ctrl-C cancels the job."""
    from app.cli.client import training

    if (file is None) == (dataset is None):
        raise typer.BadParameter("Give either FILE or --dataset.")
    options = {option: training.parsed(value) for option, value in _pairs(learner_options, "--set")}
    fields = {
        "dataset_id": dataset,
        "target": target,
        "learner": {"method": method, **options},
        "name": name,
        "task": task,
        "features": features,
        "exclude": exclude,
        "weight": weight,
        "group": group,
        "test_fraction": test_fraction,
        "seed": seed,
    }
    request = {field: value for field, value in fields.items() if value is not None}
    training.train(file, test, _pairs(read, "--read"), request, json)


def predict(
    model: Model,
    file: Annotated[
        Path,
        typer.Argument(
            exists=True, dir_okay=False, allow_dash=True, help="The rows; - is standard input."
        ),
    ],
    coverage: Annotated[
        float | None,
        typer.Option(help="Add intervals or label sets that hold this often, as in 0.9."),
    ] = None,
    neighbors: Annotated[
        int | None, typer.Option(help="Add this many of the most similar training rows.")
    ] = None,
    read: ReadOptions = None,
    json: Json = False,
) -> None:
    """Predict a file's rows: a table on a terminal, CSV in a pipe."""
    from app.cli.client import results

    extras = {"coverage": coverage, "neighbors": neighbors}
    query = [(option, str(value)) for option, value in extras.items() if value is not None]
    results.predict(model, file, query + _pairs(read, "--read"), json)


def outliers(
    model: Model,
    sort: Annotated[
        str, typer.Option(help="score for unusual rows, or label_doubt for doubtful labels.")
    ] = "score",
    label: Annotated[str | None, typer.Option(help="Only the rows of this class.")] = None,
    limit: Limit = 20,
    json: Json = False,
) -> None:
    """List the rows that a model finds unusual or mislabelled."""
    from app.cli.client import results

    query = [("sort", sort), ("limit", str(limit))] + ([] if label is None else [("label", label)])
    results.outliers(model, query, json)


def datasets(
    dataset: Annotated[str | None, typer.Argument(help="A dataset's id or name.")] = None,
    limit: Limit = 100,
    json: Json = False,
) -> None:
    """List the datasets, or show how one's columns were understood."""
    from app.cli.client import listings

    listings.show("datasets", dataset, limit, json)


def jobs(
    job: Annotated[str | None, typer.Argument(help="A job's id.")] = None,
    limit: Limit = 100,
    json: Json = False,
) -> None:
    """List the jobs, or show one."""
    from app.cli.client import listings

    listings.show("jobs", job, limit, json)


def models(
    model: Annotated[str | None, typer.Argument(help="A model's name or id.")] = None,
    limit: Limit = 100,
    json: Json = False,
) -> None:
    """List the models, or show one's errors."""
    from app.cli.client import listings

    listings.show("models", model, limit, json)


def _pairs(settings: list[str] | None, flag: str) -> list[tuple[str, str]]:
    parts = [setting.partition("=") for setting in settings or []]
    if not all(name and equals for name, equals, _ in parts):
        raise typer.BadParameter("Write it as OPTION=VALUE.", param_hint=flag)
    return [(name, value) for name, _, value in parts]
