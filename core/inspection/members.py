"""What is inside a fitted model. Reports look there through these alone."""

from core.ensembles.bagging import Bagged
from core.model.learner import Model
from core.trees.forest import Forest


def forest_of(model: Model) -> Forest | None:
    """The trees of a model that is made of nothing else."""
    members = model.inner.as_members()
    return members if isinstance(members, Forest) else None


def bag_of(model: Model) -> Bagged | None:
    """The model under any derived features, if its members each drew their own rows."""
    return model.inner if isinstance(model.inner, Bagged) else None
