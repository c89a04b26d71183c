"""`ensembled train`: upload, train, and say what came of it."""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.client import options
from app.cli.client.connection import connect
from app.cli.client.listings import print_model
from app.cli.client.options import column, settings
from app.cli.client.output import print_json, say


def train(
    context: typer.Context,
    file: Annotated[Path | None, options.table_file("The table to learn from.")] = None,
    target: Annotated[str | None, column("The column to predict.")] = None,
    method: Annotated[
        str | None,
        typer.Option(help="Such as auto, gradient_boosting or search. By default, a forest."),
    ] = None,
    learner: Annotated[
        list[str] | None, settings("--set", "An option of the method, as in n_estimators=200.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The model's name.")] = None,
    task: Annotated[
        str | None, typer.Option(help="classification, regression, or with no target, anomaly.")
    ] = None,
    features: Annotated[
        list[str] | None, column("Learn only from these. Repeatable.", "--feature")
    ] = None,
    exclude: Annotated[list[str] | None, column("Leave this out. Repeatable.")] = None,
    weight: Annotated[str | None, column("The row weights.")] = None,
    exposure: Annotated[str | None, column("What multiplies an expected count or amount.")] = None,
    group: Annotated[str | None, column("Keep rows with the same value together.")] = None,
    time: Annotated[
        str | None, column("Test on the latest rows by this. It is found unless it is false.")
    ] = None,
    test_fraction: Annotated[float | None, typer.Option(help="The share to hold out.")] = None,
    test: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="A table to test on, with no holdout."),
    ] = None,
    test_dataset_id: Annotated[
        str | None, typer.Option("--test-dataset", help="The same, already uploaded.")
    ] = None,
    cv: Annotated[int | None, typer.Option(help="Also measure on this many folds.")] = None,
    metric: Annotated[
        str | None, typer.Option(help="What ranks models, such as brier, roc_auc or mae.")
    ] = None,
    refit: Annotated[
        bool | None, typer.Option(help="After measuring, fit again on every row.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class that thresholds are about.")
    ] = None,
    costs: Annotated[
        list[str] | None,
        settings("--costs", "What a false_positive or a false_negative costs, for a threshold."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model.")] = None,
    dataset: options.InPlaceOfFile = None,
    read: options.Read = None,
    json: options.Json = False,
) -> None:
    """Upload a table, train a model and print its errors. Ctrl-C cancels the job."""
    options.require_one(file, dataset)
    if target is None and task != "anomaly":
        raise typer.BadParameter("Give --target COLUMN, or --task anomaly.")
    fields: dict[str, Any] = options.passed_on(context, "file", "dataset", "method", "json") | {
        "read": options.as_query(read, "--read"),
        "costs": options.as_fields(costs, "--costs") or None,
        "time": False if time == "false" else time,
    }
    if method or learner:
        method = method or ("random_forest" if target else "isolation_forest")
        fields["learner"] = {"method": method, **options.as_fields(learner, "--set")}
    with connect() as client:
        data = options.source(file) if file else client.dataset(str(dataset))
        model = client.train(data, **fields)
    if json:
        print_json(model.json)
        return
    print_model(model.json)
    ref = shlex.quote(f"{model.name}@{model.version}")
    say()
    say("Next:")
    say(f"  ensembled predict {ref} {shlex.quote(str(file or 'FILE'))}")
    say(f"  ensembled outliers {ref}{' --sort label_doubt' if target else ''}")
    say(f"  ensembled promote {ref}")
