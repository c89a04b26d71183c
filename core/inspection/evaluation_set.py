"""The rows on which a report judges a model."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from core.arrays import Floats, Ints, Mask
from core.data.randomness import scattered
from core.data.sample import Sample
from core.data.table import Table
from core.ensembles.bagging import Bagged
from core.inspection.members import bag_of
from core.model.averaged import AveragedVotes
from core.model.learner import Model
from core.model.members import ROWS_PER_BLOCK
from core.runtime.context import Context

Kind = Literal["oob", "test", "train"]


@dataclass(frozen=True)
class EvaluationSet:
    model: Model
    kind: Kind
    sample: Sample
    rows: Ints
    """Their positions in the sample that they were taken from."""
    unseen: Mask | None = None
    """(members, rows), for out-of-bag rows: which members may speak on each."""

    @classmethod
    def of(
        cls, model: Model, kind: Kind, sample: Sample, max_rows: int, context: Context
    ) -> Self | None:
        """At most `max_rows` of the sample, at random. None if no row is out of any bag."""
        rows = sample.rows[scattered(len(sample.rows), max_rows)]
        if kind != "oob":
            return cls(model, kind, sample.take(rows), rows)
        if (bag := bag_of(model)) is None:
            return None
        draw = bag.draw
        unseen = np.array(
            context.map(
                lambda member: draw.out_of_bag(sample, member)[rows], range(model.n_members)
            )
        )
        judged = unseen.any(axis=0)
        if not judged.any():
            return None
        rows = rows[judged]
        return cls(
            model, kind, sample.take(rows).as_judged(), rows, unseen.compress(judged, axis=1)
        )

    @classmethod
    def unseen_by(
        cls, model: Model, training: Sample, test: Sample | None, max_rows: int, context: Context
    ) -> Self | None:
        """Out-of-bag rows, of which there are more, or else the test rows.

        With times, an out-of-bag row has neighbours among the training rows, as later rows do not.
        """
        if training.times is None and (found := cls.of(model, "oob", training, max_rows, context)):
            return found
        return cls.of(model, "test", test, max_rows, context) if test else None

    def held(self, context: Context) -> Self:
        """With its cells in memory, for a report that goes through them many times."""
        return replace(
            self, sample=replace(self.sample, table=self.sample.table.held(context.inner()))
        )

    def take(self, rows: Ints) -> Self:
        unseen = None if self.unseen is None else self.unseen.take(rows, axis=1)
        return replace(self, sample=self.sample.take(rows), rows=self.rows[rows], unseen=unseen)

    def predict(self, context: Context) -> tuple[Floats, Ints]:
        """The outputs and the labels."""
        table, bag = self.sample.table, bag_of(self.model)
        if table.stored:
            parts = (self.take(np.arange(*rows)).held(context) for rows in table.stretches())
            outputs = np.concatenate([part.predict(context)[0] for part in parts])
        elif bag and self.unseen is not None:
            _, table = self.model.unwrap(table, context)
            outputs = self._out_of_bag(bag, table, self.unseen, context)
        else:
            outputs = self.model.predict(table, context)
        return outputs, self.model.decide(outputs)

    def _out_of_bag(self, model: Bagged, table: Table, unseen: Mask, context: Context) -> Floats:
        mean = AveragedVotes(self.sample)

        def add_block(rows: tuple[int, int]) -> None:
            for first, votes in model.members.votes(table, rows, model.weights, context):
                mean.add(rows, votes, unseen[first : first + len(votes.choices), slice(*rows)])

        context.map_blocks(add_block, len(table), ROWS_PER_BLOCK)
        return model.finish(mean.sums, mean.n_votes[:, None])
