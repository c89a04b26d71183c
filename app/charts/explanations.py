"""Charts of where a model's error comes from: its features, its members, its bias and variance."""

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import bars, data, figure, named, number, titled
from app.schemas.models import Model
from app.schemas.reports import BiasVarianceReport, DiversityReport, ImportanceReport

_MAX_POINTS = 2000


def importance(model: Model, report: ImportanceReport) -> Spec:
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
    title = f"Rise in {style.error_title(model).lower()} when shuffled"
    rises = bars(number("rise", title), style.SKY, style.WIDTH - 200 * has_impurity)
    ends = {"x": number("low", title), "x2": {"field": "high"}, "y": rises["encoding"]["y"]}
    panels: list[Spec] = [{"layer": [rises, {"mark": "rule", "encoding": ends}]}]
    if has_impurity:
        gains = number("impurity", "Share of the splits' gain")
        panels.append(bars(gains, style.ORANGE, 200, labelled=False))
    notes = [
        f"{len(shown)} of {report.total:,} features, on {report.n_rows:,} "
        f"{style.ROWS_NAMED[report.measured_on]} rows with an error of {figure(report.error)}. "
        f"Lines span ± 1 standard deviation of {report.n_shuffles} shuffles."
    ]
    return titled(model, "Feature importance", notes, data(rows) | {"hconcat": panels})


def diversity(model: Model, report: DiversityReport) -> Spec:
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
        f"Ensemble: {figure(report.ensemble_error)}": report.ensemble_error,
        f"Mean member: {figure(report.mean_member_error)}": report.mean_member_error,
    }
    lines = data([{"line": name, "error": value} for name, value in levels.items()]) | {
        "mark": {"type": "rule", "strokeWidth": 2},
        "encoding": {
            "x" if few else "y": error,
            "color": named("line", list(levels), [style.RED, style.INK]),
            "strokeDash": named("line", list(levels), style.DASHES[:2]),
        },
    }
    measure = "Disagreement of two members" if model.classes else "Mean squared distance from it"
    notes = [
        f"{len(rows):,} members, on {report.n_rows:,} {style.ROWS_NAMED[report.measured_on]} "
        f"rows. {measure}: {figure(report.disagreement)}."
    ]
    return titled(model, "Members against the ensemble", notes, {"layer": [members, lines]})


def bias_variance(model: Model, report: BiasVarianceReport) -> Spec:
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
        {"name": f"{name}: {figure(value)}", "from": start, "to": stop, "colour": colour}
        for name, value, start, stop, colour in steps
    ]
    x = number("from", "Share misclassified" if model.classes else "Mean squared error")
    colour = {"field": "colour", "type": "nominal", "scale": None}
    chart = bars(x, style.INK, 480, x2={"field": "to"}, color=colour) | {"height": {"step": 40}}
    note = f"{report.rounds} refits on bootstrap samples, measured on {report.n_rows:,} unseen rows"
    return titled(model, "Bias and variance", [note], data(rows) | chart)


def _member(position: int, method: str, weight: float | None) -> str:
    name = f"{position}. {method.replace('_', ' ')}"
    return name if weight is None else f"{name} (weight {weight:.2f})"
