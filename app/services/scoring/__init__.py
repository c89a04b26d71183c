"""Scorings: predictions for every row of a stored dataset, as a job that makes another dataset."""

from app.services.scoring.job import run_scoring
from app.services.scoring.request import ScoringRequest, submit_scoring

__all__ = ["ScoringRequest", "run_scoring", "submit_scoring"]
