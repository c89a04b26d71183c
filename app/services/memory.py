"""What it takes to read a job's datasets, beside the samples that the core counts itself.

The figures are bytes, as `benchmarks/job_memory.py` measures them.
"""

from collections.abc import Sequence

from app.encoding import Plan
from app.schemas.datasets import Dataset

_PER_JOB = 2 << 20
_PER_ROW = 20
_PER_CELL = 14
"""Each column as Arrow decodes it, and again as floats."""
_PER_COLUMN = 20_000
_PER_LEVEL = 400


def reading_memory(plan: Plan, datasets: Sequence[Dataset]) -> int:
    shape, n_rows = plan.expected_shape(), sum(dataset.n_rows for dataset in datasets)
    stored = sum(dataset.size_bytes + _PER_COLUMN * len(dataset.columns) for dataset in datasets)
    cells = n_rows * (_PER_ROW + _PER_CELL * shape.n_features * (1 + bool(plan.refit)))
    return _PER_JOB + stored + cells + _PER_LEVEL * sum(shape.n_levels)
