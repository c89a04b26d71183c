"""A model, with all that was learnt from rows that it did not see."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from core.arrays import Floats, Ints
from core.data.randomness import scattered
from core.data.sample import Sample
from core.errors import Unsuitable
from core.evaluation.conformal import Conformal
from core.evaluation.ranges import Ranges
from core.evaluation.thresholds import Costs, ThresholdCurve, label_at
from core.model.learner import Model
from core.model.stored import Stored
from core.runtime.context import Context

Scored: TypeAlias = tuple[Sample, Floats]
"""Some rows, and the outputs on them."""

_ROWS_TO_CALIBRATE = 100_000
"""Of each class. Their scores are part of the model, and more would hardly move a quantile."""


@dataclass
class Unseen:
    test: Scored | None
    test_is_apart: bool
    training: Scored | None = None
    """Out of bag, or out of fold."""

    def for_coverage(self, by_time: bool) -> list[Scored]:
        """The test rows alone where they are more like new rows than the training rows are."""
        if self.test and (self.test_is_apart or by_time):
            return [self.test]
        return list(filter(None, (self.training, self.test)))

    def for_threshold(self) -> Scored:
        """Never the test rows, whose metrics would then be flattered."""
        if self.training is None:
            raise Unsuitable("costs needs more training rows, groups or times: leave it out.")
        return self.training


@dataclass(frozen=True, eq=False)
class Fitted(Stored, tag="fitted"):
    model: Model
    conformal: Conformal
    positive: int = 1
    threshold: float | None = None
    """Of two classes, the probability from which the label is the positive one."""
    ranges: Ranges | None = None
    """Of the rows that it was fitted to."""

    @classmethod
    def of(
        cls, model: Model, training: Sample, unseen: Unseen, costs: Costs | None, context: Context
    ) -> Self:
        positive, threshold = training.metric.positive, None
        if costs:
            threshold = ThresholdCurve.of(*unseen.for_threshold(), positive).cheapest(costs)
        return cls(
            model,
            _calibrate(training, unseen),
            positive,
            threshold,
            Ranges.of(training.table, context),
        )

    def decide(self, outputs: Floats, threshold: float | None = None) -> Ints:
        """Each row's class: by this threshold, by the model's own, or as its method decides."""
        threshold = self.threshold if threshold is None else threshold
        if threshold is None:
            return self.model.decide(outputs)
        return label_at(threshold, outputs, self.positive)


def _calibrate(training: Sample, unseen: Unseen) -> Conformal:
    by_time = training.times is not None
    if not (parts := unseen.for_coverage(by_time)):
        return Conformal(np.empty(0))
    chosen = [_enough_of(*part) for part in parts]
    truth, outputs = map(np.concatenate, zip(*chosen, strict=True))
    if training.n_classes:
        return Conformal.of_classes(truth.astype(np.int64), outputs)
    never_negative = all(each.target.min() >= 0 for each in (training, parts[-1][0]))
    return Conformal.of_numbers(truth, outputs[:, 0], never_negative, symmetric=by_time)


def _enough_of(sample: Sample, outputs: Floats) -> tuple[Floats, Floats]:
    """The truth and the outputs of the rows to calibrate on."""
    rows = sample.rows
    if len(rows) > _ROWS_TO_CALIBRATE:
        classes = sample.rows_by_class if sample.n_classes else [rows]
        rows = np.concatenate([each[scattered(len(each), _ROWS_TO_CALIBRATE)] for each in classes])
    return sample.target[rows], outputs[rows]
