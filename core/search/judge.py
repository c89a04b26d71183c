"""Scoring a search's trials, all on the same folds, which follow the job's groups and times.

On a large table, a fold or two tell the good trials from the rest. Only those go on to the others.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import derive
from core.data.sample import Sample
from core.data.splitters import Fold
from core.ensembles.cross_fitting import cross_fit, telling_folds
from core.errors import Unsuitable
from core.model.learner import Learner, filled
from core.runtime.context import Context
from core.search.space import Options

_N_FINALISTS = 4
_SCREENING_ROWS = 1500


@dataclass(eq=False)
class Score:
    """Of one set of options, however often it is tried."""

    learner: Learner | None = None
    """None if the options do not go together."""
    loss: float = math.inf
    value: float | None = None
    """The metric's own, of which `loss` is the badness."""
    n_folds: int = 0
    said: tuple[Floats, Ints] | None = None
    """Its outputs and labels so far, while it may yet go on to the other folds."""


class Judge:
    def __init__(
        self, learner_of: Callable[[Options], Learner], sample: Sample, folds: list[Fold], seed: int
    ) -> None:
        self._learner_of, self._sample, self._folds, self._seed = learner_of, sample, folds, seed
        self._first_folds = telling_folds(folds, sample, _SCREENING_ROWS)
        self._scores: dict[str, Score] = {}
        self.tried: list[tuple[Options, Score]] = []

    def screening_share(self, n_trials: int) -> float:
        """Of all the fits, those that `screen` makes."""
        first, rest = len(self._first_folds), len(self._folds) - len(self._first_folds)
        return n_trials * first / (n_trials * first + min(n_trials, _N_FINALISTS + 1) * rest)

    def screen(self, batch: list[Options], context: Context) -> list[float]:
        """Each trial's loss on the first folds."""
        new = []
        for options in batch:
            if repr(options) not in self._scores:
                self._scores[repr(options)] = score = Score()
                with suppress(Unsuitable):
                    score.learner = self._learner_of(options)
                    new.append(score)
            self.tried.append((options, self._scores[repr(options)]))
        self._add(new, 0, len(self._first_folds), context)
        leaders = self._leaders()
        for score in self._scores.values():
            if score not in leaders:
                score.said = None
        return [self._scores[repr(options)].loss for options in batch]

    def choose(self, context: Context) -> int:
        """Score the leaders on the other folds too, and give the number of the best trial."""
        self._add(self._leaders(), len(self._first_folds), len(self._folds), context)
        ranks = [(-score.n_folds, score.loss) for _, score in self.tried]
        return ranks.index(min(ranks))

    def _leaders(self) -> list[Score]:
        """The best few, and the estimator as it is, so that nothing worse than that can win."""
        scored = [each for each in self._scores.values() if each.said]
        best = sorted(scored, key=lambda each: each.loss)[:_N_FINALISTS]
        plain = self._scores.get(repr({}))
        return [each for each in scored if each is plain or each in best]

    def _add(self, scores: list[Score], start: int, stop: int, context: Context) -> None:
        """Carry these trials on through the folds from `start` to `stop`."""
        if not scores or start == stop:
            return
        sample, shape = self._sample, self._sample.shape
        # The largest models go first, so that no thread is left alone with one at the end.
        scores = sorted(scores, key=lambda each: -filled(each.learner).memory(shape)[0])
        learners, folds = [filled(each.learner) for each in scores], self._folds[start:stop]
        found = cross_fit(learners, sample, folds, derive(self._seed, start), context, whole=False)
        tested = sample.only(np.any([fold.test for fold in self._folds[:stop]], axis=0))
        for score, outputs, labels in zip(scores, found.outputs, found.labels, strict=True):
            if score.said:
                outputs, labels = outputs + score.said[0], labels + score.said[1]
            predicted = tested.predicted(outputs, labels)
            score.loss, score.value = (
                sample.metric.badness(predicted),
                sample.metric.value(predicted),
            )
            score.said, score.n_folds = (outputs, labels), stop
