"""For each method, the options that matter most, over the ranges where their best usually lies."""

from typing import Any

from core.data.sample import Shape
from core.model.learner import Learner
from core.search.space import Range, Space, part_at


def default_space(written: dict[str, Any] | None, resolved: Learner, shape: Shape) -> Space:
    """A learner's options and its members', but for those that the user has `written` otherwise."""
    options, fields = dict(resolved), type(resolved).model_fields
    space = {
        name: values
        for name, values in _own_space(resolved.method_name, shape).items()
        if written is None or written[name] == fields[name].default
    }
    members = {f"estimators.{i}": each for i, each in enumerate(options.get("estimators", []))}
    if "estimator" in options:
        members["estimator"] = options["estimator"]
    for path, member in members.items():
        of_member = default_space(part_at(written, path.split(".")), member, shape)
        space |= {f"{path}.{name}": values for name, values in of_member.items()}
    return space


def _own_space(method: str, shape: Shape) -> Space:
    leaf = Range(low=1, high=max(2, min(100, shape.n_rows // 20)), log=True)
    features = Range(low=0.1, high=0.99)
    forest: Space = {"min_samples_leaf": leaf, "max_features": features}
    spaces: dict[str, Space] = {
        "gradient_boosting": {
            "n_estimators": Range(low=100, high=1000, log=True),
            "learning_rate": Range(low=0.01, high=0.2, log=True),
            "max_leaf_nodes": Range(low=3, high=64 if shape.n_rows < 50_000 else 255, log=True),
            "min_samples_leaf": leaf,
            "subsample": Range(low=0.5, high=1.0),
            "max_features": features,
            "l2_regularization": Range(low=0.001, high=30.0, log=True),
            "random_cuts": Range(low=0.0, high=1.0),
        },
        "random_forest": forest,
        "extra_trees": forest,
        "tree": {"min_samples_leaf": leaf, "max_depth": Range(low=2, high=30, log=True)},
        "adaboost": {
            "n_estimators": Range(low=30, high=500, log=True),
            "learning_rate": Range(low=0.03, high=1.0, log=True),
        },
        "bagging": {"max_samples": Range(low=0.3, high=1.0)},
        "linear": {"alpha": Range(low=0.001, high=10_000.0, log=True)},
        "logistic": {"C": Range(low=0.0001, high=1000.0, log=True)},
        "svm": {
            "C": Range(low=0.03, high=300.0, log=True),
            "gamma": Range(low=0.01 / shape.n_features, high=10 / shape.n_features, log=True),
        },
    }
    return spaces.get(method, {})
