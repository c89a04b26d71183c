"""The members of an ensemble, as something that votes on blocks of rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from core.arrays import Floats
from core.data.table import Table
from core.model.learner import Model
from core.model.stored import Stored
from core.model.votes import Votes, add_votes
from core.runtime.context import Context

ROWS_PER_BLOCK = 4096
_ROWS_WORTH_A_THREAD = 512


class Members(Stored, ABC):
    """Trees vote as a flat `Forest`, and any other models as a `ModelList`."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def votes(
        self, table: Table, rows: tuple[int, int], weights: Floats, context: Context
    ) -> Iterator[tuple[int, Votes]]:
        """The votes on one block of rows, a few members at a time, each with its first's number."""

    def prepare(self, table: Table, context: Context) -> None:
        """Do on all threads what the first block would otherwise do alone."""

    def total(self, table: Table, weights: Floats, baseline: Floats, context: Context) -> Floats:
        """(rows, outputs): the baseline plus the weighted votes."""
        if context.sharding and table.stored is not None:  # Its bins would not fit here.
            task = partial(_total, self, weights, baseline)
            return np.concatenate(table.map_stretches(task, context))
        self.prepare(table, context)
        totals = np.empty((len(table), len(baseline)))

        def add_block(rows: tuple[int, int]) -> None:
            sums = baseline[:, None].repeat(rows[1] - rows[0], axis=1)
            for _, votes in self.votes(table, rows, weights, context):
                add_votes(votes, sums)
            totals[slice(*rows)] = sums.T

        context.map_blocks(add_block, len(table), _even_block(len(table), context.threads))
        return totals

    def each(self, table: Table, rows: tuple[int, int], context: Context) -> Iterator[Floats]:
        """Each member's own (rows, outputs) on one block of rows."""
        for _, votes in self.votes(table, rows, np.ones(len(self)), context):
            for choices in votes.choices:
                yield votes.values[choices]


def _total(
    members: Members, weights: Floats, baseline: Floats, table: Table, context: Context
) -> Floats:
    return members.total(table, weights, baseline, context)


Scale: TypeAlias = Literal["value", "probability", "log_odds", "log"]


class WeightedSum(NamedTuple):
    """A model as a baseline plus weighted votes, which give its prediction on some scale."""

    members: Members
    weights: Floats
    baseline: Floats
    scale: Scale
    class_factors: Floats | None = None
    """If given, the probabilities are in proportion to the sums times these."""


def output_scale(n_outputs: int) -> Scale:
    """The scale of a prediction itself."""
    return "probability" if n_outputs > 1 else "value"


@dataclass(frozen=True, eq=False)
class ModelList(Members, tag="model_list"):
    models: tuple[Model, ...]
    hard: bool
    """Whether a model votes for one class, and not with its probabilities."""

    def __len__(self) -> int:
        return len(self.models)

    def prepare(self, table: Table, context: Context) -> None:
        """Each block of a stored table would read a whole stretch again."""
        table.hold(context)

    def votes(
        self, table: Table, rows: tuple[int, int], weights: Floats, context: Context
    ) -> Iterator[tuple[int, Votes]]:
        block, alone = table.take(slice(*rows)), context.inner(1)
        for index, model in enumerate(self.models):
            context.check()
            values = model.predict(block, alone)
            choices, width = np.arange(len(block)), values.shape[1]
            if self.hard:
                choices, values = model.decide(values), np.eye(width)
            elif width > 1:
                choices, values = choices + width, np.concatenate([np.eye(width), values])
            yield (
                index,
                Votes(
                    choices.astype(np.uint32)[None],
                    np.ascontiguousarray(values),
                    weights[index : index + 1],
                    np.zeros(1, np.int64),
                ),
            )


def _even_block(n_rows: int, n_threads: int) -> int:
    """A size that gives each thread as many blocks."""
    n_blocks = n_threads * math.ceil(n_rows / (n_threads * ROWS_PER_BLOCK))
    return max(math.ceil(n_rows / (n_blocks or 1)), _ROWS_WORTH_A_THREAD)
