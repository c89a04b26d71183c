"""Which threshold to use: what each would catch, how many false alarms it raises, and its cost."""

from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, Field

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, named, number, printed, short, titled
from app.encoding import Label
from app.encoding.checks import class_number
from app.errors import Invalid
from app.ingest.messages import listed
from app.schemas.models import Model
from app.schemas.reports import DatasetQuery
from app.services.reports.figures import figures
from app.services.reports.judged import JudgedOn, JudgingReport, judge
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.arrays import Floats
from core.evaluation.thresholds import Costs, ThresholdCurve
from core.model.stored import Stored
from core.runtime.context import Context

_MAX_POINTS = 10_000


class ThresholdsQuery(DatasetQuery):
    positive: str | None = Field(
        None,
        description="The class to flag. Default: the model's; with more than two, it is needed.",
        examples=["aster"],
    )
    false_positive: float | None = Field(
        None,
        gt=0,
        le=1e15,
        description="The cost of a false alarm. With either cost, the reply has `cost` and `best`, "
        "and the other is 1. Default: the model's `costs`, if it has any.",
        examples=[1],
    )
    false_negative: float | None = Field(
        None, gt=0, le=1e15, description="The cost of a positive row that is missed.", examples=[5]
    )
    limit: int = Field(
        200,
        ge=2,
        le=_MAX_POINTS,
        description="The most thresholds to list. If there are more, they are thinned evenly.",
        examples=[200],
    )


class Threshold(BaseModel):
    threshold: float = Field(
        description="A row is flagged if its probability of `positive` is at least this.",
        examples=[0.2],
    )
    precision: float | None = Field(
        description="Of the rows flagged, the share that are positive.", examples=[0.45]
    )
    recall: float | None = Field(
        description="Of the positive rows, the share flagged.", examples=[0.8]
    )
    false_positive_rate: float | None = Field(
        description="Of the other rows, the share flagged.", examples=[0.05]
    )
    lift: float | None = Field(
        description="`precision` over the share of all rows that are positive.", examples=[9.0]
    )
    cost: float | None = Field(description="With costs: the mean for a row.", examples=[0.1])


class ThresholdsReport(JudgedOn):
    items: list[Threshold] = Field(description="By rising threshold.", examples=[[]])
    total: int = Field(description="The different probabilities among the rows.", examples=[80])
    positive: Label = Field(description="The class that is flagged.", examples=["fraud"])
    costs: Costs | None = Field(description="Those that `cost` is reckoned with.")
    best: Threshold | None = Field(description="With costs: the cheapest of all thresholds.")


@dataclass(frozen=True, eq=False)
class StoredCurve(Stored, tag="threshold_curve"):
    thresholds: Floats
    true_positives: Floats
    false_positives: Floats
    judged_on: str
    """A `JudgedOn`, as JSON."""
    costs: tuple[float, float] | None
    """The model's own, of a false positive and a false negative."""


