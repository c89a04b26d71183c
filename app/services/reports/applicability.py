"""Which models have which reports. All of it can be told from a model's description."""

from app.errors import Invalid
from app.schemas.models import Model
from core.ensembles.bagging import BaggingOptions
from core.inspection.importance import NO_UNSEEN_ROWS
from core.learners.tree import Tree
from core.model.learner import Learner

_WITH_MEMBERS = ["random_forest", "extra_trees", "bagging", "adaboost", "stacking", "auto"]
_WITH_CURVES = ["random_forest", "extra_trees", "bagging", "adaboost", "gradient_boosting"]
_METHODS = {"diversity": _WITH_MEMBERS, "curves": _WITH_CURVES}
_FROM_PROXIMITY = ["outliers", "neighbors", "map"]


def why_not(model: Model, report: str) -> str | None:
    """The reason that a model does not have a report, if it does not."""
    if report in _FROM_PROXIMITY and not has_proximities(model.learner):
        return no_proximities(report)
    if report == "importance" and not (model.metrics.oob or model.metrics.test):
        return NO_UNSEEN_ROWS
    if report in _METHODS and model.learner.method not in _METHODS[report]:
        *others, last = _METHODS[report]
        return (
            f"This model's method, {model.learner.method}, has no '{report}' report. "
            f"The methods that have it are {', '.join(others)} and {last}."
        )
    return None


def has_proximities(learner: Learner) -> bool:
    return isinstance(learner, BaggingOptions) and isinstance(learner.nested()[0][0], Tree)


def no_proximities(wanted: str) -> str:
    return (
        f"'{wanted}' needs proximities, which this model does not have. The methods that have "
        "them are random_forest, extra_trees, and bagging with tree as its estimator."
    )


def require(model: Model, report: str) -> None:
    if reason := why_not(model, report):
        raise Invalid(reason)
