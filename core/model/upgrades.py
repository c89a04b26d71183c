"""Bringing what an earlier release stored up to the present format. Every such step is here."""

from collections.abc import Callable
from typing import Any, TypeAlias

Part: TypeAlias = dict[str, Any]
"""`kind` is a stored class's tag, and `fields` its values, as `core.model.stored` writes them."""

# Format 1 named a part by its Python class.
_TAGS_OF_CLASSES = {
    "Affine": "affine",
    "Bagged": "bagged",
    "Binner": "binner",
    "Blended": "blended",
    "Boosted": "boosted",
    "Decomposition": "decomposition",
    "Diversity": "diversity",
    "Draw": "draw",
    "Fitted": "fitted",
    "Forest": "forest",
    "Importance": "importance",
    "LinearModel": "linear_model",
    "LogisticModel": "logistic_model",
    "MedianBoosted": "median_boosted",
    "Panel": "model_list",
    "Points": "points",
    "Preparation": "preparation",
    "RowMap": "row_map",
    "Stacked": "stacked",
    "Supports": "supports",
    "SvmClassifier": "svm_classifier",
    "SvmRegressor": "svm_regressor",
    "TargetScale": "target_scale",
    "TreeModel": "tree_model",
}
_RENAMED_FIELDS = {"voters": "members", "voters_per_member": "members_per_round"}


def _from_format_1(part: Part) -> Part:
    fields = {_RENAMED_FIELDS.get(name, name): value for name, value in part["fields"].items()}
    if "conformity" in fields:
        fields["conformal"] = {"kind": "conformal", "fields": {"scores": fields.pop("conformity")}}
    return {"kind": _TAGS_OF_CLASSES[part["kind"]], "fields": fields}


_STEPS: list[Callable[[Part], Part]] = [_from_format_1]
FORMAT = len(_STEPS) + 1


def upgrade(part: Part, stored_format: int) -> Part:
    for step in _STEPS[stored_format - 1 :]:
        part = step(part)
    return part
