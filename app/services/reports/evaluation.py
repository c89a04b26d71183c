"""How good a model is on some rows, overall and by segment, with confidence intervals."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, number, printed, short, titled
from app.encoding import Label
from app.errors import Invalid
from app.ingest.messages import listed, quoted
from app.schemas.common import Page
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery, PageQuery
from app.services.datasets import open_table
from app.services.reports.judged import Judged, JudgedOn, JudgingReport, judge
from app.services.reports.report import Written
from app.services.reports.segments import segments_of
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.arrays import Ints
from core.evaluation.metrics import AnyMetrics, figures_of, measure
from core.evaluation.uncertainty import affordable_blocks, confidence_intervals
from core.runtime.context import Context

_MAX_CONFUSION_CELLS = 2_000_000

Intervals = Annotated[
    dict[str, list[float | None] | None],
    Field(
        description="Each metric's 95% confidence interval, as `[low, high]`. An end is null "
        "where the rows put no bound on it.",
        examples=[{"error": [0.03, 0.14]}],
    ),
]


class EvaluationQuery(DatasetQuery, PageQuery):
    by: str | None = Field(
        None,
        description="Any column of the table. Adds `items`: the metrics of each of its values, or "
        "of each range or period where it has many.",
        examples=["soil"],
    )


class Measurement(BaseModel):
    metrics: AnyMetrics = Field(description="As in a model.")
    intervals: Intervals


class Segment(Measurement):
    value: Label | None = Field(description="Null for the rows that have none.", examples=["loam"])


class EvaluationReport(JudgedOn, Page[Segment], Measurement):
    """`items` is empty without `by`."""

    classes: list[Label] | None = Field(
        description="The model's classes, and then any that only these rows have.", examples=[None]
    )


class Evaluation(JudgingReport[EvaluationQuery, EvaluationReport, Written]):
    """The model's metrics on any stored table, overall and by segment, with 95% intervals."""

    name, title = "evaluation", "Evaluation"
    query, reply, result = EvaluationQuery, EvaluationReport, Written
    depends_on = ("by",)

    def compute(self, source: ReportSource, query: EvaluationQuery, context: Context) -> Written:
        judged = judge(source, context)
        segments = [] if query.by is None else _segments(source, judged, query.by)

        def measured(rows: Ints, n_segments: int = 1) -> Measurement:
            part, n_blocks = judged.part(rows), affordable_blocks(judged.sample, n_segments)
            intervals = confidence_intervals(*part, n_blocks, context.inner())
            return Measurement.model_validate({"metrics": measure(*part), "intervals": intervals})

        items: list[Segment] = []
        for value, rows in segments:
            context.advance(len(items) / (len(segments) + 1))
            items.append(Segment(value=value, **dict(measured(rows, len(segments)))))
        reply = EvaluationReport(
            **dict(measured(np.arange(len(judged.sample)))),
            **dict(judged.summary),
            items=items,
            total=len(items),
            classes=judged.classes,
        )
        return Written(reply.model_dump_json())

    def present(
        self, database: Database, model: Model, found: Written, query: EvaluationQuery
    ) -> EvaluationReport:
        reply = EvaluationReport.model_validate_json(found.json)
        return reply.model_copy(update={"items": reply.items[query.window]})

    def chart(self, model: Model, report: EvaluationReport, query: EvaluationQuery) -> Spec:
        notes = [f"On {report.described}. Lines are 95% confidence intervals."]
        if query.by is None:
            figures = figures_of(report.metrics)
            names = [
                name for name, value in figures.items() if value is not None and name != "rmse"
            ]
            panels = [_with_intervals([_point(name, report, name)], None) for name in names]
            return titled(model, "Evaluation", notes, {"vconcat": panels, "spacing": 8})
        shown, metric = report.items[: style.MAX_BARS], model.metric or "error"
        points = [_point(_segment_name(item), item, metric) for item in shown]
        chart = _with_intervals(points, metric)
        overall = figures_of(report.metrics)[metric]
        rule = {"type": "rule", "strokeDash": style.DASHES[1], "color": style.GREY}
        line = {"mark": rule, "encoding": {"x": number("value", metric)}}
        chart["layer"].insert(0, data([{"value": overall}]) | line)
        notes.insert(
            1, f"{len(shown)} of {report.total:,} segments. Dashed, all rows: {printed(overall)}."
        )
        return titled(model, f"Evaluation by {short(query.by)}", notes, chart)


def _segments(source: ReportSource, judged: Judged, by: str) -> list[tuple[Label | None, Ints]]:
    columns = open_table(source.database, judged.dataset_id)
    if by not in columns.names:
        raise Invalid(
            f"'by' is {quoted(by)}, but the columns are {listed(list(columns.names), 20)}."
        )
    segments = segments_of(by, columns[by], judged.positions)
    if len(segments) > (most := max(_MAX_CONFUSION_CELLS // judged.sample.n_outputs**2, 1)):
        raise Invalid(
            f"{quoted(by)} gives {len(segments):,} segments, and with so many classes 'by' takes "
            f"at most {most:,}. Choose a coarser column."
        )
    return segments


def _segment_name(item: Segment) -> str:
    name = "(missing)" if item.value is None else short(item.value)
    return f"{name} ({item.metrics.n_rows:,} rows)"


def _point(name: str, found: Measurement, metric: str) -> Spec:
    value = figures_of(found.metrics)[metric]
    low, high = found.intervals[metric] or (None, None)
    return {"name": f"{name}: {printed(value)}", "value": value, "low": low, "high": high}


def _with_intervals(points: list[Spec], title: str | None) -> Spec:
    y = style.BY_NAME
    span = {"x": number("low", title), "x2": {"field": "high"}, "y": y}
    dot = {"type": "circle", "size": 70, "color": style.BLUE, "opacity": 1}
    return data(points) | {
        "width": style.WIDTH - 120,
        "height": {"step": 22},
        "layer": [
            {"mark": {"type": "rule", "strokeWidth": 2, "color": style.SKY}, "encoding": span},
            {"mark": dot, "encoding": {"x": number("value", title), "y": y}},
        ],
    }
