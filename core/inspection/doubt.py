"""Label doubt: how likely a row's target is to be wrong, from 0 to 1."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Mask
from core.data.sample import Sample
from core.data.splitters import Fold, cross_validation
from core.ensembles.cross_fitting import cross_fit
from core.errors import Unsuitable
from core.inspection.known_rows import KnownRows
from core.inspection.out_of_bag import mean_votes, reference_forest
from core.model.learner import Learner, Model
from core.model.stored import Stored
from core.runtime.context import Context

_FEWER_FOLDS_FROM_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Doubts(Stored, tag="doubts"):
    """By row, with NaN where nothing speaks of it."""

    doubts: Floats
    suggested: Floats
    """The likeliest target: a number, or a class's number."""

    def by_class(self, sample: Sample) -> tuple[Floats, Floats]:
        """The share of its own class that each row is doubted more than, and each class's median.

        Rows with an equal doubt, the row itself among them, count as half.
        """
        labels = sample.labels
        shares, medians = np.full(len(labels), np.nan), np.full(sample.n_classes, np.nan)
        order = np.lexsort((self.doubts, labels))
        order = order[~np.isnan(self.doubts[order])]
        for rows in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
            if len(own := self.doubts[rows]):
                ranks = own.searchsorted(own) + own.searchsorted(own, "right")
                shares[rows], medians[labels[rows[0]]] = ranks / (2 * len(own)), np.median(own)
        return shares, medians


def doubt_classes(
    learner: Learner, model: Model, known: KnownRows, seed: int, context: Context
) -> Doubts:
    """For a model without proximities: the likeliest other class, against the row's own.

    The probabilities are those of refits in folds, averaged with a forest's. The forest steadies
    a method that is too sure of itself, such as one tree, or too simple for the table.
    """
    sample, rows = known.sample, np.arange(len(known.sample))
    by_forest = mean_votes(*reference_forest(known, seed, context.part(0, 0.2)), context)
    refitted = out_of_fold(learner, sample, sample.weights > 0, seed, context.part(0.2, 1))
    probabilities = (by_forest + np.where(np.isnan(refitted), by_forest, refitted)) / 2
    own, likeliest = probabilities[rows, sample.labels], probabilities.argmax(axis=1)
    probabilities[rows, sample.labels] = 0
    rival = probabilities.max(axis=1)
    return Doubts(rival / (rival + own), np.where(np.isnan(own), np.nan, likeliest))


def out_of_fold(
    learner: Learner, sample: Sample, trusted: Mask, seed: int, context: Context
) -> Floats:
    """(rows, outputs), by refits to other folds' trusted rows. NaN where none can say."""
    n_folds = 5 if len(sample) < _FEWER_FOLDS_FROM_ROWS else 3
    folds = [
        Fold(fold.training & trusted, fold.test) for fold in cross_validation(sample, n_folds, seed)
    ]
    usable = [fold for fold in folds if fold.training.any()]
    try:
        found = cross_fit([learner], sample, usable, seed, context, whole=False)
    except Unsuitable:
        return np.full((len(sample), sample.n_outputs), np.nan)
    return np.where(found.tested[:, None], found.outputs[0], np.nan)
