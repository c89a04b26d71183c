"""The memory of a training job: reading its datasets, and what the core needs to fit them.

The figures are bytes, as `benchmarks/job_memory.py` and `benchmarks/large_tables.py` measure them.
"""

from typing import NamedTuple

from app.encoding import Plan
from app.settings import Settings
from core.data.table import excerpt_size
from core.evaluation.memory import fitting_memory, floats_memory, measuring_memory, reads_floats
from core.model.learner import Learner

_MOST_HELD_CELLS, _LIMIT_PER_HELD_CELL = 1 << 25, 128
_PER_JOB = 2 << 20
_PER_COLUMN = 10_000
_PER_LEVEL = 250
_PER_ROW_KEPT, _PER_ROW_SPLIT = 24, 64
"""A row's target, weight and place; and those with what screening and splitting add for a while."""
_MOST_BUFFERED = 40 << 20
"""By a thread that reads a row group."""


class JobMemory(NamedTuple):
    reading: int
    """The peak before fitting starts."""
    samples: int
    """What is left of that afterwards."""
    fitting: int
    measuring: int

    @property
    def peak(self) -> int:
        return max(self.reading, self.samples + self.fitting + self.measuring)


def held_cells(memory_limit: int) -> int:
    """A table of more cells stays in the store. One that is held is read once, which is quicker."""
    return min(_MOST_HELD_CELLS, memory_limit // _LIMIT_PER_HELD_CELL)


def samples_memory(plan: Plan, n_rows: int, threads: int, held: int) -> int:
    """The peak of making samples from the datasets' `n_rows`."""
    n_cells, n_copies = n_rows * len(plan.features), 2 + _may_refit(plan)
    cells = 8 * n_cells * n_copies if n_cells <= held else _excerpt(plan, n_rows)
    return beside_cells(plan, n_cells, threads) + _PER_ROW_SPLIT * n_rows + cells


def training_memory(plan: Plan, learner: Learner, n_rows: int, settings: Settings) -> JobMemory:
    shape, threads = plan.expected_shape(), settings.threads
    held = held_cells(settings.max_job_bytes)
    n_cells, n_copies = n_rows * len(plan.features), 1 + _may_refit(plan)
    cells = _excerpt(plan, n_rows) if n_cells > held else 0
    if n_cells <= held or reads_floats(learner, shape):
        cells += floats_memory(learner, shape) + 8 * (n_rows - shape.n_rows) * shape.n_features
    # A refit has more rows, and the model that was measured is still held.
    growth = 1.25 if _may_refit(plan) else 1
    return JobMemory(
        samples_memory(plan, n_rows, threads, held),
        beside_cells(plan, n_cells, threads) + (_PER_ROW_KEPT * n_rows + cells) * n_copies,
        int(growth * fitting_memory(learner, shape, threads)),
        int(growth * measuring_memory(learner, shape)),
    )


def _excerpt(plan: Plan, n_rows: int) -> int:
    """As floats, and as bins."""
    return 9 * len(plan.features) * min(n_rows, excerpt_size(len(plan.features)))


def _may_refit(plan: Plan) -> bool:
    if plan.refit is not None:
        return plan.refit
    return bool(plan.time or (plan.candidates and plan.candidates.times))


def beside_cells(plan: Plan, n_cells: int, threads: int) -> int:
    described = _PER_COLUMN * len(plan.features) + _PER_LEVEL * sum(plan.shape.n_levels)
    buffers = min(20 * n_cells, _MOST_BUFFERED * threads)
    return _PER_JOB + described + 2 * plan.shape.n_characters + buffers
