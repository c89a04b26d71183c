"""Intervals and label sets that hold the truth as often as asked (Vovk and others, 2005).

A row's nonconformity is its absolute residual, or 1 less its true class's probability. A new row's
is as likely to take any rank among those of rows that the model did not see.
"""

import math

import numpy as np

from core.arrays import Floats, Mask
from core.data.table import Sample
from core.errors import Unsuitable


def nonconformity(sample: Sample, outputs: Floats) -> Floats:
    """Sorted, for the rows of the sample."""
    rows = sample.rows
    if sample.n_classes:
        return np.sort(1 - outputs[rows, sample.labels[rows]])
    return np.sort(np.abs(outputs[rows, 0] - sample.target[rows]))


def intervals(conformity: Floats, values: Floats, coverage: float) -> Floats:
    """(rows, 2): the low and the high end."""
    margin = _threshold(conformity, coverage)
    return np.column_stack([values.ravel() - margin, values.ravel() + margin])


def label_sets(conformity: Floats, probabilities: Floats, coverage: float) -> Mask:
    """(rows, classes): whether the class is in the row's set. A set is empty for a doubtful row
    when the model is right more often than `coverage`."""
    return 1 - probabilities <= _threshold(conformity, coverage)


def _threshold(conformity: Floats, coverage: float) -> float:
    n_rows = len(conformity)
    if not n_rows:
        raise Unsuitable(
            "coverage needs rows that the model did not see, and this one has none. Train with a "
            "test_fraction above 0, or use a bootstrap or a stack."
        )
    rank = math.ceil((n_rows + 1) * coverage - 1e-9)
    if rank > n_rows:
        raise Unsuitable(
            f"coverage {coverage:g} needs more than this model's {n_rows} unseen rows. Ask for at "
            f"most {math.floor(1000 * n_rows / (n_rows + 1)) / 1000:g}."
        )
    return float(conformity[max(rank, 1) - 1])
