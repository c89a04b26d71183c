"""Charts of a few rows: the outliers, and one row's neighbours."""

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, number, short, titled
from app.schemas.models import Model
from app.schemas.reports import NeighborsReport, Outlier, OutliersReport

_SHARES = {"domain": [0, 1]}


def outliers(model: Model, report: OutliersReport, sort: str) -> Spec:
    shown = report.items[: style.MAX_BARS]
    rows = [{"name": _name(item), "score": item.score, "doubt": item.label_doubt} for item in shown]
    measures = [(number("score", "Outlier score"), style.BLUE)]
    notes = [f"{len(shown)} of {report.total:,} rows, each with its label"]
    if model.classes:
        doubt = (number("doubt", "Label doubt", scale=_SHARES), style.ORANGE)
        measures.insert(0 if sort == "label_doubt" else 1, doubt)
        notes[0] += " → the label that its neighbours suggest"
    width = style.WIDTH // len(measures)
    panels = [bars(*measure, width, labelled=not n) for n, measure in enumerate(measures)]
    title = "Rows with the most doubtful labels" if sort == "label_doubt" else "Most unusual rows"
    return titled(model, title, notes, data(rows) | {"hconcat": panels})


def neighbors(model: Model, report: NeighborsReport) -> Spec:
    shown = report.items[: style.MAX_BARS]
    kinds = ["Same label", "Another label"]
    rows = [
        {
            "name": f"row {item.row}: {short(item.label)}",
            "proximity": item.proximity,
            "kind": kinds[item.label != report.label],
        }
        for item in shown
    ]
    x = number("proximity", "Proximity: share of trees with the same leaf", scale=_SHARES)
    chart = bars(x, style.BLUE, style.WIDTH)
    if model.classes:
        chart["encoding"]["color"] = style.named("kind", kinds, [style.BLUE, style.ORANGE])
    title = f"Nearest rows to row {report.row} ({short(report.label)})"
    note = f"{len(shown)} of the {report.total:,} rows that share a leaf with it"
    return titled(model, title, [note], data(rows) | chart)


def _name(item: Outlier) -> str:
    name = f"row {item.row}: {short(item.label)}"
    return name if item.suggested in (None, item.label) else f"{name} → {short(item.suggested)}"
