"""Whether a table's latest rows are harder to predict than its others."""

import math
from dataclasses import replace

import numpy as np

from core.data.sample import Sample
from core.data.splitters import random_holdout, split
from core.ensembles.forests import RandomForest
from core.runtime.context import Context

_FEWEST_ROWS = 100
_PROBE = RandomForest(n_estimators=8, min_samples_leaf=3, max_features=0.7, max_bins=64)
_HARDER, _STANDARD_ERRORS = 1.4, 3.0


def latest_are_harder(sample: Sample, context: Context) -> bool:
    """Fit a small forest to early rows, and compare its losses on other early and on late ones."""
    if len(sample) < _FEWEST_ROWS:
        return False
    early, late = split(sample, 0.2, 0)
    if not early.any() or not late.any():
        return False
    aside = random_holdout(replace(sample.only(early), times=None), 0.25, 0)
    training = sample.only(early & ~aside)
    outputs = (
        _PROBE.resolve(training.shape).fit(training, 0, context).predict(sample.table, context)
    )
    losses = np.square(outputs - sample.task.ideal_outputs(sample.target)).sum(axis=1)
    usual, later = losses[aside], losses[late]
    if not len(usual):
        return False
    noise = math.hypot(*(part.std() / math.sqrt(len(part)) for part in (usual, later)))
    return bool(later.mean() > max(_HARDER * usual.mean(), usual.mean() + _STANDARD_ERRORS * noise))
