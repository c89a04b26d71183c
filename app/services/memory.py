"""The memory of a training job: reading its datasets, and what the core needs to fit them.

The figures are bytes, as `benchmarks/job_memory.py` measures them.
"""

from collections.abc import Sequence

from app.encoding import Plan
from app.schemas.datasets import Dataset
from app.settings import Settings
from core.catalogue import memory_needed
from core.model.learner import Learner

_MOST_HELD_CELLS, _LIMIT_PER_HELD_CELL = 1 << 25, 128
_PER_JOB = 2 << 20
_PER_ROW = 20
_PER_CELL = 14
"""Each column as Arrow decodes it, and again as floats."""
_PER_COLUMN = 20_000
_PER_LEVEL = 400


def held_cells(settings: Settings) -> int:
    """A table of more cells stays in the store. One that is held is read once, which is quicker."""
    return min(_MOST_HELD_CELLS, settings.max_job_bytes // _LIMIT_PER_HELD_CELL)


def training_memory(plan: Plan, learner: Learner, datasets: Sequence[Dataset], threads: int) -> int:
    fitting = memory_needed(learner, plan.expected_shape(), threads)
    # A refit has more rows, and the model that was measured is still held.
    return _reading(plan, datasets) + int(fitting * (1.5 if _may_refit(plan) else 1))


def _may_refit(plan: Plan) -> bool:
    if plan.refit is not None:
        return plan.refit
    return bool(plan.time or (plan.candidates and plan.candidates.times))


def _reading(plan: Plan, datasets: Sequence[Dataset]) -> int:
    shape, n_rows = plan.expected_shape(), sum(dataset.n_rows for dataset in datasets)
    stored = sum(dataset.size_bytes + _PER_COLUMN * len(dataset.columns) for dataset in datasets)
    cells = n_rows * (_PER_ROW + _PER_CELL * shape.n_features * (1 + _may_refit(plan)))
    return _PER_JOB + stored + cells + _PER_LEVEL * sum(shape.n_levels)
