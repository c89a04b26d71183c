"""The rows on which a report judges a model."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.ensembles.bagging import Bagged
from core.learner import Model
from core.randomness import permutation
from core.run import Run
from core.table import Sample
from core.tally import Tally
from core.voters import ROWS_PER_BLOCK

Kind = Literal["oob", "test", "train"]


@dataclass(frozen=True)
class Evidence:
    model: Model
    kind: Kind
    sample: Sample
    unseen: Mask | None = None
    """(members, rows), for out-of-bag rows: which members may speak on each."""

    @classmethod
    def of(cls, model: Model, kind: Kind, sample: Sample, max_rows: int, run: Run) -> Self | None:
        """At most `max_rows` of the sample, at random. None if no row is out of any bag."""
        rows = np.sort(sample.rows[permutation(len(sample.rows), 0)[:max_rows]])
        if kind != "oob":
            return cls(model, kind, sample.take(rows))
        if not isinstance(model, Bagged):
            return None
        draw = model.draw
        unseen = np.array(
            run.map(lambda member: draw.out_of_bag(sample, member)[rows], range(model.n_members))
        )
        judged = unseen.any(axis=0)
        if not judged.any():
            return None
        return cls(model, kind, sample.take(rows[judged]), unseen.compress(judged, axis=1))

    def take(self, rows: Ints) -> Self:
        unseen = None if self.unseen is None else self.unseen.take(rows, axis=1)
        return replace(self, sample=self.sample.take(rows), unseen=unseen)

    def predict(self, run: Run) -> tuple[Floats, Ints]:
        """The outputs and the labels."""
        if self.unseen is not None and isinstance(self.model, Bagged):
            outputs = self._out_of_bag(self.model, self.unseen, run)
        else:
            outputs = self.model.predict(self.sample.table, run)
        return outputs, self.model.decide(outputs)

    def _out_of_bag(self, model: Bagged, unseen: Mask, run: Run) -> Floats:
        table, tally = self.sample.table, Tally(self.sample, model.baseline, averaged=True)

        def add_block(rows: tuple[int, int]) -> None:
            for first, votes in model.voters.votes(table, rows, model.weights, run):
                counted = unseen[first : first + len(votes.choices)]
                tally.add(rows, votes, np.zeros(len(counted), np.bool_), counted)

        run.map_blocks(add_block, len(table), ROWS_PER_BLOCK)
        return model.finish(tally.sums, tally.n_votes[:, None])
