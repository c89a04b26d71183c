"""The error after each member, from running sums of the votes: one pass gives the whole curve."""

import numpy as np

from core.arrays import Floats, Mask
from core.data.table import Sample
from core.model.members import ROWS_PER_BLOCK
from core.model.votes import Votes, add_one, add_vote
from core.objectives.fast_exp import fast_exp
from core.objectives.loss import Link
from core.runtime.jit import inline, kernel, unsigned

_ALL_ROWS = np.ones((0, 0), np.bool_)


class StagedScores:
    """The votes so far on one sample. Blocks of rows may be added to from different threads."""

    def __init__(
        self, sample: Sample, baseline: Floats, averaged: bool, link: Link = "identity"
    ) -> None:
        self.sample, self._form = sample, (averaged, link == "log")
        starts = range(0, len(sample), ROWS_PER_BLOCK)
        self._sums = [baseline[:, None].repeat(n, axis=1) for n in np.diff([*starts, len(sample)])]
        if link == "log" and (exposure := sample.table.exposure) is not None:
            for start, sums in zip(starts, self._sums, strict=True):
                sums += np.log(exposure[start : start + ROWS_PER_BLOCK])
        self.n_votes = np.zeros(len(sample))

    @property
    def sums(self) -> Floats:
        """(rows, outputs)"""
        return np.concatenate([block.T for block in self._sums])

    def add(
        self, rows: tuple[int, int], votes: Votes, scored: Mask, counted: Mask = _ALL_ROWS
    ) -> Floats:
        """Add votes on a block. `counted`, if given, is (members, all rows): which of them count.

        Gives (members, 2): the loss and weight of the rows with votes, after each scored member.
        """
        part, sample = slice(*rows), self.sample
        truth = sample.target[part], sample.weights[part]
        state = self._sums[rows[0] // ROWS_PER_BLOCK], self.n_votes[part]
        return _add_and_score(votes, scored, counted, rows[0], state, truth, self._form)

    def errors(self, totals: Floats) -> list[float | None]:
        """Turn totals from `add`, summed over all blocks, into errors."""
        power = 1 if self.sample.n_classes else 0.5
        return [(loss / weight) ** power if weight else None for loss, weight in totals.tolist()]


@kernel
def _add_and_score(
    votes: Votes,
    scored: Mask,
    counted: Mask,
    start: int,
    state: tuple[Floats, Floats],
    truth: tuple[Floats, Floats],
    form: tuple[bool, bool],
) -> Floats:
    (sums, n_votes), (target, weights), (averaged, are_logs) = state, truth, form
    totals, losses = np.zeros((len(scored), 2)), np.empty(len(target))
    highest, rows = np.empty(len(target)), np.empty(len(target), np.uint32)
    for member in range(len(scored)):
        if len(counted):
            n_rows, counts = 0, counted[member][start:]
            for row in range(len(target)):
                rows[unsigned(n_rows)] = row
                n_rows += counts[row]
            for index in range(n_rows):
                add_one(votes, member, rows[index], sums)
                n_votes[rows[index]] += 1
        else:
            add_vote(votes, member, sums)
            for row in range(len(target)):
                n_votes[row] += 1
        if not scored[member]:
            continue
        if are_logs:
            for row in range(len(target)):
                losses[row] = (fast_exp(sums[0, row]) - target[row]) ** 2
        elif len(sums) == 1:
            for row in range(len(target)):
                predicted = sums[0, row] / (max(n_votes[row], 1.0) if averaged else 1.0)
                losses[row] = (predicted - target[row]) ** 2
        else:
            _mark_wrong(sums, target, highest, losses)
        loss = weight = 0.0
        for row in range(len(target)):
            counting = weights[row] * min(n_votes[row], 1.0)
            loss += counting * losses[row]
            weight += counting
        totals[member, 0], totals[member, 1] = loss, weight
    return totals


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
