"""Which columns of a table have moved since training, and whether the predictions have."""

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, named, number, short, titled
from app.errors import Invalid
from app.schemas.common import Page
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery, MeasuredOn, PageQuery, RowCount
from app.services.reports.report import ComputedReport, Written
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.inspection.drift import NOVEL_IN_TRAINING, measure_drift, most_rows
from core.inspection.novelty import novelty_model
from core.runtime.context import Context

_VERDICTS = ["Not drifted", "Drifted"]


class DriftQuery(DatasetQuery, PageQuery):
    pass


class Change(BaseModel):
    distance: float = Field(
        description="From 0, the same as in training, to 1, nothing in common.", examples=[0.31]
    )
    p_value: float = Field(
        description="The chance of such a distance if nothing had changed.", examples=[2e-9]
    )
    drifted: bool = Field(
        description="Whether the distance is at least 0.05, and too large to be chance.",
        examples=[True],
    )


class FeatureChange(Change):
    feature: str = Field(description="The column.", examples=["height_cm"])


class DriftReport(Page[FeatureChange]):
    """Most moved first."""

    prediction: Change = Field(description="The same for the model's outputs.")
    novel_share: float = Field(
        description="The share of the rows with a `novelty` above that of 99% of the training "
        "rows. It is about 0.01 when nothing has changed.",
        examples=[0.012],
    )
    measured_on: MeasuredOn
    n_rows: RowCount
    warnings: list[str] = Field(description="From reading the table.", examples=[[]])


class DriftFromTraining(ComputedReport[DriftQuery, DriftReport, Written]):
    """Which columns of a table have moved since training, and whether the predictions have."""

    name, title = "drift", "Drift"
    query, reply, result = DriftQuery, DriftReport, Written

    def check(self, model: Model, query: DriftQuery) -> None:
        if query.dataset_id is None and model.metrics.test is None:
            raise Invalid(
                "This model has no test rows to compare with its training rows. Name a table in "
                "'dataset_id'."
            )

    def compute(self, source: ReportSource, query: DriftQuery, context: Context) -> Written:
        plan = source.model.plan
        given = source.features(most_rows(len(plan.features)))
        # A given table is compared with all that the served model learnt from.
        is_refit = source.dataset_id and plan.refit
        fitted, samples = (source.model.fitted, source.samples) if is_refit else source.measured
        # Only a random holdout is like the training rows.
        is_fair = source.dataset_id and not (plan.time or source.model.test_dataset_id)
        held_out = samples.test.table if samples.test and is_fair else None
        novelty = novelty_model(fitted.model, samples.training, plan.seed, context)
        found = measure_drift(
            fitted.model, novelty, samples.training, held_out, given.table, plan.time, context
        )
        *changes, prediction = (
            Change(distance=distance, p_value=p_value, drifted=drifted)
            for distance, p_value, drifted in zip(
                found.distances, found.p_values, found.drifted.tolist(), strict=True
            )
        )
        items = [
            FeatureChange(feature=given.table.columns[at].name, **dict(changes[at]))
            for at in np.argsort(-found.distances[:-1], kind="stable")
        ]
        reply = DriftReport(
            items=items,
            total=len(items),
            prediction=prediction,
            novel_share=found.novel_share,
            measured_on=given.kind,
            n_rows=given.n_rows,
            warnings=given.warnings,
        )
        return Written(reply.model_dump_json())

    def present(
        self, database: Database, model: Model, found: Written, query: DriftQuery
    ) -> DriftReport:
        report = DriftReport.model_validate_json(found.json)
        return report.model_copy(update={"items": report.items[query.window]})

    def chart(self, model: Model, report: DriftReport, query: DriftQuery) -> Spec:
        shown = [(short(item.feature), item) for item in report.items[: style.MAX_BARS]]
        rows = [
            {"name": name, "distance": change.distance, "verdict": _VERDICTS[change.drifted]}
            for name, change in [("(the prediction)", report.prediction), *shown]
        ]
        widest = max(0.2, *(change.distance for change in [report.prediction, *report.items]))
        x = number(
            "distance", "Distance from training", scale={"domain": [0, widest], "nice": True}
        )
        colour = named("verdict", _VERDICTS, [style.GREY, style.RED])
        notes = [
            f"{len(shown)} of {report.total:,} columns, on {report.n_rows:,} "
            f"{style.ROWS_NAMED[report.measured_on]} rows",
            f"{report.novel_share:.1%} of the rows are novel, against {NOVEL_IN_TRAINING:.0%} in "
            "training.",
        ]
        chart = data(rows) | bars(x, style.GREY, style.WIDTH, color=colour)
        return titled(model, "Drift since training", notes, chart)
