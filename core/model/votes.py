"""Adding up what members say. Prediction, curves and out-of-bag scores all go through here."""

from typing import NamedTuple

from core.arrays import Floats, Indices, Ints
from core.runtime.jit import inline, kernel


class Votes(NamedTuple):
    """What some members (trees, or whole models) say of some rows.

    Member `v` gives row `i` the vector `values[choices[v, i]]`, times `weights[v]`, for
    the outputs from `first_outputs[v]` on. When `values` has several columns, it begins with the
    identity matrix: most leaves are pure, and share those rows.
    """

    choices: Indices
    values: Floats
    weights: Floats
    first_outputs: Ints


@inline
def add_vote(votes: Votes, member: int, sums: Floats) -> None:
    """Add one member to (outputs, rows) `sums`."""
    choices, weight, width = votes.choices[member], votes.weights[member], votes.values.shape[1]
    values = votes.values
    if width == 1:
        output = sums[votes.first_outputs[member]]
        for row in range(len(choices)):
            output[row] += weight * values[choices[row], 0]
    elif width == 2:
        for row in range(len(choices)):
            value = choices[row]
            sums[0, row] += weight * values[value, 0]
            sums[1, row] += weight * values[value, 1]
    else:
        for row in range(len(choices)):
            value = choices[row]
            if value < width:
                sums[value, row] += weight
            else:
                for column in range(width):
                    sums[column, row] += weight * values[value, column]


@kernel
def add_votes(votes: Votes, sums: Floats) -> None:
    for member in range(len(votes.choices)):
        add_vote(votes, member, sums)
