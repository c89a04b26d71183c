"""A dataset's models side by side."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from app.schemas.models import Model


@dataclass(frozen=True)
class Contender:
    model: Model
    own_options: dict[str, Any]
    """What sets it apart from the others of its method."""


def contests(models: list[Model]) -> dict[tuple[str, str], list[Contender]]:
    """By target and task, since errors compare only within those. The order is kept."""
    groups: dict[tuple[str, str], list[Model]] = defaultdict(list)
    for model in models:
        groups[model.target, model.task].append(model)
    return {key: _contenders(group) for key, group in groups.items()}


def data_options(models: list[Model], columns: list[str]) -> dict[str, Any]:
    """The newest model's choice of columns, which the next must share for a fair comparison."""
    if not models:
        return {}
    model = max(models, key=lambda each: each.created_at)
    chosen = {"target": model.target, "weight": model.weight, "group": model.group}
    accounted = {*chosen.values(), *model.features, *(column.name for column in model.ignored)}
    return chosen | {"exclude": [name for name in columns if name not in accounted]}


def _contenders(models: list[Model]) -> list[Contender]:
    options = [_options(model) for model in models]
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for own in options:
        for name, value in own.items():
            values[own["method"], name].add(repr(value))
    return [
        Contender(model, {name: own[name] for name in own if len(values[own["method"], name]) > 1})
        for model, own in zip(models, options, strict=True)
    ]


def _options(model: Model) -> dict[str, Any]:
    return model.learner.model_dump() | {"features": len(model.features), "seed": model.seed}
