"""For a column that may flatter a model, the figures that the model gets without it."""

from dataclasses import replace

import numpy as np

from app.encoding import Encoded
from app.encoding.screening import Suspicion
from app.ingest.messages import listed
from app.schemas.models import Suspect
from core.arrays import Mask
from core.evaluation.metrics import AnyMetrics
from core.evaluation.training import measure_learner
from core.model.learner import Learner
from core.objectives.metric import Metric
from core.runtime.context import Context

_CLEARLY_WORSE = 1.15


def try_suspicion(
    suspicion: Suspicion,
    learner: Learner,
    encoded: Encoded,
    trained: Mask,
    reported: AnyMetrics | None,
    seed: int,
    context: Context,
) -> Suspect | None:
    """`trained` marks the training rows among those that the suspicion was formed on."""
    training = encoded.training
    if suspicion.entities is None:
        names = [column.name for column in training.table.columns]
        others = np.array([f for f in training.features if names[f] not in suspicion.columns])
        if not len(others):
            return None
        without = replace(training, allowed_features=others)
        metrics = measure_learner(learner, without, encoded.test, seed, context)
    else:
        grouped = replace(training, groups=suspicion.entities[trained], times=None)
        metrics = measure_learner(learner, grouped, None, seed, context)
        score = Metric.choose(None, training.task).name
        if not (metrics and reported):
            return None
        if getattr(metrics, score) <= _CLEARLY_WORSE * getattr(reported, score):
            return None
    return Suspect(kind=suspicion.kind, columns=suspicion.columns, metrics=metrics)


def warning_about(suspect: Suspect) -> str:
    names, error = listed(suspect.columns), suspect.metrics and f"{suspect.metrics.error:.3g}"
    if suspect.kind == "identifies_rows":
        return (
            f"Column {names} identifies rows on both sides of the split. On values of it that "
            f"the model has not seen, the error is {error}. If new rows will have new values, "
            "train with that column as `group`."
        )
    subject = f"Each of the columns {names}" if suspect.columns[1:] else f"Column {names}"
    figure = f" Without, the error is {error}." if error else ""
    return (
        f"{subject} nearly decides the target alone.{figure} If it will not be known when you "
        "predict, leave it out with `exclude`."
    )
