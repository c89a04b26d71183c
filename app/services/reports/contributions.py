"""Which columns drive the predictions: their Shapley values over many rows, and a beeswarm."""

from dataclasses import dataclass

import numpy as np
import scipy  # It loads `scipy.stats` at first use, which spares every process a slow import.
from pydantic import BaseModel, Field, PrivateAttr

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, number, short, titled
from app.schemas.common import Page
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery, MeasuredOn, PageQuery, RowKind
from app.services.reports.figures import figure
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.arrays import Floats, Singles
from core.data.randomness import permutation
from core.data.table import Table
from core.inspection.explainers import Explainer, explainer_for
from core.model.members import Scale
from core.model.stored import Stored
from core.runtime.context import Context

_MIN_ROWS = 20
_EXACT_ROWS, _EXACT_CELLS, _EXACT_SECONDS = 2000, 2_000_000, (3, 30)
_SAMPLED_ROWS, _SAMPLED_CELLS = 200, 6000
_FIGURES_AT_ONCE = 1 << 22
_ROWS_DRAWN, _FEATURES_DRAWN, _SLOTS = 300, 15, 80


class ContributionsQuery(DatasetQuery, PageQuery):
    pass


class FeatureContribution(BaseModel):
    feature: str = Field(description="The column.", examples=["height_cm"])
    mean_absolute: float | None = Field(
        description="The mean size of its contribution, over rows and classes.", examples=[0.21]
    )


class ContributionsReport(Page[FeatureContribution]):
    """Largest first."""

    scale: Scale = Field(description="As in `explain`.", examples=["probability"])
    exact: bool = Field(description="False if the values are sampled.", examples=[True])
    measured_on: MeasuredOn
    n_rows: int = Field(description="The rows explained: a sample, if many.", examples=[80])
    warnings: list[str] = Field(description="From reading the table.", examples=[[]])
    _drawn: tuple[Singles, Singles] = PrivateAttr()
    """For the chart: `amounts` and `ranks`, with a column for each item."""


@dataclass(frozen=True, eq=False)
class Contributions(Stored, tag="contributions"):
    mean_absolute: Floats
    amounts: Singles
    """(some rows, columns): to the value, the positive class, or else the predicted class."""
    ranks: Singles
    """The same cells' values, from 0 for the lowest to 1. NaN if missing or without an order."""
    scale: Scale
    is_exact: bool
    measured_on: RowKind
    n_rows: int
    warnings: tuple[str, ...]


