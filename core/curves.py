"""Training, test and out-of-bag error after each member, scored while the ensemble grows."""

from collections import defaultdict
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from core.arrays import Floats
from core.ensembles.base import NewMembers
from core.run import Run
from core.table import Sample
from core.tally import Tally
from core.voters import ROWS_PER_BLOCK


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


class Scoreboard:
    """Runs each new member over the training and test rows, once."""

    def __init__(self, samples: dict[str, Sample], run: Run) -> None:
        self._samples, self._run = samples, run
        self.tallies: dict[str, Tally] = {}
        self.points: dict[str, list[Any]] = defaultdict(list)

    def curves(self) -> Curves:
        return Curves(**self.points)

    def add(self, members: NewMembers) -> None:
        for name, points in members.trace.items():
            self.points[name] += points
        if members.baseline is None:
            return
        for name, sample in self._samples.items():
            names = [name, "oob"] if name == "train" and members.out_of_bag else [name]
            for each in set(names) - set(self.tallies):
                self.tallies[each] = Tally(sample, members.baseline, members.averaged)
            totals = self._add(sample, members, [self.tallies[each] for each in names])
            for each, total in zip(names, totals, strict=True):
                self.points[each] += self.tallies[each].errors(total)

    def _add(self, sample: Sample, members: NewMembers, tallies: list[Tally]) -> Floats:
        """(tallies, members, 2) totals. A second tally takes only the out-of-bag votes."""
        voters, run, per_member = members.voters, self._run, members.voters_per_member
        scored = np.arange(1, len(voters) + 1) % per_member == 0
        if members.out_of_bag and len(tallies) > 1:
            unseen = np.array(run.map(members.out_of_bag, range(len(voters))))

        def add_block(rows: tuple[int, int]) -> Floats:
            totals = np.empty((len(tallies), len(voters), 2))
            for first, votes in voters.votes(sample.table, rows, members.weights, run):
                part = slice(first, first + len(votes.choices))
                totals[0, part] = tallies[0].add(rows, votes, scored[part])
                if len(tallies) > 1:
                    totals[1, part] = tallies[1].add(rows, votes, scored[part], unseen[part])
            return totals[:, scored]

        voters.prepare(sample.table, run)
        total: Floats = np.sum(run.map_blocks(add_block, len(sample), ROWS_PER_BLOCK), axis=0)
        return total
