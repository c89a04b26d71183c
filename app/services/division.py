"""What a training job takes if its rows are sharded."""

from dataclasses import replace

from app.encoding import Plan
from app.jobs.division import Division
from app.services.memory import JobMemory
from core.model.learner import Learner


def training_division(
    plan: Plan, learner: Learner, memory: JobMemory, threads: int
) -> Division | None:
    """`memory` is the job's on one machine. None if the learner needs all the rows in one place."""
    shape = plan.expected_shape()
    if (cost := learner.shard_cost(shape)) is None:
        return None
    each = learner.working_memory(replace(shape, n_rows=1000), threads)
    own, rows = memory._replace(fitting=0).peak, max(memory.fitting - each, 0)
    # Folds are better spread as whole fits, which exchange nothing.
    seconds = 0.0 if plan.cv else cost.seconds
    return Division(own, rows, each, seconds, cost.n_sums, cost.bytes_per_sum)
