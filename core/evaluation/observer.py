"""Scoring an ensemble while it grows, so that its members need not be run again afterwards."""

import time
from collections.abc import Callable

from core.arrays import Floats
from core.data.sample import Sample
from core.ensembles.base import NewMembers, NewPoints, News, OutOfFold, Predictions, Summed
from core.ensembles.median import MedianBoosted
from core.evaluation.curves import Curves, CurveScorer
from core.model.learner import Model
from core.runtime.context import Context


class Observer:
    """Listens to a growing ensemble, and keeps what will be needed to measure it."""

    def __init__(
        self,
        training: Sample,
        test: Sample | None,
        context: Context,
        on_curves: Callable[[Curves], None] | None,
    ) -> None:
        self._samples = {"train": training} | ({"test": test} if test else {})
        self._scorer, self._context, self._on_curves = (
            CurveScorer(self._samples, context),
            context,
            on_curves,
        )
        self.out_of_fold: OutOfFold | None = None
        self.test, self.seconds = test, 0.0
        self._told: dict[str, tuple[Sample, Floats]] = {}

    def __call__(self, news: News) -> None:
        started = time.perf_counter()
        match news:
            case OutOfFold():
                self.out_of_fold = news
            case Predictions(name, outputs, rows):
                sample = self._samples.get(name, self._samples["train"])
                self._told[name] = sample if rows is None else sample.only(rows), outputs
            case NewPoints(points):
                self._scorer.add_points(points)
            case NewMembers():
                self._scorer.add(news)
        if self._on_curves and self._scorer.points:
            self._on_curves(self._scorer.curves())
        self.seconds += time.perf_counter() - started

    def predictions(self, model: Model) -> dict[str, tuple[Sample, Floats]]:
        """The outputs on the training, test and out-of-bag rows, where there are any."""
        scored = {}
        for name, staged in self._scorer.stages.items():
            # The running sums are of no use if they hold rounds that the model has dropped.
            if isinstance(model, Summed) and len(self._scorer.points[name]) == model.n_members:
                scored[name] = staged.sample, model.finish(staged.sums(), model.n_members)
        scored |= self._told
        for name, sample in self._samples.items():
            if name not in scored:
                scored[name] = sample, model.predict(sample.table, self._context)
        return {name: each for name, each in scored.items() if each[0].weights.any()}

    def final_curves(self, model: Model) -> Curves | None:
        for points in self._scorer.points.values():
            del points[model.n_members :]  # Rounds after the best one were dropped.
        if isinstance(model, MedianBoosted):
            for name, sample in self._samples.items():
                self._scorer.points[name] = model.error_curve(sample, self._context).tolist()
        return self._scorer.curves() if self._scorer.points else None
