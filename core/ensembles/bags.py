"""Fitting the members of a bag, on any worker, and collecting them on the job's own."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from core.arrays import Floats, Mask
from core.data.randomness import derive, permutation
from core.data.sample import Sample
from core.data.table import Table
from core.ensembles.ballots import Ballot, Tally
from core.ensembles.base import as_members
from core.ensembles.drawing import Draw
from core.learners.tree import Tree
from core.model.learner import Learner, Model
from core.model.members import Members
from core.runtime.context import Context
from core.trees.joining import ForestBuilder, LooseTree

Estimator = TypeVar("Estimator", bound=Learner)
Member = TypeVar("Member")


@dataclass(frozen=True)
class Bag(ABC, Generic[Estimator, Member]):
    """All that a worker needs to fit and score any member."""

    estimator: Estimator
    n_members: int
    sample: Sample
    draw: Draw
    n_features: int
    hard: bool
    seed: int
    scored: tuple[Table, ...]
    """The training table and any test table, if the members are to vote on them."""

    def fill(self, tally: Tally | None, context: Context) -> Members:
        def waves() -> Iterator[list[Member]]:
            for wave in context.share_out(_fit_member, self, self.n_members):
                if tally:
                    tally.add([ballot for _, ballot in wave if ballot], context)
                yield [member for member, _ in wave]
            if tally:
                tally.count(context)

        self.estimator.prepare(self.sample, context)
        return self.collect(waves(), context)

    def shared_values(self) -> Floats:
        """The votes that need not be a member's own. See `Ballot`."""
        return np.eye(self.sample.n_classes, self.sample.n_outputs)

    @abstractmethod
    def fit(
        self, sample: Sample, unseen: Mask | None, seed: int, context: Context
    ) -> tuple[Member, Ballot | None]: ...

    @abstractmethod
    def collect(self, waves: Iterable[list[Member]], context: Context) -> Members: ...


class ModelBag(Bag[Learner, Model]):
    def fit(
        self, sample: Sample, unseen: Mask | None, seed: int, context: Context
    ) -> tuple[Model, Ballot | None]:
        model, n_shared = self.estimator.fit(sample, seed, context), sample.n_classes
        if not self.scored:
            return model, None
        outputs = np.concatenate([model.predict(table, context) for table in self.scored])
        if self.hard:
            return model, Ballot.of(model.decide(outputs), outputs[:0].copy(), n_shared, unseen)
        return model, Ballot.of(n_shared + np.arange(len(outputs)), outputs, n_shared, unseen)

    def collect(self, waves: Iterable[list[Model]], context: Context) -> Members:
        return as_members([model for wave in waves for model in wave], self.hard, context)


class TreeBag(Bag[Tree, LooseTree]):
    """Growing finds the leaves of the rows that were drawn, so only the others are run down."""

    def shared_values(self) -> Floats:
        return super().shared_values() if self.sample.n_classes else self.sample.target[:, None]

    def fit(
        self, sample: Sample, unseen: Mask | None, seed: int, context: Context
    ) -> tuple[LooseTree, Ballot | None]:
        votes, n_rows = np.empty(sum(map(len, self.scored)), np.uint32), len(sample)
        tree = self.estimator.grow(sample, seed, context, shares=True, votes=votes[:n_rows])
        if self.scored and not (drawn := sample.weights > 0).all():
            tree.fill_votes(sample.table, votes[:n_rows], context, known=drawn)
        for test in self.scored[1:]:
            tree.fill_votes(test, votes[n_rows:], context)
        if self.hard:
            tree, winners = tree.hardened()
            votes = winners[votes]
        if not self.scored:
            return tree, None
        return tree, Ballot.of(votes, tree.own_values, tree.n_shared, unseen)

    def collect(self, waves: Iterable[list[LooseTree]], context: Context) -> Members:
        builder = ForestBuilder(self.shared_values(), self.n_members)
        for wave in waves:
            builder.add(wave, context)
        return builder.finish()


def _fit_member(
    bag: Bag[Estimator, Member], member: int, context: Context
) -> tuple[Member, Ballot | None]:
    sample, draw, seed, unseen = bag.sample, bag.draw, derive(bag.seed, member), None
    if draw.bootstrap or draw.max_samples < 1:
        counts = draw.counts(sample, member)
        if bag.scored and draw.bootstrap:
            unseen = draw.unseen(sample, counts)
        sample = sample.reweighted(np.multiply(counts, sample.weights, out=counts))
    if bag.n_features < len(sample.features):
        chosen = permutation(len(sample.features), derive(seed, -1))[: bag.n_features]
        sample = replace(sample, allowed_features=sample.features[np.sort(chosen)])
    return bag.fit(sample, unseen, seed, context)
