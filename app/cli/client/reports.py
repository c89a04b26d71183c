"""`ensembled report`, and `ensembled outliers` for the commonest."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from app.cli.client import options
from app.cli.client.connection import connect
from app.cli.client.options import column
from app.cli.client.output import Document, note, print_json, print_rows

_MOST_COLUMNS_SHOWN = 10

Sort = Annotated[
    str | None,
    typer.Option(help="For outliers: score, label_doubt, doubt_in_class or novelty."),
]
Label = Annotated[str | None, typer.Option(help="For outliers and dependence: only this class.")]


def report(
    context: typer.Context,
    model: options.ModelRef,
    name: Annotated[
        str,
        typer.Argument(
            metavar="REPORT",
            help="Such as evaluation, thresholds, calibration, importance, contributions, "
            "dependence, drift or outliers.",
        ),
    ],
    file: Annotated[Path | None, options.table_file("Another table to report on.")] = None,
    dataset_id: Annotated[
        str | None, typer.Option("--dataset", help="An uploaded dataset, in place of FILE.")
    ] = None,
    by: Annotated[str | None, column("For evaluation: a line for each value of this.")] = None,
    feature: Annotated[str | None, column("For dependence: the feature to vary.")] = None,
    false_positive: Annotated[
        float | None, typer.Option(help="For thresholds: what a false positive costs.")
    ] = None,
    false_negative: Annotated[
        float | None, typer.Option(help="For thresholds: what a false negative costs.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(metavar="CLASS", help="For thresholds: the class to flag.")
    ] = None,
    sort: Sort = None,
    label: Label = None,
    row: Annotated[int | None, typer.Option(help="For neighbors: the row, from 0.")] = None,
    bins: Annotated[int | None, typer.Option(help="For calibration: the number of bins.")] = None,
    strategy: Annotated[
        str | None, typer.Option(help="For calibration: quantile or uniform.")
    ] = None,
    points: Annotated[int | None, typer.Option(help="For dependence: the values to try.")] = None,
    rounds: Annotated[int | None, typer.Option(help="For bias-variance: the refits.")] = None,
    limit: Annotated[int | None, typer.Option(help="The most rows. By default, all.")] = None,
    offset: Annotated[int | None, typer.Option(help="Rows to skip.")] = None,
    more: Annotated[
        list[str] | None, options.settings("--set", "Any other option of the report.")
    ] = None,
    chart: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Write its chart to this SVG file instead.")
    ] = None,
    width: Annotated[int | None, typer.Option(help="The chart's width in pixels.")] = None,
    read: options.Read = None,
    json: options.Json = False,
) -> None:
    """Print any of a model's reports, or save its chart."""
    if file:
        options.require_one(file, dataset_id)
    query = options.passed_on(context, "model", "name", "file", "more", "chart", "read", "json")
    query |= options.as_query(more, "--set")
    query["read"] = options.as_query(read, "--read")
    with connect() as client:
        subject = client.model(model)
        data = options.source(file) if file else None
        if chart:
            subject.chart(name, data, **query).save(chart)
        else:
            _print_report(subject.report_json(name, data, **query), json)


def outliers(
    model: options.ModelRef,
    sort: Sort = None,
    label: Label = None,
    limit: options.Limit = 20,
    json: options.Json = False,
) -> None:
    """List the rows that a model finds unusual or mislabelled."""
    with connect() as client:
        found = client.model(model).report_json("outliers", sort=sort, label=label, limit=limit)
    _print_report(found, json)


def _print_report(document: Document, as_json: bool) -> None:
    from client.ensembled_client.reports import as_rows, flattened

    if as_json:
        print_json(document)
        return
    rows, rest = as_rows(document)
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not sys.stdout.isatty():
        print_rows({name: [row.get(name) for row in rows] for name in names})
        return
    names = [name for name in names if any(_is_brief(row.get(name)) for row in rows)]
    if rest is document:  # Its one row reads better as a column.
        print_rows({"": names, "value": [rows[0][name] for name in names]})
        return
    shown = [name for n, name in enumerate(names) if n < _MOST_COLUMNS_SHOWN or name == "reason_1"]
    print_rows({name: [row.get(name) for row in rows] for name in shown})
    for name, value in flattened(rest).items():
        if isinstance(value, int | float | str):
            note(f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}")


def _is_brief(value: object) -> bool:
    """A value or an interval, and not a table of its own."""
    parts = value if isinstance(value, list) else [value]
    return any(isinstance(part, int | float | str) for part in parts)
