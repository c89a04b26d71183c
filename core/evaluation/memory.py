"""Rough peak bytes to train, measure and store a resolved learner, beside its table's own cells."""

from core.data.sample import Shape
from core.features.fitting import derived_shape, text_memory
from core.model.learner import Learner
from core.model.members import ROWS_PER_BLOCK
from core.trees.bin_columns import NARROW_BINS

_TEST_SHARE = 0.25
"""The usual test rows for each training row."""
_PER_CONFUSION = 50


def memory_needed(learner: Learner, shape: Shape, threads: int) -> int:
    """With the floats of a table that is held."""
    floats = floats_memory(learner, shape)
    return floats + fitting_memory(learner, shape, threads) + measuring_memory(learner, shape)


def reads_floats(learner: Learner, shape: Shape) -> bool:
    """Whether it holds all the cells even of a stored table. Trees need only bins."""
    if any(column.kind == "text" for column in shape.columns):
        return True
    if "trees" in learner.capabilities:
        return False
    if "curves" in learner.capabilities or not learner.nested():
        return True
    return any(reads_floats(inner, shape) for inner, _ in learner.nested())


def floats_memory(learner: Learner, shape: Shape) -> int:
    """Of the training rows and their features."""
    own = 8 * shape.n_rows * shape.n_features
    if (derived := derived_shape(shape)) == shape:
        return own
    return (
        own + 8 * shape.n_rows * derived.n_features * _n_derivations(learner) + text_memory(shape)
    )


def fitting_memory(learner: Learner, shape: Shape, threads: int) -> int:
    """The bins and the working space, which is what shards can take over."""
    derived = derived_shape(shape)
    row = sum(1 + (n_levels + 2 > NARROW_BINS) for n_levels in derived.n_levels)
    n_tables = 1 if derived == shape else _n_derivations(learner)
    per_row = row * n_tables + _TEST_SHARE * (row + 8 * shape.n_outputs)
    return int(per_row * shape.n_rows) + learner.working_memory(derived, threads)


def measuring_memory(learner: Learner, shape: Shape) -> int:
    """The outputs, and the model with the copy that joining or storing it makes."""
    model, _ = learner.memory(derived_shape(shape))
    # Sums and outputs, which a bag also has out of bag; and a block in the making.
    n_rows = shape.n_rows * (2 + 2 * _TEST_SHARE + ("members" in learner.capabilities))
    outputs = 8 * shape.n_outputs * (n_rows + min(shape.n_rows, ROWS_PER_BLOCK))
    return int(outputs) + 8 * shape.n_rows + _PER_CONFUSION * shape.n_classes**2 + 2 * model


def _n_derivations(learner: Learner) -> int:
    """Each fold may have features of its own."""
    fits = (times for _, times in learner.nested())
    return max(fits, default=1) if learner.reads == "columns" else 1
