"""What is inside a fitted model."""

from core.model.learner import Model
from core.trees.forest import Forest


def forest_of(model: Model) -> Forest | None:
    """The trees of a model that is made of nothing else."""
    members = model.inner.as_members()
    return members if isinstance(members, Forest) else None
