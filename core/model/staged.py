"""The error after each member, from running sums of the votes: one pass gives the whole curve."""

import numpy as np

from core.arrays import Floats, Mask
from core.data.sample import Sample
from core.model.members import ROWS_PER_BLOCK, Members
from core.model.votes import Votes, add_vote
from core.objectives.fast_exp import fast_exp
from core.objectives.loss import Link
from core.objectives.task import Task
from core.runtime.context import Context
from core.runtime.jit import inline, kernel, unsigned


class StagedScores:
    """The summed votes so far on one sample."""

    def __init__(self, sample: Sample, baseline: Floats, link: Link = "identity") -> None:
        self.sample, self._are_logs = sample, link == "log"
        starts = range(0, len(sample), ROWS_PER_BLOCK)
        self._sums = [baseline[:, None].repeat(n, axis=1) for n in np.diff([*starts, len(sample)])]
        if link == "log" and (exposure := sample.table.exposure) is not None:
            for start, sums in zip(starts, self._sums, strict=True):
                sums += np.log(exposure[start : start + ROWS_PER_BLOCK])

    @property
    def sums(self) -> Floats:
        """(rows, outputs)"""
        return np.concatenate([block.T for block in self._sums])

    def add_members(
        self, members: Members, weights: Floats, members_per_round: int, context: Context
    ) -> list[Floats]:
        """For each block of rows, (rounds, 2): its loss and its weight after each round."""
        sample, scored = self.sample, np.arange(1, len(members) + 1) % members_per_round == 0

        def add_block(rows: tuple[int, int]) -> Floats:
            sums, totals = self._sums[rows[0] // ROWS_PER_BLOCK], np.empty((len(members), 2))
            truth = sample.target[slice(*rows)], sample.weights[slice(*rows)]
            for first, votes in members.votes(sample.table, rows, weights, context):
                part = slice(first, first + len(votes.choices))
                totals[part] = _add_and_score(votes, scored[part], sums, *truth, self._are_logs)
            return totals.compress(scored, axis=0)

        members.prepare(sample.table, context)
        return context.map_blocks(add_block, len(sample), ROWS_PER_BLOCK)


def errors(task: Task, totals: Floats) -> list[float | None]:
    """Turn (members, 2) losses and weights, summed over all blocks, into errors."""
    return [task.error(loss / weight) if weight else None for loss, weight in totals.tolist()]


@kernel
def _add_and_score(
    votes: Votes, scored: Mask, sums: Floats, target: Floats, weights: Floats, are_logs: bool
) -> Floats:
    totals, losses = np.zeros((len(scored), 2)), np.empty(len(target))
    highest, weight = np.empty(len(target)), total(weights)
    for member in range(len(scored)):
        add_vote(votes, member, sums)
        if not scored[member]:
            continue
        if are_logs:
            for row in range(len(target)):
                losses[row] = (fast_exp(sums[0, row]) - target[row]) ** 2
        elif len(sums) == 1:
            for row in range(len(target)):
                losses[row] = (sums[0, row] - target[row]) ** 2
        else:
            _mark_wrong(sums, target, highest, losses)
        for row in range(len(target)):
            losses[row] *= weights[row]
        totals[member, 0], totals[member, 1] = total(losses), weight
    return totals


@inline
def total(numbers: Floats) -> float:
    """Four sums in turn, so that an addition need not wait for the last."""
    a = b = c = d = 0.0
    for quartet in range(len(numbers) >> 2):
        at = 4 * quartet
        a, b = a + numbers[unsigned(at)], b + numbers[unsigned(at + 1)]
        c, d = c + numbers[unsigned(at + 2)], d + numbers[unsigned(at + 3)]
    for at in range(len(numbers) & ~3, len(numbers)):
        a += numbers[at]
    return (a + b) + (c + d)


@inline
def _mark_wrong(sums: Floats, target: Floats, highest: Floats, wrong: Floats) -> None:
    """Class by class, so that many rows are compared at once. A tie goes to the first class."""
    for row in range(len(target)):
        highest[row] = -np.inf
    for label in range(len(sums)):
        for row in range(len(target)):
            score, so_far, was_wrong = sums[label, row], highest[row], wrong[row]
            is_other = 1.0 if target[row] != label else 0.0
            wrong[row] = is_other if score > so_far else was_wrong
            highest[row] = score if score > so_far else so_far
