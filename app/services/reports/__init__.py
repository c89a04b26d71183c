"""Reports on a model. Each function gives its report, or raises `NotReady` with the job for it."""

from app.services.reports.applicability import why_not
from app.services.reports.explanations import bias_variance, curves, diversity, importance
from app.services.reports.rows import neighbors, outliers, row_map
from app.services.reports.similar import Similar, similar_rows
from app.services.reports.store import NotReady
from app.services.reports.work import run_report

__all__ = [
    "NotReady",
    "Similar",
    "bias_variance",
    "curves",
    "diversity",
    "importance",
    "neighbors",
    "outliers",
    "row_map",
    "run_report",
    "similar_rows",
    "why_not",
]
