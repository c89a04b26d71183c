"""Predictions for a request's rows. `options` has a module for each thing that can be added."""

from app.services.predictions.answering import Question, predict
from app.services.predictions.option import Answer
from app.services.predictions.options import NO_OPTIONS, Predictions, PredictOptions

__all__ = [
    "NO_OPTIONS",
    "Answer",
    "PredictOptions",
    "Predictions",
    "Question",
    "predict",
]
