"""The mean of a bag's votes on each row, and its error after each member.

On a cluster this is the work that does not spread, so a vote costs a few operations however many
classes there are.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Indices, Mask
from core.data.table import Sample
from core.model.staged import total
from core.model.votes import Votes
from core.runtime.jit import inline, kernel, unsigned

ALL_ROWS = np.ones((0, 0), np.bool_)


class _Rows(NamedTuple):
    """The state of one block of rows."""

    sums: Floats
    n_votes: Floats
    leaders: Indices
    """The class with the most votes, or the first of several."""
    target: Floats
    weights: Floats


class AveragedVotes:
    """The votes so far on one sample. Blocks of rows may be added to from different threads."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self.sums, self.n_votes = np.zeros((len(sample), sample.n_outputs)), np.zeros(len(sample))
        self._leaders = np.zeros(len(sample), np.uint32)

    def add(self, rows: tuple[int, int], votes: Votes, counted: Mask = ALL_ROWS) -> Floats:
        """Add votes of weight 1 on a block. `counted`, if given, is (members, its rows).

        Gives (members, 2): the loss and the weight of the rows with votes, after each member.
        """
        part = slice(*rows)
        target, weights = self.sample.target[part].copy(), self.sample.weights[part].copy()
        block = _Rows(self.sums[part], self.n_votes[part], self._leaders[part], target, weights)
        return _add_and_score(votes.choices, votes.values, np.ascontiguousarray(counted), block)


@kernel
def _add_and_score(choices: Indices, values: Floats, counted: Mask, rows: _Rows) -> Floats:
    n_rows, width = rows.sums.shape
    totals, listed = np.empty((len(choices), 2)), np.arange(n_rows).astype(np.uint32)
    # Only the rows that get a vote are scored again.
    losses, voted = np.zeros(n_rows), np.zeros(n_rows)
    for row in range(n_rows):
        if rows.n_votes[row]:
            _score(rows, row, width, losses, voted)
    for member in range(len(choices)):
        n_listed = 0 if len(counted) else n_rows
        for row in range(counted.shape[1]):
            listed[unsigned(n_listed)] = row
            n_listed += counted[member, row]
        # With the width a constant, each call compiles to a loop of its own.
        if width == 1:
            _add_member(choices[member], values, listed[:n_listed], rows, 1, losses, voted)
        elif width == 2:
            _add_member(choices[member], values, listed[:n_listed], rows, 2, losses, voted)
        else:
            _add_member(choices[member], values, listed[:n_listed], rows, width, losses, voted)
        totals[member, 0], totals[member, 1] = total(losses), total(voted)
    return totals


@inline
def _add_member(
    choices: Indices,
    values: Floats,
    listed: Indices,
    rows: _Rows,
    width: int,
    losses: Floats,
    voted: Floats,
) -> None:
    sums = rows.sums
    for index in range(len(listed)):
        row = listed[index]
        choice = choices[row]
        if width > 2 and choice < width:
            # A vote for one class: no other can have taken the lead.
            leader = rows.leaders[row]
            held, risen = sums[row, leader], sums[row, choice] + 1
            sums[row, choice] = risen
            leads = (risen > held) | ((risen == held) & (choice < leader))
            rows.leaders[row] = choice if leads else leader
        else:
            highest, first = -np.inf, 0
            for output in range(width):
                risen = sums[row, output] = sums[row, output] + values[choice, output]
                highest, first = max(highest, risen), output if risen > highest else first
            if width > 1:
                rows.leaders[row] = first
        rows.n_votes[row] += 1
        _score(rows, row, width, losses, voted)


@inline
def _score(rows: _Rows, row: int, width: int, losses: Floats, voted: Floats) -> None:
    weight, target = rows.weights[row], rows.target[row]
    if width == 1:
        loss = (rows.sums[row, 0] / rows.n_votes[row] - target) ** 2
    else:
        loss = min(abs(rows.leaders[row] - target), 1.0)
    losses[row], voted[row] = weight * loss, weight
