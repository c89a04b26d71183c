"""Training, test and out-of-bag error after each member, scored while the ensemble grows."""

from collections import defaultdict
from typing import Any

from pydantic import BaseModel, Field

from core.data.sample import Sample
from core.ensembles.base import NewMembers
from core.evaluation.sharded_scores import ShardedScores
from core.runtime.context import Context


class Curves(BaseModel):
    """Each list has one entry for each member. An error is the share misclassified, or the RMSE."""

    train: list[float | None] = Field(
        default_factory=list, description="Error on the training rows.", examples=[[0.08, 0.03]]
    )
    test: list[float | None] | None = Field(
        None, description="Error on the test rows, if there are any.", examples=[[0.19, 0.14]]
    )
    oob: list[float | None] | None = Field(
        None,
        description="Out-of-bag error, for a bootstrap. Null until some row has been out of bag.",
        examples=[[0.21, 0.17]],
    )
    weighted_error: list[float] | None = Field(
        None, description="AdaBoost: each member's error under its weights.", examples=[[0.2, 0.3]]
    )
    alpha: list[float] | None = Field(
        None, description="AdaBoost: each member's say.", examples=[[0.69, 0.42]]
    )
    weight_quantiles: list[list[float]] | None = Field(
        None,
        description="AdaBoost: the least, lower quartile, median, upper quartile and greatest of "
        "the row weights that each member was fitted to. Their mean is 1.",
        examples=[[[1, 1, 1, 1, 1], [0.6, 0.6, 0.6, 0.6, 2.5]]],
    )


class CurveScorer:
    """Runs each new member over the training and test rows, once."""

    def __init__(self, samples: dict[str, Sample], context: Context) -> None:
        self._samples, self._context = samples, context
        self.stages: dict[str, ShardedScores] = {}
        self.points: dict[str, list[Any]] = defaultdict(list)

    def curves(self) -> Curves:
        return Curves(**self.points)

    def add_points(self, new: dict[str, list[Any]]) -> None:
        for name, points in new.items():
            self.points[name] += points

    def add(self, new: NewMembers) -> None:
        self.add_points(new.trace)
        if new.baseline is None:
            return
        for name, sample in self._samples.items():
            if name in new.trace:
                continue
            if name not in self.stages:
                self.stages[name] = ShardedScores(sample, new.baseline, new.link, self._context)
            self.points[name] += self.stages[name].add(new)
