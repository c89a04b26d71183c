"""Why an ensemble beats its members: their own errors, and how much they differ."""

from itertools import cycle

from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, named, number, printed, titled
from app.schemas.models import Model
from app.schemas.reports import MeasuredOn, ReportQuery, RowCount
from app.services.reports.figures import figure, figures
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.inspection.diversity import Diversity, measure_diversity
from core.runtime.context import Context

_MAX_POINTS = 2000


class MemberReport(BaseModel):
    method: str = Field(description="The member's method.", examples=["tree"])
    error: float | None = Field(description="Its own error.", examples=[0.12])
    weight: float | None = Field(
        description="Its share of the say, in AdaBoost or in a stack's weighted average.",
        examples=[0.4],
    )


class DiversityReport(BaseModel):
    members: list[MemberReport] = Field(description="In the ensemble's order.", examples=[[]])
    mean_member_error: float | None = Field(
        description="The mean of the members' errors.", examples=[0.12]
    )
    ensemble_error: float | None = Field(description="On the same rows.", examples=[0.06])
    disagreement: float | None = Field(
        description="The mean share of rows on which two members disagree. In regression, the "
        "members' mean squared distance from the ensemble.",
        examples=[0.14],
    )
    measured_on: MeasuredOn
    n_rows: RowCount


class MemberDiversity(ComputedReport[ReportQuery, DiversityReport, Diversity]):
    """Each member's own error beside the ensemble's, and how much the members differ."""

    name, title = "diversity", "Diversity"
    query, reply, result = ReportQuery, DiversityReport, Diversity
    needs = "members"

    def compute(self, source: ReportSource, query: ReportQuery, context: Context) -> Diversity:
        fitted, rows = source.measured
        return measure_diversity(fitted.model, rows.training, rows.test, context)

    def present(
        self, database: Database, model: Model, found: Diversity, query: ReportQuery
    ) -> DiversityReport:
        methods = [member.method_name for member, _ in model.learner.nested()]
        if found.places:
            methods = [methods[place] for place in found.places]
        errors = figures(found.errors)
        weights = [None] if found.weights is None else figures(found.weights)
        known = [error for error in errors if error is not None]
        return DiversityReport(
            members=[
                MemberReport(method=method, error=error, weight=weight)
                for error, method, weight in zip(errors, cycle(methods), cycle(weights))
            ],
            mean_member_error=sum(known) / len(known) if known else None,
            ensemble_error=figure(found.ensemble_error),
            disagreement=figure(found.disagreement),
            measured_on=found.measured_on,
            n_rows=found.n_rows,
        )

    def chart(self, model: Model, report: DiversityReport, query: ReportQuery) -> Spec:
        rows = [
            {"number": n, "error": member.error, "name": _member(n, member.method, member.weight)}
            for n, member in enumerate(report.members, 1)
        ]
        error = number("error", style.error_title(model))
        few = len(rows) <= style.MAX_BARS
        if few:
            members = data(rows) | bars(error, style.SKY, style.WIDTH) | {"height": {"step": 28}}
        else:
            members = data(rows[:: 1 + len(rows) // _MAX_POINTS]) | {
                "width": style.WIDTH,
                "height": 320,
                "mark": {"type": "circle", "color": style.BLUE, "aria": False},
                "encoding": {"x": number("number", "Member", scale={"nice": False}), "y": error},
            }
        levels = {
            f"Ensemble: {printed(report.ensemble_error)}": report.ensemble_error,
            f"Mean member: {printed(report.mean_member_error)}": report.mean_member_error,
        }
        lines = data([{"line": name, "error": value} for name, value in levels.items()]) | {
            "mark": {"type": "rule", "strokeWidth": 2},
            "encoding": {
                "x" if few else "y": error,
                "color": named("line", list(levels), [style.RED, style.INK]),
                "strokeDash": named("line", list(levels), style.DASHES[:2]),
            },
        }
        measure = (
            "Disagreement of two members" if model.classes else "Mean squared distance from it"
        )
        notes = [
            f"{len(rows):,} members, on {report.n_rows:,} {style.ROWS_NAMED[report.measured_on]} "
            f"rows. {measure}: {printed(report.disagreement)}."
        ]
        return titled(model, "Members against the ensemble", notes, {"layer": [members, lines]})


def _member(position: int, method: str, weight: float | None) -> str:
    name = f"{position}. {method.replace('_', ' ')}"
    return name if weight is None else f"{name} (weight {weight:.2f})"
