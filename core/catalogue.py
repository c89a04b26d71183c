"""Every method, as one type that is chosen by its `method` field."""

from typing import Annotated, TypeAlias, get_args

from pydantic import Field

from core.data.sample import Shape
from core.ensembles.adaboost import AdaBoost
from core.ensembles.auto import Auto
from core.ensembles.bagging import Bagging
from core.ensembles.forests import ExtraTrees, RandomForest
from core.ensembles.gradient_boosting import GradientBoosting
from core.ensembles.isolation.forest import IsolationForest
from core.ensembles.stacking import Stacking
from core.ensembles.trend import Trend
from core.errors import Unsuitable
from core.learners.linear import Linear
from core.learners.logistic import Logistic
from core.learners.svm import Svm
from core.learners.tree import Tree
from core.model.learner import Capability, Learner
from core.search.learner import Search
from core.trees.nodes import MAX_FEATURES

_Method: TypeAlias = (
    RandomForest
    | ExtraTrees
    | GradientBoosting
    | AdaBoost
    | Bagging
    | Stacking
    | Auto
    | Search
    | Trend
    | Tree
    | Logistic
    | Linear
    | Svm
    | IsolationForest
)
AnyLearner: TypeAlias = Annotated[_Method, Field(discriminator="method")]

METHODS: dict[str, type[Learner]] = {
    method.model_fields["method"].default: method for method in get_args(_Method)
}
DEFAULT_LEARNER = RandomForest()
ANOMALY_LEARNER = IsolationForest()

for _method in METHODS.values():
    _method.model_rebuild()


def methods_with(capability: Capability) -> list[str]:
    """The methods that have a capability at their default options."""
    return [name for name, method in METHODS.items() if capability in method().capabilities]


def prepare(learner: Learner, shape: Shape, max_members: int, max_depth: int) -> Learner:
    """The learner with every default filled in. Raises `Unsuitable` if it cannot or may not run."""
    if shape.n_features > MAX_FEATURES:
        raise Unsuitable(f"There are {shape.n_features:,} features; the most is {MAX_FEATURES:,}.")
    if learner.needs_target and not shape.task.has_target:
        raise Unsuitable(
            f"{learner.method_name} needs a target. For `task: anomaly`, use isolation_forest or "
            "leave `learner` out."
        )
    resolved = learner.resolve(shape)
    if (depth := _depth(resolved)) > max_depth:
        raise Unsuitable(
            f"Learners are nested {depth} deep, and the limit is {max_depth}. Remove a level."
        )
    if (n_members := resolved.n_fits) > max_members:
        raise Unsuitable(
            f"This would fit {n_members:,} members in all, and the limit is {max_members:,}. "
            "Lower n_estimators or cv: nested counts multiply."
        )
    return resolved


def _depth(learner: Learner) -> int:
    return 1 + max((_depth(inner) for inner, _ in learner.nested()), default=0)
