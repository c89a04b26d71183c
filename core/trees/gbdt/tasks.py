"""The steps of a tree that go over rows. Each is one task of a crew's phase."""

import numpy as np

from core.arrays import Bins, Indices, Ints
from core.data.randomness import scramble
from core.runtime.jit import inline, narrow, routine, signed, single, unsigned
from core.trees import nodes
from core.trees.gbdt.losses import descend, weighted_quantile
from core.trees.gbdt.packing import pack
from core.trees.gbdt.state import Features, Rows, Settings, Workspace

_GOLDEN = 0x9E3779B1


@routine
def find_gradients(rows: Rows, settings: Settings, space: Workspace, shard: int) -> None:
    """Also sums the shard's rising gradients, falling gradients and Hessians."""
    part = slice(rows.shards[shard], min(rows.shards[shard + 1], rows.n_training))
    output, gradients, hessians = space.step[0].output, space.gradients[part], space.hessians[part]
    scores, probabilities = rows.scores[output][part], rows.probabilities[output][part]
    given = scores, probabilities, rows.target[part], rows.weights[part]
    descend(settings.loss, settings.quantile, output, given, gradients, hessians)
    net = size = hessian = 0.0
    for row in range(len(gradients)):
        net += gradients[row]
        size += abs(gradients[row])
        hessian += hessians[row]
    sums = space.shard_sums[shard]
    sums[0], sums[1], sums[2] = (size + net) / 2, (size - net) / 2, hessian


@routine
def pack_rows(rows: Rows, settings: Settings, space: Workspace, shard: int) -> None:
    """Pack a shard's gradients, and put its rows in the root: first those that the tree fits."""
    start, stop = rows.shards[shard], rows.shards[shard + 1]
    step, part = space.step[0], slice(start, min(stop, rows.n_training))
    gradients, hessians, packed = space.gradients[part], space.hessians[part], space.packed[part]
    per_gradient, per_hessian, seed = single(step.per_gradient), single(step.per_hessian), step.seed
    for index in range(len(packed)):
        dither = single(narrow((((start + index) * _GOLDEN + seed) >> 16) & 0xFFFF)) * single(
            2**-16
        )
        gradient = narrow(np.floor(gradients[index] * per_gradient + dither))
        hessian = narrow(hessians[index] * per_hessian + dither)
        packed[index] = pack(settings.packing, signed(gradient), signed(hessian), start + index)

    order, n_fitted, total = space.order[0][start:stop], len(packed), 0
    for index in range(len(order)):
        order[index] = start + index
    if settings.subsample < 1:
        chance, n_fitted = unsigned(settings.subsample * 2.0**63), 0
        for index in range(len(packed)):
            fitted = scramble(seed + (start + index) * _GOLDEN) >> unsigned(1) < chance
            order[unsigned(n_fitted if fitted else len(packed) - 1 - index + n_fitted)] = (
                start + index
            )
            packed[index] *= fitted
            n_fitted += fitted
    for index in range(len(packed)):
        total += packed[index]
    space.shard_sums[shard].view(np.int64)[3] = total
    span = space.spans[shard, 0]
    span[0], span[1], span[2], span[3] = start, start + n_fitted, start + n_fitted, stop


@routine
def partition_rows(features: Features, space: Workspace, shard: int) -> None:
    """Share the rows of the leaf that is being split, which sits in the larger child's slot."""
    step = space.step[0]
    split, level_set = space.leaves[step.larger].split, space.level_sets[step.larger]
    column = features.columns[nodes.feature_of(split)]
    larger, smaller = space.spans[shard, step.larger], space.spans[shard, step.smaller]
    left, right = (larger, smaller) if step.smaller_is_right else (smaller, larger)
    for kind in range(0, 4, 2):
        start, stop = larger[kind], larger[kind + 1]
        rows, spare = space.order[0][start:stop], space.order[1][start:stop]
        middle = start + _partition(rows, spare, column, split, level_set)
        left[kind], left[kind + 1], right[kind], right[kind + 1] = start, middle, middle, stop


@inline
def _partition(rows: Indices, spare: Indices, column: Bins, split: int, level_set: Ints) -> int:
    """In place and in order, so that later reads move forward through memory."""
    n_right = 0
    for index in range(len(rows)):
        row = rows[index]
        rows[unsigned(index - n_right)] = spare[unsigned(n_right)] = row
        n_right += nodes.goes_right(split, level_set, signed(column[row]))
    n_left = len(rows) - n_right
    for index in range(n_right):
        rows[unsigned(n_left + index)] = spare[index]
    return n_left


@routine
def take_quantile(rows: Rows, settings: Settings, space: Workspace, slot: int) -> None:
    """A loss with no curvature has no Newton step: the leaf takes its residuals' quantile."""
    leaf, scores, n_rows = space.leaves[slot], rows.scores[0], 0
    values, weights = space.residuals[0][leaf.first_row :], space.residuals[1][leaf.first_row :]
    for span in space.spans[:, slot]:
        for row in space.order[0][span[0] : span[1]]:
            values[n_rows], weights[n_rows] = rows.target[row] - scores[row], rows.weights[row]
            n_rows += 1
    step = weighted_quantile(values[:n_rows], weights[:n_rows], settings.quantile) if n_rows else 0
    leaf.value = settings.learning_rate * step


@routine
def update_scores(rows: Rows, space: Workspace, shard: int) -> None:
    step = space.step[0]
    scores = rows.scores[step.output]
    for slot in range(step.n_leaves):
        span, value = space.spans[shard, slot], space.leaves[slot].value
        for kind in range(0, 4, 2):
            members = space.order[0][span[kind] : span[kind + 1]]
            for index in range(len(members)):
                scores[members[index]] += value
