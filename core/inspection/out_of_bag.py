"""What a forest's trees say of the rows that they did not see."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from core.arrays import Floats, Mask
from core.data.columns import Column
from core.ensembles.forests import RandomForest
from core.features.fitting import fit_model
from core.inspection.known_rows import KnownRows
from core.inspection.members import bag_of
from core.model.learner import Model, filled
from core.runtime.context import Context

_MOST_DRAWS = 50_000
_MOST_LEAVES_AND_CLASSES = 500_000
_VOTES_PER_BLOCK = 1 << 19


def reference_forest(known: KnownRows, seed: int, context: Context) -> tuple[Model, KnownRows]:
    """A forest of bounded cost on all the rows, for a model that has no bag of its own."""
    # A forest has no use for an exposure but as one more number.
    table = known.sample.table
    columns = tuple(Column(c.name) if c.kind == "exposure" else c for c in table.columns)
    sample = replace(known.sample, table=replace(table, columns=columns), judged_by=None)
    n_draws = min(_MOST_DRAWS, max(_MOST_LEAVES_AND_CLASSES // sample.n_outputs, _MOST_DRAWS // 5))
    forest = RandomForest(n_estimators=100, max_samples=min(1.0, n_draws / len(sample)))
    model = fit_model(forest.resolve(sample.shape), sample, seed, context)
    return model, KnownRows.of((sample, known.rows))


def mean_votes(model: Model, known: KnownRows, context: Context) -> Floats:
    """(rows, outputs), or NaN for a row that every tree saw."""

    def mean(votes: Iterator[Floats], unseen: Mask) -> Floats:
        total = sum(vote * counted[:, None] for vote, counted in zip(votes, unseen, strict=True))
        with np.errstate(invalid="ignore"):
            means: Floats = total / unseen.sum(axis=0)[:, None]
        return means

    return _summarise(model, known, mean, context)


def vote_quantiles(model: Model, known: KnownRows, shares: list[float], context: Context) -> Floats:
    """(rows, shares) in regression, or NaN for a row that every tree saw."""

    def quantiles(votes: Iterator[Floats], unseen: Mask) -> Floats:
        ordered = np.sort(np.where(unseen.T, np.hstack(list(votes)), np.nan), axis=1)
        places = np.outer(np.maximum(unseen.sum(axis=0) - 1, 0), shares)
        return np.take_along_axis(ordered, places.round().astype(np.int64), axis=1)

    return _summarise(model, known, quantiles, context)


def _summarise(
    model: Model,
    known: KnownRows,
    summary: Callable[[Iterator[Floats], Mask], Floats],
    context: Context,
) -> Floats:
    """`summary` gets each tree's votes on a block of rows, and (trees, rows) which count."""
    bag, (_, table) = filled(bag_of(model)), model.unwrap(known.sample.table, context)
    unseen = np.ones((bag.n_members, len(table)), np.bool_)

    def mark(member: int) -> None:
        unseen[member, known.trained] = bag.draw.out_of_bag(known.training, member)

    def in_block(rows: tuple[int, int]) -> Floats:
        return summary(bag.members.each(table, rows, context), unseen[:, slice(*rows)])

    context.map(mark, range(bag.n_members))
    bag.members.prepare(table, context)
    block = max(64, _VOTES_PER_BLOCK // bag.n_members)
    return np.concatenate(context.map_blocks(in_block, len(table), block))
