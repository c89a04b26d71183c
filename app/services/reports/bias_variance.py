"""Whether to bag or boost: a learner's loss, split into bias and variance."""

from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, number, printed, titled
from app.schemas.models import Model
from app.schemas.reports import ReportQuery, RowCount
from app.services.reports.figures import figure
from app.services.reports.memory import Sizes
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.evaluation.memory import memory_needed
from core.inspection.bias_variance import Decomposition, decompose
from core.runtime.context import Context


class BiasVarianceQuery(ReportQuery):
    rounds: int = Field(
        30, ge=2, le=1000, description="The number of bootstrap samples to refit on.", examples=[30]
    )


class BiasVarianceReport(BaseModel):
    loss: float | None = Field(
        description="`bias` + `variance`: the refits' mean share misclassified, or their mean "
        "squared error.",
        examples=[0.09],
    )
    bias: float | None = Field(
        description="The loss of the refits' most frequent or mean prediction. It includes the "
        "noise in the labels.",
        examples=[0.06],
    )
    variance: float | None = Field(
        description="What the differences between refits add.", examples=[0.03]
    )
    variance_unbiased: float | None = Field(
        description="Classification: errors added on rows that most refits get right.",
        examples=[0.04],
    )
    variance_biased: float | None = Field(
        description="Classification: errors taken away on rows that most refits get wrong.",
        examples=[0.01],
    )
    rounds: int = Field(description="The number of refits.", examples=[30])
    n_rows: RowCount


class BiasVariance(ComputedReport[BiasVarianceQuery, BiasVarianceReport, Decomposition]):
    """The loss of the model's learner, split by refitting it on bootstrap samples."""

    name, title = "bias-variance", "Bias and variance"
    query, reply, result = BiasVarianceQuery, BiasVarianceReport, Decomposition
    depends_on = ("rounds",)
    needs_target = True
    is_slow = True

    def memory(self, model: Model, sizes: Sizes, query: BiasVarianceQuery) -> int:
        fits = min(query.rounds, sizes.threads) * memory_needed(model.learner, sizes.shape, 1)
        return sizes.holding + fits

    def compute(
        self, source: ReportSource, query: BiasVarianceQuery, context: Context
    ) -> Decomposition:
        model, rows = source.model, source.measured[1]
        return decompose(
            model.learner, rows.training, rows.test, query.rounds, model.plan.seed, context
        )

    def present(
        self, database: Database, model: Model, found: Decomposition, query: BiasVarianceQuery
    ) -> BiasVarianceReport:
        return BiasVarianceReport(
            loss=figure(found.loss),
            bias=figure(found.bias),
            variance=figure(found.variance),
            variance_unbiased=found.variance_unbiased,
            variance_biased=found.variance_biased,
            rounds=query.rounds,
            n_rows=found.n_rows,
        )

    def chart(self, model: Model, report: BiasVarianceReport, query: BiasVarianceQuery) -> Spec:
        bias, loss = report.bias or 0, report.loss or 0
        steps = [("Bias, with label noise", report.bias, 0.0, bias, style.BLUE)]
        if model.classes:
            peak = bias + (report.variance_unbiased or 0)
            steps += [
                (
                    "+ Variance on usually right rows",
                    report.variance_unbiased,
                    bias,
                    peak,
                    style.ORANGE,
                ),
                ("− Variance on usually wrong rows", report.variance_biased, loss, peak, style.SKY),
            ]
        else:
            steps.append(("+ Variance", report.variance, bias, loss, style.ORANGE))
        steps.append(("= Loss", report.loss, 0, loss, style.INK))
        rows = [
            {"name": f"{name}: {printed(value)}", "from": start, "to": stop, "colour": colour}
            for name, value, start, stop, colour in steps
        ]
        x = number("from", "Share misclassified" if model.classes else "Mean squared error")
        colour = {"field": "colour", "type": "nominal", "scale": None}
        chart = bars(x, style.INK, 480, x2={"field": "to"}, color=colour) | {"height": {"step": 40}}
        note = f"{report.rounds} refits on bootstrap samples, on {report.n_rows:,} unseen rows"
        return titled(model, "Bias and variance", [note], data(rows) | chart)
