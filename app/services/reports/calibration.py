"""Whether predictions mean what they say: the mean prediction against the mean outcome, in bins."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, number, printed, short, titled
from app.encoding import Label
from app.errors import Invalid
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery
from app.services.reports.judged import Judged, JudgedOn, JudgingReport, judge
from app.services.reports.report import Written
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.arrays import Array, Floats
from core.runtime.context import Context


class CalibrationQuery(DatasetQuery):
    bins: int = Field(10, ge=2, le=100, description="The most bins.", examples=[10])
    strategy: Literal["quantile", "uniform"] = Field(
        "quantile",
        description="Bins with equally many rows, or equal stretches of probability.",
        examples=["quantile"],
    )


class Bin(BaseModel):
    predicted: float = Field(description="The mean prediction of its rows.", examples=[0.21])
    observed: float = Field(description="Their mean outcome.", examples=[0.25])
    n_rows: int = Field(description="Its rows.", examples=[8])


class CalibrationReport(JudgedOn):
    items: list[Bin] = Field(description="By rising prediction. None is empty.", examples=[[]])
    positive: Label | None = Field(
        description="Of two classes, the one whose probability this is about. With more, it is "
        "about each row's likeliest class, and in regression about the value.",
        examples=[None],
    )
    calibration_error: float = Field(
        description="The mean over rows of the gap between `predicted` and `observed`.",
        examples=[0.03],
    )


class Calibration(JudgingReport[CalibrationQuery, CalibrationReport, Written]):
    """Whether rows that are given a probability of 0.2 turn out so a fifth of the time."""

    name, title = "calibration", "Calibration"
    query, reply, result = CalibrationQuery, CalibrationReport, Written
    depends_on = ("bins", "strategy")

    def check(self, model: Model, query: CalibrationQuery) -> None:
        super().check(model, query)
        if query.strategy == "uniform" and model.classes is None:
            raise Invalid(
                "'strategy=uniform' is for probabilities, and this model predicts numbers."
            )

    def compute(self, source: ReportSource, query: CalibrationQuery, context: Context) -> Written:
        judged, classes = judge(source, context), source.model.schema.classes or []
        positive = source.model.fitted.positive if len(classes) == 2 else None
        predicted, observed = _claims(judged, positive)
        edges = np.linspace(0, 1, query.bins + 1)[1:-1]
        if query.strategy == "quantile":
            edges = np.quantile(predicted, edges)
        bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
        weights = judged.sample.weights
        sizes = np.bincount(bins, weights)
        means = [np.bincount(bins, weights * values) / sizes for values in (predicted, observed)]
        reply = CalibrationReport(
            **dict(judged.summary),
            items=[
                Bin(predicted=said, observed=seen, n_rows=n_rows)
                for said, seen, n_rows in zip(*means, np.bincount(bins).tolist(), strict=True)
            ],
            positive=None if positive is None else classes[positive],
            calibration_error=np.average(np.abs(means[0] - means[1]), weights=sizes),
        )
        return Written(reply.model_dump_json())

    def present(
        self, database: Database, model: Model, found: Written, query: CalibrationQuery
    ) -> CalibrationReport:
        return CalibrationReport.model_validate_json(found.json)

    def chart(self, model: Model, report: CalibrationReport, query: CalibrationQuery) -> Spec:
        titles = "Mean prediction", "Mean outcome"
        if report.positive is not None:
            titles = f"Predicted probability of {short(report.positive)}", "Share that it was"
        elif model.classes:
            titles = "Probability of the likeliest class", "Share that it was"
        values = [value for item in report.items for value in (item.predicted, item.observed)]
        ends = [min(values), max(values)]
        scale = {"domain": ends, "zero": False, "nice": True}
        place = {
            "x": number("predicted", titles[0], scale=scale),
            "y": number("observed", titles[1], scale=scale),
        }
        ideal = {"type": "line", "color": style.GREY, "strokeDash": style.DASHES[1]}
        bins, dot = data([dict(item) for item in report.items]), {"color": style.BLUE, "size": 60}
        layers = [
            data([{"predicted": end, "observed": end} for end in ends]) | {"mark": ideal},
            bins | {"mark": {"type": "line", "color": style.BLUE, "point": dot}},
        ]
        notes = [
            f"{len(report.items)} bins of {report.described}. Points lie "
            f"{printed(report.calibration_error)} from the dashed ideal, on average.",
        ]
        chart = {"width": 440, "height": 400, "encoding": place, "layer": layers}
        return titled(model, "Calibration", notes, chart)


def _claims(judged: Judged, positive: int | None) -> tuple[Floats, Array]:
    """For each row: the output that is being checked, and what it would ideally have been."""
    sample, rows = judged.sample, np.arange(len(judged.sample))
    outputs = judged.outputs.argmax(axis=1) if positive is None else positive
    return judged.outputs[rows, outputs], sample.task.ideal_outputs(sample.target)[rows, outputs]
