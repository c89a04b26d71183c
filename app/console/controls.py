"""Form controls, drawn from the pydantic declarations of the options."""

from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from core.catalogue import METHODS

Json = dict[str, Any]
Kind = Literal["choice", "number", "number_or_word", "text", "lines", "learner", "learners"]


@dataclass(frozen=True)
class Control:
    """Left empty, it sends nothing, and the option keeps its default."""

    name: str
    kind: Kind
    description: str
    default: Any
    choices: list[Any]


@dataclass(frozen=True)
class Method:
    name: str
    description: str
    controls: list[Control]


@cache
def controls_of(declaration: type[BaseModel]) -> dict[str, Control]:
    schema = declaration.model_json_schema()
    if "$ref" in schema:  # A learner that can hold itself.
        schema = schema["$defs"][declaration.__name__]
    return {name: _control(name, field) for name, field in schema["properties"].items()}


@cache
def methods() -> list[Method]:
    return [
        Method(name, (learner.__doc__ or "").partition("\n\n")[0], _members_last(learner))
        for name, learner in METHODS.items()
    ]


def _members_last(learner: type[BaseModel]) -> list[Control]:
    controls = (control for control in controls_of(learner).values() if control.name != "method")
    return sorted(controls, key=lambda control: control.kind in ("learner", "learners"))


def _control(name: str, field: Json) -> Control:
    forms = [form for form in field.get("anyOf", [field]) if form.get("type") != "null"]
    choices = [
        choice
        for form in forms
        for choice in ([True, False] if form.get("type") == "boolean" else form.get("enum", []))
    ]
    kind = _kind(forms, bool(choices))
    return Control(name, kind, field.get("description", ""), field.get("default"), choices)


def _kind(forms: list[Json], has_choices: bool) -> Kind:
    first = forms[0]
    if "discriminator" in first:
        return "learner"
    if first.get("type") == "array":
        return "learners" if "discriminator" in first["items"] else "lines"
    if any(form.get("type") in ("integer", "number") for form in forms):
        return "number_or_word" if has_choices else "number"
    return "choice" if has_choices else "text"
