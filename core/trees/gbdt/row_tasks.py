"""The steps of a tree that go over rows. Each is one task of a team's phase."""

import numpy as np

from core.arrays import Bins, Indices, Ints
from core.data.randomness import scramble
from core.objectives.loss import Batch, call_gradient
from core.runtime.jit import inline, narrow, routine, signed, single, unsigned
from core.trees import nodes
from core.trees.gbdt.histogram import BinnedFeatures
from core.trees.gbdt.packing import pack
from core.trees.gbdt.state import FITTED, OTHER, BoostingParams, ScoredRows, Workspace

_GOLDEN = 0x9E3779B1


@routine
def find_gradients(rows: ScoredRows, params: BoostingParams, space: Workspace, block: int) -> None:
    """Also sums the block's rising gradients, falling gradients and Hessians."""
    part = slice(rows.blocks.fitted[block], rows.blocks.fitted[block + 1])
    output, gradients, hessians = space.step[0].output, space.gradients[part], space.hessians[part]
    batch = Batch(
        parameter=params.loss_parameter,
        output=output,
        n_scores=len(rows.scores),
        scores=rows.scores[output][part],
        probabilities=rows.probabilities[output][part],
        target=rows.target[part],
        weights=rows.weights[part],
        gradients=gradients,
        hessians=hessians,
    )
    call_gradient(params.gradient_address, batch)
    net = size = hessian = 0.0
    for row in range(len(gradients)):
        net += gradients[row]
        size += abs(gradients[row])
        hessian += hessians[row]
    sums = space.block_sums[rows.blocks.first + block]
    sums.rising, sums.falling, sums.hessian = (size + net) / 2, (size - net) / 2, hessian


@routine
def pack_rows(rows: ScoredRows, params: BoostingParams, space: Workspace, block: int) -> None:
    """Pack a block's gradients, and put its rows in the root: first those that the tree fits."""
    blocks, step = rows.blocks, space.step[0]
    first, first_watched = blocks.fitted[block], blocks.watched[block]
    part, number = slice(first, blocks.fitted[block + 1]), blocks.first_row + first
    start = first + first_watched - blocks.watched[0]
    stop = blocks.fitted[block + 1] + blocks.watched[block + 1] - blocks.watched[0]
    gradients, hessians, packed = space.gradients[part], space.hessians[part], space.packed[part]
    per_gradient, per_hessian, seed = single(step.per_gradient), single(step.per_hessian), step.seed
    for index in range(len(packed)):
        # Rounding down after adding a number from 0 to 1 has no bias.
        bits = (((number + index) * _GOLDEN + seed) >> 16) & 0xFFFF
        dither = single(narrow(bits)) * single(2**-16)
        gradient = narrow(np.floor(gradients[index] * per_gradient + dither))
        hessian = narrow(hessians[index] * per_hessian + dither)
        packed[index] = pack(params.packing, signed(gradient), signed(hessian), number + index)

    order, n_fitted, total = space.order[start:stop], len(packed), 0
    for index in range(len(packed)):
        order[index] = first + index
    for index in range(len(order) - len(packed)):
        order[unsigned(len(packed) + index)] = first_watched + index
    if params.subsample < 1:
        chance, n_fitted = unsigned(params.subsample * 2.0**63), 0
        for index in range(len(packed)):
            fitted = scramble(seed + (number + index) * _GOLDEN) >> unsigned(1) < chance
            place = n_fitted if fitted else len(packed) - 1 - index + n_fitted
            order[unsigned(place)] = first + index
            packed[index] *= fitted
            n_fitted += fitted
    for index in range(len(packed)):
        total += packed[index]
    space.block_sums[rows.blocks.first + block].packed = total
    root = space.spans[block, 0]
    root[FITTED].start, root[FITTED].stop = start, start + n_fitted
    root[OTHER].start, root[OTHER].stop = start + n_fitted, stop


@routine
def partition_rows(features: BinnedFeatures, space: Workspace, block: int) -> None:
    """Divide the rows of the leaf that is being split, which is in its larger child's slot."""
    step = space.step[0]
    split, level_set = space.leaves[step.larger].split, space.level_sets[step.larger]
    column = features.columns[nodes.feature_of(split)]
    larger, smaller = space.spans[block, step.larger], space.spans[block, step.smaller]
    left, right = (larger, smaller) if step.smaller_is_right else (smaller, larger)
    for kind in range(2):
        start, stop = larger[kind].start, larger[kind].stop
        rows, spare = space.order[start:stop], space.moving_right[start:stop]
        middle = start + _partition(rows, spare, column, split, level_set)
        left[kind].start, left[kind].stop = start, middle
        right[kind].start, right[kind].stop = middle, stop


@inline
def _partition(rows: Indices, spare: Indices, column: Bins, split: int, level_set: Ints) -> int:
    """In place and in order, so that later reads move forward through memory."""
    n_right = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[unsigned(index - n_right)] = spare[unsigned(n_right)] = row
        n_right += nodes.sends_right(split, level_set, signed(column[row]))
    n_left = len(rows) - n_right
    for index in range(n_right):
        rows[unsigned(n_left + index)] = spare[index]
    return n_left


@routine
def update_scores(rows: ScoredRows, space: Workspace, block: int) -> None:
    step = space.step[0]
    scores = rows.scores[step.output]
    for slot in range(step.n_leaves):
        span, value = space.spans[block, slot], space.leaves[slot].value
        for kind in range(2):
            members = space.order[span[kind].start : span[kind].stop]
            for index in range(len(members)):
                scores[members[index]] += value
