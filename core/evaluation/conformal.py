"""Intervals and label sets that hold the truth as often as asked (Vovk and others, 2005).

Each row that the model did not see has a score for how wrong it was, and a new row's score is as
likely to take any rank among them. Scores are kept in groups, by true class or by the size of the
prediction, so that the promise holds in each group and not only on average.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.errors import Unsuitable
from core.model.stored import Stored

_ROWS_PER_KNOT, _MOST_KNOTS = 60, 20
_ROWS_PER_GROUP, _MOST_GROUPS = 400, 10
_N_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Spread(Stored, tag="spread"):
    """The mean absolute residual, as a function of the prediction."""

    predictions: Floats
    sizes: Floats

    @classmethod
    def fit(cls, predictions: Floats, residuals: Floats, n_knots: int) -> Self:
        """The predictions are in rising order."""
        knot = _bands(predictions, n_knots)
        counts, sizes = np.bincount(knot), np.abs(residuals)
        # The floor keeps a band with no errors from making the next error's score infinite.
        means = np.maximum(np.bincount(knot, sizes) / counts, sizes.mean() / 1000 or 1.0)
        return cls(np.bincount(knot, predictions) / counts, means)

    def at(self, predictions: Floats) -> Floats:
        sizes: Floats = np.interp(predictions, self.predictions, self.sizes)
        if self.predictions[0] > 0:
            # Past the last knot, the errors of an amount grow with it.
            sizes *= np.maximum(predictions / self.predictions[-1], 1)
        return sizes


@dataclass(frozen=True, eq=False)
class Conformal(Stored, tag="conformal"):
    scores: Floats
    """Group after group, each sorted: 1 less the true class's probability, or the residual."""
    ends: Ints | None = None
    """Where each group's scores end. None if they are one group, and none is negative."""
    centres: Floats | None = None
    """The mean prediction in each group of residuals."""
    spread: Spread | None = None
    """What the residuals were divided by."""
    never_negative: bool = False

    @classmethod
    def of_classes(cls, truth: Ints, probabilities: Floats) -> Self:
        scores = 1 - probabilities[np.arange(len(truth)), truth]
        return cls(*_grouped(scores, truth, probabilities.shape[1]))

    @classmethod
    def of_numbers(
        cls, truth: Floats, predictions: Floats, never_negative: bool, symmetric: bool
    ) -> Self:
        """`symmetric` is for errors whose sign may not last, as that of a drift."""
        residuals, fold = truth - predictions, np.arange(len(truth)) % _N_FOLDS
        if len(truth) < _N_FOLDS:
            return cls(np.sort(np.abs(residuals)), never_negative=never_negative)
        order = np.argsort(predictions)
        predictions, residuals, fold = predictions[order], residuals[order], fold[order]
        scores, n_knots = np.empty(len(truth)), min(len(truth) // _ROWS_PER_KNOT + 1, _MOST_KNOTS)
        # A residual would look small beside a spread that it had helped to fit.
        for own in (fold == number for number in range(_N_FOLDS)):
            spread = Spread.fit(predictions[~own], residuals[~own], n_knots)
            scores[own] = residuals[own] / spread.at(predictions[own])
        spread = Spread.fit(predictions, residuals, n_knots)
        if symmetric or len(truth) < _ROWS_PER_GROUP:
            return cls(np.sort(np.abs(scores)), None, None, spread, never_negative)
        group = _bands(predictions, min(len(truth) // _ROWS_PER_GROUP, _MOST_GROUPS))
        centres = np.bincount(group, predictions) / np.bincount(group)
        return cls(*_grouped(scores, group, len(centres)), centres, spread, never_negative)

    def intervals(self, predictions: Floats, coverage: float) -> Floats:
        """(rows, 2): the low and the high end, with the prediction between them."""
        values = predictions.ravel()
        margins = self._margins(values, coverage)
        if self.spread:
            margins = margins * self.spread.at(values)[:, None]
        ends: Floats = values[:, None] + margins
        return np.maximum(ends, 0) if self.never_negative else ends

    def label_sets(self, probabilities: Floats, labels: Ints, coverage: float) -> Mask:
        """(rows, classes): whether the class is in the row's set. Its label always is."""
        chosen: Mask = 1 - probabilities <= self._class_thresholds(coverage)
        chosen[np.arange(len(labels)), labels] = True
        return chosen

    def _margins(self, values: Floats, coverage: float) -> Floats:
        """Each side's quantile where the groups are large enough, or else one for both sides."""
        overall = self._overall(coverage)
        if self.ends is None or self.centres is None:
            return np.array([-overall, overall])
        sizes = np.diff(self.ends, prepend=0)
        ranks = _rank(sizes, (1 + coverage) / 2)
        enough, ranks = ranks <= sizes, np.minimum(ranks, sizes)
        below = np.where(enough, self.scores[self.ends - ranks].clip(max=0), -overall)
        above = np.where(enough, self.scores[self.ends - sizes + ranks - 1].clip(min=0), overall)
        return np.column_stack([np.interp(values, self.centres, side) for side in (below, above)])

    def _class_thresholds(self, coverage: float) -> Floats | float:
        """Classes with too few rows share one. With too few even so, they are in every set."""
        overall = self._overall(coverage)
        if self.ends is None:
            return overall
        sizes = np.diff(self.ends, prepend=0)
        ranks = _rank(sizes, coverage)
        rare = ranks > sizes
        thresholds: Floats = self.scores.take(self.ends - sizes + ranks - 1, mode="clip")
        if rare.any():
            parts = zip(self.ends[rare], sizes[rare], strict=True)
            shared = np.sort(np.concatenate([[1.0], *(self.scores[e - n : e] for e, n in parts)]))
            # The hardest of them would be let down by the easy ones, but for its own worst score.
            worst = self.scores[self.ends - 1] * (sizes > 0)
            least = shared[_rank(np.array(len(shared) - 1), coverage) - 1]
            thresholds[rare] = np.maximum(worst[rare], least)
        return thresholds

    def _overall(self, coverage: float) -> float:
        n_rows = len(self.scores)
        if not n_rows:
            raise Unsuitable(
                "coverage needs rows that the model did not see, and this one has none. Train "
                "with a test_fraction above 0, and with refit to learn from every row even so."
            )
        if (rank := _rank(np.array(n_rows), coverage)) > n_rows:
            raise Unsuitable(
                f"coverage {coverage:g} needs more than this model's {n_rows} unseen rows. Ask "
                f"for at most {math.floor(1000 * n_rows / (n_rows + 1)) / 1000:g}."
            )
        return float(self._magnitudes[rank - 1])

    @cached_property
    def _magnitudes(self) -> Floats:
        return self.scores if self.ends is None else np.sort(np.abs(self.scores))


def _rank(n_rows: Ints, coverage: float) -> Ints:
    """The place, from 1, of the score that a new one stays within with that probability."""
    ranks: Ints = np.maximum(np.ceil((n_rows + 1) * coverage - 1e-9), 1).astype(np.int64)
    return ranks


def _bands(ordered: Floats, n_bands: int) -> Ints:
    """Each value's band, from 0. Bands are about equal in size, and never part equal values."""
    starts = np.searchsorted(
        ordered, np.unique(ordered[np.arange(n_bands) * len(ordered) // n_bands])
    )
    return np.arange(len(starts)).repeat(np.diff(starts, append=len(ordered)))


def _grouped(scores: Floats, group: Ints, n_groups: int) -> tuple[Floats, Ints]:
    ends = np.cumsum(np.bincount(group, minlength=n_groups))
    parts = np.split(scores[np.argsort(group.astype(np.uint16), kind="stable")], ends[:-1])
    return np.concatenate([np.sort(part) for part in parts]), ends
