"""What is inside a fitted model."""

from core.ensembles.base import Summed
from core.ensembles.median import MedianBoosted
from core.learner import Model
from core.learners.tree import TreeModel
from core.trees.forest import Forest
from core.voters import Voters


def voters_of(model: Model) -> Voters | None:
    if isinstance(model, TreeModel):
        return model.forest
    return model.voters if isinstance(model, Summed | MedianBoosted) else None


def forest_of(model: Model) -> Forest | None:
    """The trees of a model that is made of nothing else."""
    voters = voters_of(model)
    return voters if isinstance(voters, Forest) else None
