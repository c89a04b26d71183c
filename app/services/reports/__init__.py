"""Reports on a model. Each is declared in a module of its own, and listed in `REPORTS`."""

from typing import Any

from app.jobs.handler import Publish, Work
from app.schemas.models import Model
from app.schemas.reports import ReportList
from app.services.reports.bias_variance import BiasVariance
from app.services.reports.calibration import Calibration
from app.services.reports.contributions import MeanContributions
from app.services.reports.curves import ErrorCurves
from app.services.reports.dependence import PartialDependence
from app.services.reports.diversity import MemberDiversity
from app.services.reports.drift import DriftFromTraining
from app.services.reports.evaluation import Evaluation
from app.services.reports.importance import PermutationImportance
from app.services.reports.neighbors import NearestRows
from app.services.reports.outliers import OutlyingRows
from app.services.reports.report import ComputedReport, Report
from app.services.reports.row_map import MapOfRows
from app.services.reports.similar import Similar, similar_rows
from app.services.reports.store import NotReady
from app.services.reports.thresholds import Thresholds

__all__ = ["REPORTS", "NotReady", "Report", "Similar", "list_reports", "run_report", "similar_rows"]

_IN_ORDER: list[Report[Any, Any]] = [
    ErrorCurves(),
    Evaluation(),
    Thresholds(),
    Calibration(),
    PermutationImportance(),
    MeanContributions(),
    PartialDependence(),
    DriftFromTraining(),
    OutlyingRows(),
    NearestRows(),
    MapOfRows(),
    MemberDiversity(),
    BiasVariance(),
]
REPORTS = {report.name: report for report in _IN_ORDER}


def list_reports(model: Model) -> ReportList:
    return ReportList(items=[report.summary(model) for report in _IN_ORDER], total=len(_IN_ORDER))


def run_report(work: Work) -> Publish:
    report = REPORTS[work.request["report"]]
    assert isinstance(report, ComputedReport)
    return report.run(work)
