"""What is inside a fitted model."""

from core.ensembles.base import Summed
from core.ensembles.median import MedianBoosted
from core.learners.tree import TreeModel
from core.model.learner import Model
from core.model.members import Members
from core.trees.forest import Forest


def members_of(model: Model) -> Members | None:
    if isinstance(model, TreeModel):
        return model.forest
    return model.members if isinstance(model, Summed | MedianBoosted) else None


def forest_of(model: Model) -> Forest | None:
    """The trees of a model that is made of nothing else."""
    members = members_of(model)
    return members if isinstance(members, Forest) else None
