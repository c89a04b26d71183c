"""What a training job takes if its rows are sharded."""

from dataclasses import replace

from app.encoding import Plan
from app.jobs.division import Division
from app.services.memory import beside_cells, held_cells, training_memory
from app.settings import Settings
from core.evaluation.memory import floats_memory, reads_floats
from core.model.learner import Learner

_PER_ROW_SENT = 24
"""A shard's own copy of a row's target, weight and place in the store."""
_PER_ROW_NAMED = 8
"""A worker that helps with a pass over the table is sent the places of all its rows."""
_HEAP = 80 << 20
"""Messages on their way, and what the heap keeps of them and of the row groups that were read."""


def training_division(
    plan: Plan, learner: Learner, n_rows: int, settings: Settings
) -> Division | None:
    """`n_rows` are the datasets'. None if the learner needs all the rows in one place."""
    shape, n_cells = plan.expected_shape(), n_rows * len(plan.features)
    if (cost := learner.shard_cost(shape)) is None:
        return None
    whole = training_memory(plan, learner, n_rows, settings)
    histograms = learner.working_memory(replace(shape, n_rows=1000), settings.threads)
    rows = max(whole.fitting - histograms, 0) + _PER_ROW_SENT * n_rows
    if n_cells <= held_cells(settings.max_job_bytes) or reads_floats(learner, shape):
        rows += floats_memory(learner, replace(shape, n_rows=n_rows))
    reading = beside_cells(plan, n_cells, settings.threads) + _HEAP + _PER_ROW_NAMED * n_rows
    return Division(
        own=whole._replace(fitting=0).peak + _HEAP,
        rows=rows,
        each=histograms + reading,
        # Folds are better spread as whole fits, which exchange nothing.
        seconds=0.0 if plan.cv else cost.seconds,
        n_sums=cost.n_sums,
        bytes_per_sum=cost.bytes_per_sum,
    )
