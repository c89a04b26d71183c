"""The rows whose features are unusual, or whose target is probably wrong."""

import numpy as np

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, number, short, titled
from app.encoding import Label
from app.errors import Invalid
from app.schemas.models import Model
from app.schemas.outliers import ClassDoubt, NoveltyReason, Outlier, OutliersQuery, OutliersReport
from app.services.datasets import dataset_rows
from app.services.reports.figures import class_number, figure, labels_of
from app.services.reports.index import known_rows
from app.services.reports.memory import Sizes
from app.services.reports.report import ComputedReport
from app.services.reports.source import ReportSource
from app.storage.database import Database
from core.evaluation.memory import memory_needed
from core.inspection import proximity
from core.inspection.outliers import MEASURES, Measure, Outliers, find_outliers
from core.runtime.context import Context

_REFERENCE_FOREST_BYTES = 4000
"""For each row that its trees draw."""
_LOOKS: dict[Measure, tuple[str, str, str]] = {
    "score": ("Most unusual rows", "Outlier score", style.BLUE),
    "label_doubt": ("Rows with the most doubtful labels", "Label doubt", style.ORANGE),
    "doubt_in_class": ("Most doubtful rows of each class", "Doubt within its class", style.RED),
    "novelty": ("Rows with the strangest features", "Novelty", style.SKY),
}
"""A measure's chart title, axis title and colour."""


class OutlyingRows(ComputedReport[OutliersQuery, OutliersReport, Outliers]):
    """The rows whose features are unusual, or whose target is probably wrong."""

    name, title = "outliers", "Outliers"
    query, reply, result = OutliersQuery, OutliersReport, Outliers
    edition = 2

    def check(self, model: Model, query: OutliersQuery) -> None:
        if query.sort and query.sort not in (sorts := sorts_of(model)):
            raise Invalid(
                f"This model ({model.learner.method}, {model.task}) has no '{query.sort}'. "
                f"Sort by {' or '.join(sorts)}."
            )
        if query.label is not None:
            class_number(model.classes, query.label)

    def memory(self, model: Model, sizes: Sizes, query: OutliersQuery) -> int:
        learner, n_rows = model.learner.chosen, sizes.shape.n_rows
        if "proximities" in learner.capabilities:
            return sizes.holding + proximity.memory(n_rows, model.n_members)
        if model.target is None:
            return sizes.holding + 200 * n_rows
        forest = _REFERENCE_FOREST_BYTES * min(n_rows, 50_000) + 300 * n_rows
        return sizes.holding + forest + memory_needed(learner, sizes.shape, sizes.threads)

    def compute(self, source: ReportSource, query: OutliersQuery, context: Context) -> Outliers:
        model, known = source.model, known_rows(source.model, source.samples).held(context)
        learner, seed = model.learner.chosen, model.plan.seed
        return find_outliers(learner, model.fitted.model, known, seed, context)

    def present(
        self, database: Database, model: Model, found: Outliers, query: OutliersQuery
    ) -> OutliersReport:
        sorts, classes = sorts_of(model), model.classes or []
        _, order = found.by(sort := query.sort or sorts[0])
        if query.label is not None:
            order = order[found.target[order] == class_number(classes, query.label)]
        page = order[query.window]
        values = dataset_rows(database, model.dataset_id, found.rows[page].tolist())
        sizes = np.bincount(found.target.astype(np.int64) if classes else [], None, len(classes))
        return OutliersReport(
            items=[_item(model, found, at, row) for at, row in zip(page, values, strict=True)],
            total=len(order),
            sort=sort,
            sorts=sorts,
            classes=[
                ClassDoubt(label=label, n_rows=size, label_doubt=figure(median))
                for label, size, median in zip(classes, sizes, found.median_doubts, strict=True)
            ],
        )

    def chart(self, model: Model, report: OutliersReport, query: OutliersQuery) -> Spec:
        shown = report.items[: style.MAX_BARS]
        by_features = report.sort == "novelty" or model.target is None
        name = _name_by_features if by_features else _name_by_target
        rows = [
            {each: getattr(item, each) for each in MEASURES} | {"name": name(item)}
            for item in shown
        ]
        beside: Measure = "novelty" if report.sort == "label_doubt" else "label_doubt"
        measures = [report.sort, beside] if beside in report.sorts else [report.sort]
        panels = [
            _panel(measure, style.WIDTH // len(measures), measure == report.sort)
            for measure in measures
        ]
        detail = (
            "the columns that make it strange" if by_features else "its target → the suggested one"
        )
        note = f"{len(shown)} of {report.total:,} rows, each with {detail}"
        return titled(model, _LOOKS[report.sort][0], [note], data(rows) | {"hconcat": panels})


def sorts_of(model: Model) -> list[Measure]:
    """The measures that a model has. The first is the default."""
    has = {
        "score": "proximities" in model.learner.chosen.capabilities or model.target is None,
        "label_doubt": model.target is not None,
        "doubt_in_class": model.classes is not None,
        "novelty": True,
    }
    return [measure for measure in MEASURES if has[measure]]


def _item(model: Model, found: Outliers, at: int, values: dict[str, object]) -> Outlier:
    def label(number: float) -> Label | None:
        return None if np.isnan(number) else labels_of(np.array([number]), model.classes)[0]

    names = [model.features[column] for column in found.reasons.columns[at]]
    return Outlier(
        row=found.rows[at],
        **{measure: figure(found.by(measure)[0][at]) for measure in MEASURES},
        label=None if model.target is None else label(found.target[at]),
        suggested=label(found.suggested[at]),
        reasons=[
            NoveltyReason(feature=name, value=values[name], contribution=part)
            for name, part in zip(names, found.reasons.contributions[at].tolist(), strict=True)
            if part > 0
        ],
        values=values,
    )


def _panel(measure: Measure, width: int, labelled: bool) -> Spec:
    _, title, colour = _LOOKS[measure]
    scale = {} if measure == "score" else style.SHARES
    return bars(number(measure, title, scale=scale), colour, width, labelled=labelled)


def _name_by_features(item: Outlier) -> str:
    """Only the columns that count for at least a third as much as the first."""
    main = [r for r in item.reasons if 3 * r.contribution >= item.reasons[0].contribution]
    return f"row {item.row}: {', '.join(short(reason.feature) for reason in main)}"


def _name_by_target(item: Outlier) -> str:
    name = f"row {item.row}: {short(item.label)}"
    return name if item.suggested in (None, item.label) else f"{name} → {short(item.suggested)}"
