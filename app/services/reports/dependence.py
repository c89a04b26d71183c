"""How the prediction changes with one column, all else being as it is."""

from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, number, short, titled
from app.encoding import Label
from app.encoding.cells import cells_of
from app.errors import Invalid
from app.ingest import ColumnType
from app.ingest.messages import listed, quoted
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery, MeasuredOn, RowCount, RowKind
from app.services.reports.figures import class_number
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.arrays import Floats
from core.inspection.dependence import MOST_ROWS, partial_dependence
from core.model.stored import Stored
from core.runtime.context import Context

_DATE_AXIS = {"tickCount": 6, "format": "%Y-%m-%d"}


class DependenceQuery(DatasetQuery):
    feature: str = Field(description="One of the model's `features`.", examples=["height_cm"])
    label: str | None = Field(
        None,
        description="The class whose probability to follow. Default: the `positive` one of two, "
        "or else the one that moves most.",
        examples=["clover"],
    )
    points: int = Field(20, ge=2, le=100, description="The most values to try.", examples=[20])


class DependencePoint(BaseModel):
    value: Label | None = Field(description="What every row was given.", examples=[21.5])
    mean: float = Field(description="The rows' mean prediction.", examples=[0.42])
    low: float = Field(description="A tenth of the rows are predicted less.", examples=[0.1])
    high: float = Field(description="A tenth of the rows are predicted more.", examples=[0.8])


class DependenceReport(BaseModel):
    items: list[DependencePoint] = Field(
        description="Numbers and dates in rising order; otherwise the commonest first.",
        examples=[[]],
    )
    feature: str = Field(description="The column.", examples=["height_cm"])
    type: ColumnType = Field(description="Its type.", examples=["numeric"])
    label: Label | None = Field(
        description="The class whose probability this is, if there are classes.",
        examples=["clover"],
    )
    measured_on: MeasuredOn
    n_rows: RowCount


@dataclass(frozen=True, eq=False)
class DependenceCurves(Stored, tag="dependence_curves"):
    values: tuple[Label | None, ...]
    type: ColumnType
    curves: Floats
    """See `Dependence`."""
    measured_on: RowKind
    n_rows: int


class PartialDependence(ComputedReport[DependenceQuery, DependenceReport, DependenceCurves]):
    """How the prediction changes with one column, all else being as it is."""

    name, title = "dependence", "Dependence"
    query, reply, result = DependenceQuery, DependenceReport, DependenceCurves
    depends_on = ("feature", "points")

    def check(self, model: Model, query: DependenceQuery) -> None:
        if query.feature not in model.features:
            near = get_close_matches(query.feature[:200], model.features, 1)
            hint = (
                f"Did you mean {quoted(near[0])}?"
                if near
                else f"It has {listed(model.features, 20)}."
            )
            raise Invalid(f"This model has no feature {quoted(query.feature)}. {hint}")
        if query.label is not None:
            class_number(model.classes, query.label)

    def compute(
        self, source: ReportSource, query: DependenceQuery, context: Context
    ) -> DependenceCurves:
        features, given = source.model.schema.features, source.features(MOST_ROWS)
        column = [feature.name for feature in features].index(query.feature)
        model, training = source.model.fitted.model, source.samples.training.table
        found = partial_dependence(model, given.table, training, column, query.points, context)
        values = cells_of(features[column], found.grid, column, np.arange(len(found.grid)))
        return DependenceCurves(
            tuple(values), features[column].type, found.curves, given.kind, found.n_rows
        )

    def present(
        self, database: Database, model: Model, found: DependenceCurves, query: DependenceQuery
    ) -> DependenceReport:
        output = int(np.ptp(found.curves[0], axis=0).argmax())
        if query.label is not None:
            output = class_number(model.classes, query.label)
        elif model.classes and model.positive is not None:
            output = model.classes.index(model.positive)
        return DependenceReport(
            items=[
                DependencePoint(value=value, mean=mean, low=low, high=high)
                for value, (mean, low, high) in zip(
                    found.values, found.curves[..., output].T, strict=True
                )
            ],
            feature=query.feature,
            type=found.type,
            label=model.classes[output] if model.classes else None,
            measured_on=found.measured_on,
            n_rows=found.n_rows,
        )

    def chart(self, model: Model, report: DependenceReport, query: DependenceQuery) -> Spec:
        title = "Prediction" if report.label is None else f"Probability of {short(report.label)}"
        is_ordered = report.type in ("numeric", "datetime")
        chart = _curve(report, title) if is_ordered else _by_level(report, title)
        note = (
            f"The mean and the middle 80% of {report.n_rows:,} "
            f"{style.ROWS_NAMED[report.measured_on]} rows, when all are given each value"
        )
        return titled(model, f"Dependence on {short(report.feature)}", [note], chart)


def _curve(report: DependenceReport, title: str) -> Spec:
    x, rows = (
        number("value", short(report.feature), scale={"zero": False}),
        list(map(dict, report.items)),
    )
    if report.type == "datetime":
        x |= {"type": "temporal", "scale": {"type": "utc"}, "axis": _DATE_AXIS}
        for row in rows:
            row["value"] = row["value"] and int(np.datetime64(row["value"], "ms").astype(np.int64))
    band = {"y": number("low", title, scale={"zero": False}), "y2": {"field": "high"}}
    line = {"type": "line", "color": style.BLUE, "point": {"color": style.BLUE}}
    layers = [
        {"mark": {"type": "area", "color": style.SKY, "opacity": 0.3}, "encoding": band},
        {"mark": line, "encoding": {"y": number("mean", title)}},
    ]
    return data(rows) | {"width": style.WIDTH, "height": 360, "encoding": {"x": x}, "layer": layers}


def _by_level(report: DependenceReport, title: str) -> Spec:
    rows = [dict(item) | {"name": short(item.value)} for item in report.items[: style.MAX_BARS]]
    band = {"x": number("low", title, scale={"zero": False}), "x2": {"field": "high"}}
    dot = {"type": "point", "filled": True, "color": style.BLUE, "size": 70, "opacity": 1}
    layers = [
        {"mark": {"type": "bar", "color": style.SKY, "opacity": 0.3, "size": 10}, "encoding": band},
        {"mark": dot, "encoding": {"x": number("mean", title)}},
    ]
    size = {"width": style.WIDTH, "height": {"step": 24}}
    return data(rows) | size | {"encoding": {"y": style.BY_NAME}, "layer": layers}
