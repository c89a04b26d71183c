"""The mean of a bag's votes on each row, and its error after each member.

On a cluster this is the work that does not spread, so a vote costs a few operations however many
classes there are.
"""

from typing import NamedTuple

import numpy as np

from core.arrays import Floats, Indices, Mask
from core.data.sample import Sample
from core.model.staged import total
from core.model.votes import Votes
from core.runtime.jit import inline, kernel, unsigned
from core.runtime.vectors import add_lanes, load, repeat, store, where

ALL_ROWS = np.ones((0, 0), np.bool_)
_LANES = 8


class _Block(NamedTuple):
    """Some rows, padded to whole vectors with rows of weight 0."""

    sums: Floats
    """(outputs, all rows), in which the block begins at `start`."""
    start: int
    n_votes: Floats
    target: Floats
    weights: Floats


class AveragedVotes:
    """The votes so far on one sample. Blocks of rows may be added to from different threads."""

    def __init__(self, sample: Sample) -> None:
        self.sample, n_padded = sample, _padded(len(sample))
        self._sums, self._n_votes = np.zeros((sample.n_outputs, n_padded)), np.zeros(n_padded)
        self._leaders = np.zeros(n_padded if sample.n_classes > 2 else 0, np.uint32)

    @property
    def sums(self) -> Floats:
        """(rows, outputs)"""
        return np.ascontiguousarray(self._sums[:, : len(self.sample)].T)

    @property
    def n_votes(self) -> Floats:
        return self._n_votes[: len(self.sample)]

    def add(self, rows: tuple[int, int], votes: Votes, counted: Mask = ALL_ROWS) -> Floats:
        """Add votes of weight 1 on a block. `counted`, if given, is (members, its rows).

        Gives (members, 2): the loss and the weight of the rows with votes, after each member.
        """
        (start, stop), counted = rows, np.ascontiguousarray(counted)
        part, truth = slice(start, _padded(stop)), np.zeros((2, _padded(stop) - start))
        truth[0, : stop - start] = self.sample.target[start:stop]
        truth[1, : stop - start] = self.sample.weights[start:stop]
        block = _Block(self._sums, start, self._n_votes[part], truth[0], truth[1])
        if len(self._leaders):
            return _add_classes(votes.choices, votes.values, counted, block, self._leaders[part])
        return _add_few(votes.choices, votes.values, counted, block)


def _padded(n_rows: int) -> int:
    return -(-n_rows // _LANES) * _LANES


@kernel
def _add_few(choices: Indices, values: Floats, counted: Mask, block: _Block) -> Floats:
    """For one output or two. Votes are looked up one by one, and then added as vectors."""
    n_members, n_rows = choices.shape
    totals, counts = np.empty((n_members, 2)), np.ones(len(block.target))
    firsts, seconds = np.zeros(len(counts)), np.zeros(len(counts))
    first_sums, second_sums = block.sums[0][block.start :], block.sums[-1][block.start :]
    cells, is_number = values.reshape(-1), len(block.sums) == 1
    for member in range(n_members):
        for row in range(counted.shape[1]):
            counts[row] = counted[member, row]
        own = choices[member]
        if is_number:
            for row in range(n_rows):
                firsts[row] = cells[own[row]]
        else:
            for row in range(n_rows):
                at = 2 * own[row]
                firsts[row], seconds[row] = cells[unsigned(at)], cells[unsigned(at + 1)]
        loss = weight = repeat(0.0, _LANES)
        for at in range(0, len(counts), _LANES):
            count, target = load(counts, at, _LANES), load(block.target, at, _LANES)
            n_votes = load(block.n_votes, at, _LANES) + count
            first = load(first_sums, at, _LANES) + load(firsts, at, _LANES) * count
            store(block.n_votes, at, n_votes)
            store(first_sums, at, first)
            if is_number:
                misses = first / where(n_votes > 0, n_votes, 1) - target
            else:
                second = load(second_sums, at, _LANES) + load(seconds, at, _LANES) * count
                store(second_sums, at, second)
                misses = where(second > first, target - 1, target)  # A tie goes to the first.
            voted = where(n_votes > 0, load(block.weights, at, _LANES), 0)
            loss, weight = loss + voted * misses * misses, weight + voted
        totals[member, 0], totals[member, 1] = add_lanes(loss), add_lanes(weight)
    return totals


@kernel
def _add_classes(
    choices: Indices, values: Floats, counted: Mask, block: _Block, leaders: Indices
) -> Floats:
    """`leaders` has each row's class with the most votes, or the first of several."""
    n_members, n_rows = choices.shape
    totals, listed = np.empty((n_members, 2)), np.empty(n_rows, np.uint32)
    # Only the rows that get a vote are scored again.
    losses, voted = np.zeros(n_rows), np.zeros(n_rows)
    for row in range(n_rows):
        listed[row], voted[row] = row, block.weights[row] * min(block.n_votes[row], 1.0)
        losses[row] = voted[row] * min(abs(leaders[row] - block.target[row]), 1.0)
    for member in range(n_members):
        n_listed = 0 if len(counted) else n_rows
        for row in range(counted.shape[1]):
            listed[unsigned(n_listed)] = row
            n_listed += counted[member, row]
        for index in range(n_listed):
            at = listed[index]
            place = unsigned(block.start + at)
            leader = _vote(block.sums, place, values, choices[member, at], leaders[at])
            leaders[at], voted[at] = leader, block.weights[at]
            losses[at] = voted[at] * min(abs(leader - block.target[at]), 1.0)
            block.n_votes[at] += 1
        totals[member, 0], totals[member, 1] = total(losses), total(voted)
    return totals


@inline
def _vote(sums: Floats, row: int, values: Floats, choice: int, leader: int) -> int:
    """Add a vote to a row, and give its new leader."""
    if choice < len(sums):  # For one class alone, so no other can have taken the lead.
        held, risen = sums[leader, row], sums[choice, row] + 1
        sums[choice, row] = risen
        return choice if (risen > held) | ((risen == held) & (choice < leader)) else leader
    highest, first = -np.inf, 0
    for label in range(len(sums)):
        risen = sums[label, row] = sums[label, row] + values[choice, label]
        highest, first = max(highest, risen), label if risen > highest else first
    return first
