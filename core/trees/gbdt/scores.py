"""Adding a tree to the rows' scores, and what is worked out from them after each round."""

import numpy as np

from core.arrays import Bytes, Floats, Singles
from core.objectives.fast_exp import fast_exp
from core.runtime.jit import inline, routine, single, unsigned
from core.runtime.vectors import add_lanes, load, repeat, store, where
from core.trees.gbdt.partition import slot_of
from core.trees.gbdt.state import BLOCK_ROWS, Curve, Rows, Workspace, part_bounds


@inline
def update_part(rows: Rows, space: Workspace, part: int) -> None:
    start, stop = part_bounds(len(space.packed), part, len(space.part_sums))
    _add_values(rows.scores[space.step[0].output], space.slots, space.values, start, stop)


@routine
def _add_values(scores: Floats, slots: Bytes, values: Floats, start: int, stop: int) -> None:
    for first in range(start, stop, 8):
        for offset in range(8):
            row = unsigned(first + offset)
            scores[row] += values[slot_of(slots, row)]


@routine
def finish_round(
    rows: Rows, part: int, n_parts: int, doubles: Floats, singles: Singles, mistakes: Floats
) -> None:
    """Renew a part's probabilities, and fill in each block's `mistakes` if there is room."""
    start, stop = part_bounds(rows.scores.shape[1], part, n_parts)
    highest, labels = doubles[0], doubles[1]
    for first in range(start, stop, BLOCK_ROWS):
        end = min(first + BLOCK_ROWS, stop)
        predicted = rows.scores[0][first:end]
        if len(rows.scores) > 1:
            _find_highest(rows.scores, first, end, highest, labels)
            _softmax(rows.scores, first, end, highest, singles[0], rows.probabilities)
            predicted = labels
        if len(mistakes):
            target, weights = rows.target[first:end], rows.curve.weights[first:end]
            binary = len(rows.scores) == 1
            total = _mistakes(rows.curve, binary, predicted, target, weights, highest)
            mistakes[first // BLOCK_ROWS] = total


@inline
def _find_highest(scores: Floats, start: int, stop: int, highest: Floats, labels: Floats) -> None:
    """A tie goes to the first class."""
    for row in range(0, stop - start, 8):
        store(highest, row, repeat(-np.inf, 8))
    for label in range(len(scores)):
        own = scores[label][start:stop]
        for row in range(0, len(own), 8):
            score, so_far = load(own, row, 8), load(highest, row, 8)
            store(labels, row, where(score > so_far, label, load(labels, row, 8)))
            store(highest, row, where(score > so_far, score, so_far))


@inline
def _softmax(
    scores: Floats, start: int, stop: int, highest: Floats, sums: Singles, probabilities: Singles
) -> None:
    for row in range(stop - start):
        sums[row] = 0
    for label in range(len(scores)):
        own, powers = scores[label][start:stop], probabilities[label][start:stop]
        for row in range(len(own)):
            powers[row] = own[row] - highest[row]
        for row in range(len(own)):
            powers[row] = fast_exp(powers[row])
            sums[row] += powers[row]
    for row in range(stop - start):
        sums[row] = single(1) / sums[row]
    for label in range(len(scores)):
        powers = probabilities[label][start:stop]
        for row in range(len(powers)):
            powers[row] *= sums[row]


@inline
def _mistakes(
    curve: Curve, binary: bool, predicted: Floats, target: Floats, weights: Floats, each: Floats
) -> float:
    """The weight of the wrong labels, or the weighted sum of squared errors."""
    if curve.has_classes:
        for row in range(len(target)):
            label = np.float64(predicted[row] > 0) if binary else predicted[row]
            each[row] = label != target[row]
    elif curve.on_logs:
        for row in range(len(target)):
            each[row] = (fast_exp(predicted[row]) - target[row]) ** 2
    else:
        for row in range(len(target)):
            each[row] = (predicted[row] + curve.shift - target[row]) ** 2
    for row in range(len(weights)):
        each[row] *= weights[row]
    for row in range(len(target), len(each)):
        each[row] = 0
    totals = repeat(0.0, 16)
    for row in range(0, len(each), 16):
        totals = totals + load(each, row, 16)
    total: float = add_lanes(totals)
    return total
