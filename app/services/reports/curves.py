"""The error after each member, and for AdaBoost what its rounds looked like."""

import asyncio

import numpy as np

from app.charts import style
from app.charts.drawing import Spec
from app.charts.style import data, named, number, printed, titled
from app.schemas.models import Model
from app.schemas.reports import (
    ReportQuery,
)
from app.services.context import Service
from app.services.references import find_model
from app.services.reports.report import Report
from app.storage.database import Database
from core.evaluation.curves import Curves

_MAX_POINTS = 1000
_QUANTILES = ["least", "lower", "median", "upper", "greatest"]


class ErrorCurves(Report[ReportQuery, Curves]):
    """The training, test and out-of-bag error after each member."""

    name, title = "curves", "Error curves"
    query, reply = ReportQuery, Curves
    needs = "curves"

    async def answer(self, service: Service, model: Model, query: ReportQuery) -> Curves:
        return await asyncio.to_thread(_from_training, service.database, model)

    def chart(self, model: Model, report: Curves, query: ReportQuery) -> Spec:
        n_members = len(report.train)
        shown: list[int] = np.unique(
            np.linspace(0, n_members - 1, _MAX_POINTS).astype(int)
        ).tolist()
        axis = {"tickMinStep": 1, "format": ",d"}
        x = number("member", "Members", scale={"domain": [1, max(n_members, 2)]}, axis=axis)
        panels = [_errors(model, report, shown, x)]
        if report.weighted_error and report.weight_quantiles:
            rounds = [
                {"member": n + 1, "error": report.weighted_error[n]}
                | dict(zip(_QUANTILES, report.weight_quantiles[n], strict=True))
                for n in shown
            ]
            panels += [data(rounds) | _weighted_error(x, n_members), data(rounds) | _weights(x)]
        separate = dict.fromkeys(["color", "strokeDash"], "independent")
        chart = {"vconcat": panels, "resolve": {"scale": separate}}
        notes = [f"Stopped: {model.stop_reason}"] if model.stop_reason else []
        return titled(model, "Error as members are added", notes, chart)


def _from_training(database: Database, model: Model) -> Curves:
    with database.read() as connection:
        return Curves.model_validate(find_model(connection, model.id).curves)


def _errors(model: Model, report: Curves, shown: list[int], x: Spec) -> Spec:
    series = [("Training", report.train), ("Test", report.test), ("Out of bag", report.oob)]
    lines = {f"{name}: {printed(errors[-1])}": errors for name, errors in series if errors}
    rows = [
        {"member": n + 1, "error": errors[n], "line": name}
        for name, errors in lines.items()
        for n in shown
    ]
    legend = {"title": "At the end", "legend": {"symbolSize": 400}}
    return data(rows) | {
        "width": style.WIDTH,
        "height": 300,
        "mark": {"type": "line", "strokeWidth": 2, "point": len(shown) == 1},
        "encoding": {
            "x": x,
            "y": number("error", style.error_title(model)),
            "color": named("line", list(lines), style.PALETTE, **legend),
            "strokeDash": named("line", list(lines), style.DASHES, **legend),
        },
    }


def _weighted_error(x: Spec, n_members: int) -> Spec:
    return {
        "width": style.WIDTH,
        "height": 140,
        "mark": {"type": "line", "color": style.RED, "strokeWidth": 1.5, "point": n_members == 1},
        "encoding": {"x": x, "y": number("error", "Member's weighted error")},
    }


def _weights(x: Spec) -> Spec:
    names = ["All rows", "Middle half", "Median"]
    colours = {"scale": {"domain": names, "range": ["#CFE6F5", style.SKY, style.INK]}}
    axis = {"format": "~g", "tickCount": 5}

    def layer(mark: str, name: str, field: str, **more: Spec) -> Spec:
        y = number(field, "Row weight (the mean is 1)", scale={"type": "log"}, axis=axis)
        colour = {"datum": name, "title": "Row weights", **colours}
        return {"mark": mark, "encoding": {"x": x, "y": y, "color": colour, **more}}

    return {
        "width": style.WIDTH,
        "height": 180,
        "layer": [
            layer("area", names[0], "least", y2={"field": "greatest"}),
            layer("area", names[1], "lower", y2={"field": "upper"}),
            layer("line", names[2], "median"),
        ],
    }
