"""The steps of a tree that a team shares out, and the tasks of each."""

from typing import NamedTuple

from core.arrays import Array, Ints
from core.runtime.callbacks import call
from core.runtime.intrinsics import call_on_cells
from core.runtime.jit import inline, signed
from core.trees.gbdt import histogram, partition, quantiles, team
from core.trees.gbdt.gradients import pack_part
from core.trees.gbdt.layout import Layout
from core.trees.gbdt.scores import update_part
from core.trees.gbdt.splitter import search_strip
from core.trees.gbdt.state import PADDING, BoostingParams, Rows, Workspace

PACK, SPLIT, LIST, QUANTILE, UPDATE, FILL, SEARCH, TREES, FINISH = (1 << bit for bit in range(9))
"""A phase may do several. The first five have a task for each part of the rows, and the next two
for each strip of the features. The last two are steps of a whole round."""


class Grower(NamedTuple):
    """All that growing a tree reads and writes. A team shares one."""

    layout: Layout
    rows: Rows
    params: BoostingParams
    space: Workspace
    queue: Ints


@inline
def run_phase(grower: Grower, steps: int) -> None:
    n_tasks = len(grower.layout.strips) if steps >= FILL else len(grower.space.part_sums)
    phase = team.announce(grower.queue, steps, n_tasks, len(grower.space.part_sums) > 1)
    call(grower.params.tasks_address, (grower, phase, signed(0)))
    team.await_tasks(grower.queue, phase)


@inline
def add_up(grower: Grower, cells: Array) -> bool:
    """Sum integers over all shards. After a failure it always says no, and the tree is dropped."""
    address, channel = grower.params.exchange_address, grower.space.step[0].output
    succeeded: bool = address == 0 or call_on_cells(address, cells, channel) != 0
    return succeeded


def do_tasks(order: tuple[Grower, int, int]) -> None:
    """Called by its address, with a phase and a thread's number.

    Each thread starts at its own share of the tasks, whose data is still in its cache.
    """
    (layout, rows, params, space, queue), phase, thread = order
    steps, n_tasks, n_parts = team.steps_of(phase), team.n_tasks_of(phase), len(space.part_sums)
    step, first = space.step[0], thread * n_tasks // n_parts
    for offset in range(first, first + n_tasks):
        task = offset if offset < n_tasks else offset - n_tasks
        if not team.claim(queue, phase, task):
            continue
        if steps & PACK:
            pack_part(rows, params, space, task, thread)
        if steps & SPLIT:
            partition.split_part(layout, space, task)
        if steps & LIST:
            partition.list_part(space, space.moved if steps & SPLIT else space.fitted, task)
        if steps & QUANTILE:
            quantiles.weigh_bytes(rows, space, task)
        elif steps & LIST:
            if step.by_parts:
                out, parts = space.part_histograms[task], range(task, task + 1)
                for tile in range(len(layout.tiles)):
                    strip, wanted = layout.tiles[tile], space.has_cuts[-1]
                    histogram.fill(layout, strip, space, parts, thread, wanted, out)
            if layout.has_levels:
                histogram.sum_squares(space, params.packing, task)
        if steps & UPDATE:
            update_part(rows, space, task)
        if steps & FILL:
            strip, out = layout.strips[task], space.histograms[step.smaller]
            if step.by_parts:
                start = layout.features[strip.first_feature].first_cell
                stop = layout.features[strip.end_feature - 1].end_cell
                histogram.add_parts(space.part_histograms, start, stop, out)
            else:
                wanted = space.has_cuts[step.larger][task * PADDING :]
                histogram.fill(layout, strip, space, range(n_parts), thread, wanted, out)
        if steps & SEARCH:
            search_strip(layout, params, space, task, thread)
        team.finish(queue, phase)