class Thresholds(JudgingReport[ThresholdsQuery, ThresholdsReport, StoredCurve]):
    """The precision, recall and cost of each threshold on a class's probability."""

    name, title = "thresholds", "Thresholds"
    query, reply, result = ThresholdsQuery, ThresholdsReport, StoredCurve
    depends_on = ("positive",)

    def why_not(self, model: Model) -> str | None:
        return None if model.classes else "'thresholds' needs a model of classes."

    def required(self, model: Model) -> list[str]:
        return ["positive"] if model.positive is None else []

    def check(self, model: Model, query: ThresholdsQuery) -> None:
        _positive(model, query)
        super().check(model, query)

    def compute(
        self, source: ReportSource, query: ThresholdsQuery, context: Context
    ) -> StoredCurve:
        judged, model = judge(source, context), source.model
        positive = own = model.fitted.positive
        if query.positive is not None:
            positive = class_number(query.positive, model.schema.classes or [])
        curve = ThresholdCurve.of(judged.sample, judged.outputs, positive)
        costs = model.plan.costs if positive == own else None
        return StoredCurve(
            curve.thresholds,
            curve.true_positives,
            curve.false_positives,
            judged.summary.model_dump_json(),
            (costs.false_positive, costs.false_negative) if costs else None,
        )

    def present(
        self, database: Database, model: Model, found: StoredCurve, query: ThresholdsQuery
    ) -> ThresholdsReport:
        curve = ThresholdCurve(found.thresholds, found.true_positives, found.false_positives)
        given = query.model_dump(include=set(Costs.model_fields), exclude_none=True)
        given = given or dict(zip(Costs.model_fields, found.costs or (), strict=False))
        costs, best = Costs(**given) if given else None, None
        if costs:
            # The first lies midway between two probabilities, as a model's own threshold does.
            candidates = np.append(curve.cheapest(costs), curve.thresholds)
            chosen = candidates[[np.argmin(_figures(curve, candidates, costs)["cost"])]]
            [best] = _items(curve, chosen, costs)
        return ThresholdsReport(
            **dict(JudgedOn.model_validate_json(found.judged_on)),
            items=_items(curve, _thinned(curve, query.limit, best), costs),
            total=len(curve.thresholds),
            positive=_positive(model, query),
            costs=costs,
            best=best,
        )

    def chart(self, model: Model, report: ThresholdsReport, query: ThresholdsQuery) -> Spec:
        names = {"precision": "Precision", "recall": "Recall"}
        names["false_positive_rate"] = "False positive rate"
        rows = [
            {"threshold": item.threshold, "share": getattr(item, field), "line": name}
            for field, name in names.items()
            for item in report.items
        ]
        x = number("threshold", f"Threshold on the probability of {short(report.positive)}")
        line = {"type": "line", "interpolate": "step-before", "point": report.total == 1}
        shares = {
            "x": x,
            "y": number("share", "Share", scale=style.SHARES),
            "color": named("line", list(names.values()), style.PALETTE),
            "strokeDash": named("line", list(names.values()), style.DASHES),
        }
        panels = [(data(rows) | {"mark": line, "encoding": shares}, 280)]
        notes, marks = [f"On {report.described}."], []
        if (best := report.best) and report.costs:
            costs = [{"threshold": item.threshold, "cost": item.cost} for item in report.items]
            encoding = {"x": x, "y": number("cost", "Mean cost of a row")}
            panels.append(
                (data(costs) | {"mark": line | {"color": style.RED}, "encoding": encoding}, 140)
            )
            marks = [data([{"threshold": best.threshold}]) | {"mark": "rule", "encoding": {"x": x}}]
            notes.append(
                f"A false alarm costs {printed(report.costs.false_positive)} and a miss "
                f"{printed(report.costs.false_negative)}. The line marks the cheapest threshold, "
                f"{printed(best.threshold)}."
            )
        stacked = [{"width": style.WIDTH, "height": h, "layer": [p, *marks]} for p, h in panels]
        return titled(model, "Thresholds", notes, {"vconcat": stacked})


def _positive(model: Model, query: ThresholdsQuery) -> Label:
    classes = model.classes or []
    if query.positive is not None:
        return classes[class_number(query.positive, classes)]
    if model.positive is None:
        raise Invalid(
            "A threshold parts two classes, and this model has more. Name one to set against the "
            f"rest with 'positive': {listed(classes)}."
        )
    return model.positive


def _thinned(curve: ThresholdCurve, limit: int, best: Threshold | None) -> Floats:
    """Rising, and with the best. Even along the ROC curve, so a rare class keeps its detail."""
    kept, room = curve.thresholds, limit - (best is not None)
    if len(kept) > room:
        sides = curve.true_positives, curve.false_positives
        distance = sum(side / (side[-1] or 1) for side in sides)
        kept = kept[
            np.searchsorted(distance, np.linspace(np.min(distance), np.max(distance), room))
        ]
    return np.union1d(kept, [best.threshold] if best else [])


def _items(curve: ThresholdCurve, thresholds: Floats, costs: Costs | None) -> list[Threshold]:
    columns = _figures(curve, thresholds, costs)
    rows = zip(*map(figures, columns.values()), strict=True)
    return [Threshold.model_validate(dict(zip(columns, row, strict=True))) for row in rows]


def _figures(curve: ThresholdCurve, thresholds: Floats, costs: Costs | None) -> dict[str, Floats]:
    # A first point at which no row is flagged serves thresholds above every probability.
    whole = ThresholdCurve(
        np.append(np.inf, curve.thresholds),
        np.append(0, curve.true_positives),
        np.append(0, curve.false_positives),
    )
    at = np.searchsorted(-curve.thresholds, -thresholds, "right")
    right, wrong = whole.true_positives[at], whole.false_positives[at]
    n_positive, n_negative = curve.true_positives[-1], curve.false_positives[-1]
    with np.errstate(invalid="ignore", divide="ignore"):
        precision = right / (right + wrong)
        return {
            "threshold": thresholds,
            "precision": precision,
            "recall": right / n_positive,
            "false_positive_rate": wrong / n_negative,
            "lift": precision * (n_positive + n_negative) / n_positive,
            "cost": whole.costs(costs)[at] if costs else np.full(len(at), np.nan),
        }
