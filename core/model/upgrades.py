"""Bringing what an earlier release stored up to the present format. Every such step is here."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from core.arrays import Array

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


def _from_format_1(part: Part, arrays: dict[str, Array]) -> Part:
    fields = {_RENAMED_FIELDS.get(name, name): value for name, value in part["fields"].items()}
    if "conformity" in fields:
        fields["conformal"] = {"kind": "conformal", "fields": {"scores": fields.pop("conformity")}}
    if part["kind"] == "Forest":
        names = fields["nodes"]["array"], fields["roots"]["array"], fields.pop("value_of")["array"]
        arrays[names[0]] = _number_leaves(*(arrays[name] for name in names))
    return {"kind": _TAGS_OF_CLASSES[part["kind"]], "fields": fields}


def _number_leaves(nodes: Array, roots: Array, value_of: Array) -> Array:
    """A leaf's row of values was in an array beside the nodes, and is now the leaf's word."""
    nodes, positions = nodes.copy(), roots[:-1]
    while len(positions):
        distances = nodes[positions] >> 34
        leaves, lefts = positions[distances == 0], (positions + distances)[distances > 0]
        nodes[leaves] = value_of[leaves]
        positions = np.stack([lefts, lefts + 1], axis=1).ravel()
    return nodes


_STEPS: list[Callable[[Part, dict[str, Array]], Part]] = [_from_format_1]
FORMAT = len(_STEPS) + 1


def upgrade(part: Part, arrays: dict[str, Array], stored_format: int) -> Part:
    """The arrays that the part names may be replaced."""
    for step in _STEPS[stored_format - 1 :]:
        part = step(part, arrays)
    return part
