"""What a text says of the target: ridge regression on its TF-IDF vector, cross-fitted.

A text's copies are held out with it. Otherwise a tree could read a row's label from how its score
differs from theirs, and out-of-bag and early-stopping figures would flatter.
"""

import numpy as np

from core.arrays import Floats, Ints, Singles, Words
from core.data.randomness import permutation
from core.data.sample import Sample
from core.features.ridge import ridge
from core.features.sparse import Matrix
from core.runtime.context import Context

MAX_SCORES = 100
"""Only so many classes, the commonest, get a score of their own."""

_N_FOLDS = 7
_PENALTY = 1.0
_MOST_WEIGHT = 3.0
"""In rows. However often one text repeats, it says only so much about others."""


def cross_fitted_scores(
    matrix: Matrix, digests: Words, texts: Ints, sample: Sample, context: Context
) -> tuple[Singles, Singles]:
    """The (terms, scores) coefficients of the fit to all rows, and (texts, scores) held out.

    `matrix` and `digests` have a row for each different text, and `texts` says which each of
    `sample.rows` has.
    """
    n_texts = matrix.n_rows
    targets, weights = _targets(sample)
    row_folds = _folds(sample, digests[texts])
    # A text that several groups share is held out with one of them.
    text_folds = np.full(n_texts, _N_FOLDS)
    np.minimum.at(text_folds, texts, row_folds)
    # The last fit leaves nothing out.
    kept = [(row_folds != fold) & (text_folds[texts] != fold) for fold in range(_N_FOLDS + 1)]

    def by_text(values: Floats) -> Floats:
        return np.column_stack([np.bincount(texts, values * rows, n_texts) for rows in kept])

    totals = by_text(weights)

    def fit(target: Floats) -> tuple[Singles, Singles]:
        sums = by_text(weights * target)
        centres = sums.sum(axis=0) / np.maximum(totals.sum(axis=0), 1e-300)
        means = sums / np.maximum(totals, 1e-300) - centres
        fits = ridge(matrix, means, np.minimum(totals, _MOST_WEIGHT), _PENALTY, context)
        return fits[:, -1].copy(), matrix.times(fits)[np.arange(n_texts), text_folds]

    coefficients, scores = zip(*context.map(fit, list(targets.T)), strict=True)
    return np.column_stack(coefficients), np.column_stack(scores)


def _targets(sample: Sample) -> tuple[Floats, Floats]:
    """What the scores predict, as (sample's rows, scores) within ±1, and each row's weight."""
    target, weights = sample.target[sample.rows], sample.weights[sample.rows]
    if (exposure := sample.table.exposure) is not None:
        target, weights = target / exposure[sample.rows], weights * exposure[sample.rows]
    outputs = sample.task.ideal_outputs(target)
    if sample.n_outputs == 2:
        outputs = outputs[:, 1:]
    outputs = outputs[:, np.argsort(-outputs.sum(axis=0), kind="stable")[:MAX_SCORES]]
    return outputs / (np.abs(outputs).max() or 1), weights / weights.mean()


def _folds(sample: Sample, digests: Words) -> Ints:
    """Each of the sample's rows' fold, whatever its target. Groups, or else copies, stay together.

    With times the folds are periods, so the latest rows are scored by a fit to earlier ones.
    """
    alike = digests if sample.groups is None else sample.groups[sample.rows]
    units = np.unique(alike, return_inverse=True)[1]
    n_units = int(units.max()) + 1
    if sample.times is None:
        return permutation(n_units, 0)[units] % _N_FOLDS
    starts = np.full(n_units, np.inf)
    np.minimum.at(starts, units, sample.times[sample.rows])
    return np.searchsorted(np.sort(starts), starts[units]) * _N_FOLDS // n_units