class MeanContributions(ComputedReport[ContributionsQuery, ContributionsReport, Contributions]):
    """How much each feature moves the predictions, by its Shapley values."""

    name, title = "contributions", "Contributions"
    query, reply, result = ContributionsQuery, ContributionsReport, Contributions

    def compute(
        self, source: ReportSource, query: ContributionsQuery, context: Context
    ) -> Contributions:
        model, read = source.model, source.features(_EXACT_ROWS)
        explainer = explainer_for(
            model.fitted.model, source.samples.training, model.plan.seed, context
        )
        n_columns, n_outputs = read.table.n_features, len(explainer.base)
        n_rows = _affordable_rows(explainer, n_columns)
        table = read.table.take(permutation(len(read.table), model.plan.seed)[:n_rows])
        shown = model.fitted.decide(model.fitted.model.predict(table, context))
        if n_outputs == 2:
            shown[:] = model.fitted.positive
        sizes, amounts = np.zeros(n_columns), np.empty(table.values.shape, np.float32)
        step = max(1, min(_FIGURES_AT_ONCE // (n_columns * n_outputs), n_rows // 4))
        for start in range(0, len(table), step):
            context.advance(start / len(table))
            rows = slice(start, start + step)
            found = explainer.contributions(table.take(rows), context.inner())
            sizes += np.abs(found).mean(axis=2).sum(axis=0)
            amounts[rows] = found[np.arange(len(found)), :, shown[rows]]
        return Contributions(
            mean_absolute=sizes / len(table),
            amounts=amounts[:_ROWS_DRAWN],
            ranks=_ranks(table.take(slice(_ROWS_DRAWN))),
            scale=explainer.scale,
            is_exact=explainer.is_exact,
            measured_on=read.kind,
            n_rows=len(table),
            warnings=tuple(read.warnings),
        )

    def present(
        self, database: Database, model: Model, found: Contributions, query: ContributionsQuery
    ) -> ContributionsReport:
        page = np.argsort(-found.mean_absolute, kind="stable")[query.window]
        reply = ContributionsReport(
            items=[
                FeatureContribution(feature=model.features[column], mean_absolute=figure(size))
                for column, size in zip(page, found.mean_absolute[page], strict=True)
            ],
            total=len(found.mean_absolute),
            scale=found.scale,
            exact=found.is_exact,
            measured_on=found.measured_on,
            n_rows=found.n_rows,
            warnings=list(found.warnings),
        )
        reply._drawn = found.amounts[:, page], found.ranks[:, page]
        return reply

    def chart(self, model: Model, report: ContributionsReport, query: ContributionsQuery) -> Spec:
        shown = report.items[:_FEATURES_DRAWN]
        amounts, ranks = (part[:, : len(shown)].astype(np.float64) for part in report._drawn)
        slot_width = np.ptp(np.append(amounts, 0)) / _SLOTS or 1
        dots = [
            {"name": item.feature, "amount": amount, "offset": offset, "rank": figure(rank)}
            for item, its_amounts, its_ranks in zip(shown, amounts.T, ranks.T, strict=True)
            for amount, offset, rank in zip(
                its_amounts.tolist(), _swarm(its_amounts / slot_width), its_ranks, strict=True
            )
        ]
        subject = "the prediction" if model.classes is None else "the predicted class"
        subject = subject if model.positive is None else short(model.positive)
        unit = report.scale.replace("_", "-")
        if report.scale == "log_odds" and model.positive is not None:
            unit = "half log-odds"  # Two classes share theirs evenly.
        x = number("amount", f"Contribution to {subject} ({unit})")
        ends = {"values": [0, 1], "labelExpr": "datum.value ? 'High' : 'Low'"}
        colours = {"domain": [0, 0.5, 1], "range": [style.BLUE, style.PINK, style.ORANGE]}
        unordered = {"test": "datum.rank === null", "value": style.GREY}
        swarm = {
            "mark": {"type": "circle", "size": 16, "opacity": 0.8, "aria": False, "invalid": None},
            "encoding": {
                "x": x,
                "y": style.BY_NAME,
                "yOffset": number("offset", None, scale={"domain": [-1.15, 1.15]}),
                "color": number("rank", "Value", scale=colours, legend=ends, condition=unordered),
            },
        }
        zero = data([{"amount": 0}]) | {"mark": {"type": "rule", "color": style.GREY}}
        layers = [zero | {"encoding": {"x": x}}, data(dots) | swarm]
        notes = [
            f"{len(shown)} of {report.total:,} features, with a dot for each of {len(amounts):,} "
            f"{style.ROWS_NAMED[report.measured_on]} rows. Grey is a category, text or missing."
        ]
        chart = {"width": style.WIDTH, "height": 34 * max(len(shown), 3), "layer": layers}
        return titled(model, "Contributions", notes, chart)


def _affordable_rows(explainer: Explainer, n_columns: int) -> int:
    """A sampled explainer's seconds are measured and vary, so they may not decide a result."""
    limits = [_SAMPLED_ROWS, _SAMPLED_CELLS // n_columns]
    if explainer.is_exact:
        per_second = 1 / max(explainer.seconds_per_row, 1e-9)
        # A mean over a few hundred rows ranks the features, so only those are worth a long wait.
        usual, longest = (int(seconds * per_second) for seconds in _EXACT_SECONDS)
        in_time = max(usual, min(longest, _ROWS_DRAWN))
        limits = [_EXACT_ROWS, _EXACT_CELLS // n_columns, in_time]
    return max(min(limits), _MIN_ROWS)


def _ranks(table: Table) -> Singles:
    is_ordered = [column.kind not in ("category", "text") for column in table.columns]
    ranks = scipy.stats.rankdata(
        np.where(is_ordered, table.values, np.nan), axis=0, nan_policy="omit"
    )
    n_known = np.count_nonzero(~np.isnan(ranks), axis=0)
    shares: Singles = ((ranks - 0.5) / np.maximum(n_known, 1)).astype(np.float32)
    return shares


def _swarm(places: Floats) -> list[float]:
    """An offset from −1 to 1 for each dot. Those in one slot fan out from the middle."""
    slots = np.round(places)
    earlier = scipy.stats.rankdata(slots, "ordinal") - scipy.stats.rankdata(slots, "min")
    steps = (earlier + 1) // 2 * (-1.0) ** earlier
    offsets: list[float] = (steps / max(np.abs(steps).max(), 6)).tolist()
    return offsets
