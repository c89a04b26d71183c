"""A model's reports as tabs, each with the options that are worth asking for."""

from dataclasses import dataclass, replace

from pydantic import BaseModel

from app.console.controls import Control, controls_of
from app.schemas.models import Model
from app.services.reports import REPORTS
from app.services.reports.outliers import sorts_of

CHECKS = ("evaluation", "thresholds", "calibration", "drift")
"""These judge the model on a table. The rest describe the model itself."""
WITH_FIGURES = ("evaluation", "thresholds", "drift")
"""Each has a table under its chart, in `figures-NAME.html`."""

_MEASURES = {
    "label_doubt": "Doubt",
    "doubt_in_class": "Doubt, within its class",
    "score": "Outlier score",
    "novelty": "Novelty",
}
_SHOWN_AS_ROWS = ("outliers", "neighbors")
_NOT_ASKED = ("wait", "limit", "offset", "width", "rounds", "bins", "strategy", "points")


@dataclass(frozen=True)
class Panel:
    name: str
    title: str
    is_slow: bool
    """A slow report waits until its tab is chosen."""
    has_figures: bool
    controls: list[Control]


def panels(model: Model) -> list[Panel]:
    return [
        Panel(
            name,
            report.title,
            report.is_slow,
            name in WITH_FIGURES,
            _asked(report.query, report.required(model)),
        )
        for name, report in REPORTS.items()
        if name not in _SHOWN_AS_ROWS and not report.why_not(model)
    ]


def _asked(query: type[BaseModel], required: list[str]) -> list[Control]:
    return [
        replace(control, is_required=name in required)
        for name, control in controls_of(query).items()
        if name not in _NOT_ASKED
    ]


def outlier_sorts(model: Model) -> dict[str, str]:
    """The measures that a model has, with their titles. A user should start from the first."""
    titles: dict[str, str] = {
        name: title for name, title in _MEASURES.items() if name in sorts_of(model)
    }
    return titles if model.target else {"score": "Anomaly score"}
