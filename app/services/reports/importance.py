"""Which features matter: the harm that shuffling each does, and its share of the gain."""

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, number, printed, titled
from app.schemas.common import Page
from app.schemas.models import Model
from app.schemas.reports import MeasuredOn, PageQuery, RowCount
from app.services.reports.figures import figure
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource, has_unseen_rows
from app.storage.database import Database
from core.inspection.importance import NO_UNSEEN_ROWS, Importance, measure_importance
from core.objectives.metric import HIGHER_IS_BETTER, MetricName
from core.runtime.context import Context


class FeatureImportance(BaseModel):
    feature: str = Field(description="The column.", examples=["height_cm"])
    permutation: float | None = Field(
        description="How much worse `metric` gets when it is shuffled, on average.", examples=[0.21]
    )
    permutation_std: float | None = Field(
        description="The standard deviation of that rise over the shuffles.", examples=[0.01]
    )
    impurity: float | None = Field(
        description="Its share of what the trees' splits gained. Null for other models.",
        examples=[0.54],
    )


class ImportanceReport(Page[FeatureImportance]):
    """Most important first."""

    metric: MetricName = Field(description="What `permutation` is of.", examples=["brier"])
    unshuffled: float | None = Field(description="Its value with nothing shuffled.", examples=[0.1])
    error: float | None = Field(description="The error with nothing shuffled.", examples=[0.06])
    measured_on: MeasuredOn
    n_rows: RowCount
    n_shuffles: int = Field(description="For each feature.", examples=[5])


class PermutationImportance(ComputedReport[PageQuery, ImportanceReport, Importance]):
    """How much worse the model's metric gets when each feature is shuffled."""

    name, title = "importance", "Importance"
    query, reply, result = PageQuery, ImportanceReport, Importance
    needs_target = True

    def why_not(self, model: Model) -> str | None:
        return super().why_not(model) or (None if has_unseen_rows(model) else NO_UNSEEN_ROWS)

    def compute(self, source: ReportSource, query: PageQuery, context: Context) -> Importance:
        (fitted, rows), seed = source.measured, source.model.plan.seed
        return measure_importance(
            fitted.model, rows.training, rows.test, seed, context, fitted.decide
        )

    def present(
        self, database: Database, model: Model, found: Importance, query: PageQuery
    ) -> ImportanceReport:
        means, deviations = found.rises.mean(axis=1), found.rises.std(axis=1)
        impurity = np.full(len(means), np.nan) if found.impurity is None else found.impurity
        items = [
            FeatureImportance(
                feature=model.features[feature],
                permutation=figure(means[feature]),
                permutation_std=figure(deviations[feature]),
                impurity=figure(impurity[feature]),
            )
            for feature in np.lexsort((-impurity, -means))[query.window]
        ]
        return ImportanceReport(
            items=items,
            total=len(means),
            metric=found.metric,
            unshuffled=figure(found.error if found.metric == "error" else found.unshuffled),
            error=figure(found.error),
            measured_on=found.measured_on,
            n_rows=found.n_rows,
            n_shuffles=found.rises.shape[1],
        )

    def chart(self, model: Model, report: ImportanceReport, query: PageQuery) -> Spec:
        shown = report.items[: style.MAX_BARS]
        rows = [
            {
                "name": item.feature,
                "rise": item.permutation,
                "low": (item.permutation or 0) - (item.permutation_std or 0),
                "high": (item.permutation or 0) + (item.permutation_std or 0),
                "impurity": item.impurity,
            }
            for item in shown
        ]
        has_impurity = any(item.impurity is not None for item in shown)
        change = "Fall" if report.metric in HIGHER_IS_BETTER else "Rise"
        title = f"{change} in {report.metric} when shuffled"
        rises = bars(number("rise", title), style.SKY, style.WIDTH - 200 * has_impurity)
        ends = {"x": number("low", title), "x2": {"field": "high"}, "y": rises["encoding"]["y"]}
        panels: list[Spec] = [{"layer": [rises, {"mark": "rule", "encoding": ends}]}]
        if has_impurity:
            gains = number("impurity", "Share of the splits' gain")
            panels.append(bars(gains, style.ORANGE, 200, labelled=False))
        notes = [
            f"{len(shown)} of {report.total:,} features, on {report.n_rows:,} "
            f"{style.ROWS_NAMED[report.measured_on]} rows, whose {report.metric} is "
            f"{printed(report.unshuffled)}.",
            f"Lines span ± 1 standard deviation of {report.n_shuffles} shuffles.",
        ]
        return titled(model, "Feature importance", notes, data(rows) | {"hconcat": panels})
