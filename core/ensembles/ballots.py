"""The curves of a bag. Whoever fits a member finds its votes, and only adding them up is left."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Array, Bytes, Floats, Indices, Mask
from core.data.sample import Sample
from core.ensembles.base import Listener, NewPoints, Predictions
from core.model.averaged import ALL_ROWS, AveragedVotes
from core.model.members import ROWS_PER_BLOCK
from core.model.staged import errors
from core.model.votes import Votes
from core.runtime.context import Context
from core.runtime.jit import kernel

_BALLOTS_AT_ONCE = 32
WAITING_BYTES_PER_ROW = 48
_WAITING_SECONDS = 5


class Ballot(NamedTuple):
    """What one member says of the training rows and then the test rows, in few bytes."""

    choices: Array
    """For each row, a row of the values: the bag's shared ones, and after them `own_values`."""
    own_values: Floats
    unseen: Bytes | None
    """With a bootstrap: a bit for each training row, set if it is out of bag."""

    @classmethod
    def of(cls, choices: Array, own_values: Floats, n_shared: int, unseen: Mask | None) -> Self:
        narrow = choices.astype(np.min_scalar_type(n_shared + len(own_values)), copy=False)
        return cls(narrow, own_values, None if unseen is None else np.packbits(unseen))


class Tally:
    """Adds up ballots in the members' order, and tells the listener the errors."""

    def __init__(
        self, sample: Sample, shared_values: Floats, has_oob: bool, listener: Listener
    ) -> None:
        self._shared, self._listener = shared_values, listener
        self._means = {"train": AveragedVotes(sample)}
        if listener.test:
            self._means["test"] = AveragedVotes(listener.test)
        if has_oob:
            self._means["oob"] = AveragedVotes(sample)
        self._waiting: list[Ballot] = []
        self._due = 0.0

    def add(self, ballots: Sequence[Ballot], context: Context) -> None:
        """A pass over the sums costs as much as several ballots, so a few may wait for more."""
        self._waiting += ballots
        n_bytes = sum(each.choices.nbytes + each.own_values.nbytes for each in self._waiting)
        is_full = n_bytes > WAITING_BYTES_PER_ROW * len(ballots[0].choices)
        if is_full or len(self._waiting) >= _BALLOTS_AT_ONCE or time.monotonic() > self._due:
            self.count(context)

    def count(self, context: Context) -> None:
        """Add up the ballots that are waiting."""
        ballots, self._waiting, self._due = self._waiting, [], time.monotonic() + _WAITING_SECONDS
        if not ballots:
            return
        values = np.concatenate([self._shared, *(ballot.own_values for ballot in ballots)])
        shifts = np.cumsum([0, *(len(ballot.own_values) for ballot in ballots)])
        weights, outputs = np.ones(len(ballots)), np.zeros(len(ballots), np.int64)
        n_training = len(self._means["train"].sample)

        def add_block(block: tuple[str, int]) -> dict[str, Floats]:
            name, start = block
            stop = min(start + ROWS_PER_BLOCK, len(self._means[name].sample))
            offset = n_training if name == "test" else 0
            part = slice(offset + start, offset + stop)
            choices = np.array([ballot.choices[part] for ballot in ballots], np.uint32)
            _shift_own(choices, len(self._shared), shifts)
            votes = Votes(choices, values, weights, outputs)
            totals = {name: self._means[name].add((start, stop), votes, ALL_ROWS)}
            if name == "train" and "oob" in self._means:
                unseen = _unseen(ballots, start, stop)
                totals["oob"] = self._means["oob"].add((start, stop), votes, unseen)
            return totals

        parts = [
            (name, start)
            for name, mean in self._means.items()
            if name != "oob"
            for start in range(0, len(mean.sample), ROWS_PER_BLOCK)
        ]
        blocks, task = context.map(add_block, parts), self._means["train"].sample.task
        points = {
            name: errors(task, np.sum([each[name] for each in blocks if name in each], axis=0))
            for name in self._means
        }
        self._listener(NewPoints(points))

    def finish(self, predict: Callable[[Floats, Floats], Floats]) -> None:
        """`predict` takes sums of votes, and how many each row has."""
        while self._means:
            name = next(iter(self._means))
            mean = self._means.pop(name)
            sums, n_votes, voted = mean.sums, mean.n_votes, mean.n_votes > 0
            sums[~voted], n_votes[~voted] = 1, sums.shape[1]
            outputs = predict(sums, n_votes[:, None])
            self._listener(Predictions(name, outputs, None if voted.all() else voted))


def _unseen(ballots: Sequence[Ballot], start: int, stop: int) -> Mask:
    part = slice(start // 8, -(-stop // 8))
    packed = np.array([ballot.unseen[part] for ballot in ballots if ballot.unseen is not None])
    return np.unpackbits(packed, axis=1, count=stop - start).view(np.bool_)


@kernel
def _shift_own(choices: Indices, n_shared: int, shifts: Array) -> None:
    """A member's own values come after those of the members before it."""
    for member in range(len(choices)):
        own, first, shift = choices[member], np.uint32(n_shared), np.uint32(shifts[member])
        for row in range(len(own)):
            own[row] += shift if own[row] >= first else np.uint32(0)
