"""How sharply AdaBoost's shares of the vote turn into probabilities."""

import math

import numpy as np
import scipy

from core.arrays import Floats
from core.data.randomness import derive
from core.data.sample import Sample
from core.data.splitters import holdout
from core.ensembles.adaboost.rounds import Plan, Rounds
from core.ensembles.base import as_members, softmax
from core.errors import Unsuitable
from core.runtime.context import Context

_PILOT_ROWS = 4000


def fit_sharpness(plan: Plan, sample: Sample, seed: int, context: Context) -> float:
    """The softmax's factor on vote shares, from a pilot fit and rows that it did not see."""
    if len(sample.rows) > _PILOT_ROWS:
        sample = sample.only(~holdout(sample, 1 - _PILOT_ROWS / len(sample.rows), seed))
    sample = sample.take(sample.rows)
    unseen = holdout(sample, 0.3, derive(seed, 0))
    try:
        pilot = list(Rounds(plan, sample.only(~unseen), seed, context))
    except Unsuitable:
        pilot = []
    if not pilot or not unseen.any():
        return 1.0
    judged, alphas = sample.take(np.flatnonzero(unseen)), np.array([r.alpha for r in pilot])
    members = as_members([r.model for r in pilot], hard=True, context=context)
    shares = members.total(judged.table, alphas / alphas.sum(), np.zeros(sample.n_classes), context)
    return _best_sharpness(shares, judged)


def _best_sharpness(shares: Floats, judged: Sample) -> float:
    # Softened labels, as in Platt scaling, keep a pilot with no mistakes from claiming certainty.
    doubt = 1 / (len(judged) + 2)
    truth = np.eye(judged.n_classes)[judged.labels] * (1 - doubt) + doubt / judged.n_classes
    truth *= judged.weights[:, None]

    def log_loss(log_sharpness: float) -> float:
        return -float((truth * np.log(softmax(shares * math.exp(log_sharpness)) + 1e-300)).sum())

    best = scipy.optimize.minimize_scalar(log_loss, bounds=(-3, 8), options={"xatol": 0.01})
    return math.exp(best.x)
