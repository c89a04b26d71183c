"""Form controls, drawn from the pydantic declarations of the options."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from core.catalogue import METHODS

Json = dict[str, Any]
Kind = Literal["choice", "number", "text", "lines", "json", "group", "learner", "learners"]


@dataclass(frozen=True)
class Control:
    """Left empty, it sends nothing, and the option keeps its default."""

    name: str
    kind: Kind
    description: str
    default: Any
    is_required: bool
    choices: list[Any]
    """The only values of a `choice`, or words that may stand in for a `number`."""
    example: str
    """For `json`, whose form cannot be guessed."""
    parts: list["Control"]
    """The fields of a `group`."""


@dataclass(frozen=True)
class Method:
    name: str
    description: str
    controls: list[Control]


@cache
def controls_of(declaration: type[BaseModel]) -> dict[str, Control]:
    schema = declaration.model_json_schema()
    return {control.name: control for control in _controls(schema, schema.get("$defs", {}))}


@cache
def methods() -> list[Method]:
    return [
        Method(name, (learner.__doc__ or "").partition("\n\n")[0], _members_last(learner))
        for name, learner in METHODS.items()
    ]


def _members_last(learner: type[BaseModel]) -> list[Control]:
    controls = (control for control in controls_of(learner).values() if control.name != "method")
    return sorted(controls, key=lambda control: control.kind in ("learner", "learners"))


def _controls(schema: Json, definitions: Json) -> list[Control]:
    schema = _resolved(schema, definitions)
    return [
        _control(name, field, name in schema.get("required", ()), definitions)
        for name, field in schema["properties"].items()
    ]


def _control(name: str, field: Json, is_required: bool, definitions: Json) -> Control:
    forms = [_resolved(form, definitions) for form in field.get("anyOf", [field])]
    forms = [form for form in forms if form.get("type") != "null"]
    choices = [choice for form in forms for choice in _choices(form)]
    kind = _kind(forms)
    example = next(filter(None, field.get("examples", ())), None)
    return Control(
        name,
        kind,
        field.get("description", ""),
        field.get("default"),
        is_required,
        choices,
        json.dumps(example) if example else "JSON",
        _controls(forms[0], definitions) if kind == "group" else [],
    )


def _resolved(schema: Json, definitions: Json) -> Json:
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _choices(form: Json) -> list[Any]:
    if "const" in form:
        return [form["const"]]
    return [True, False] if form.get("type") == "boolean" else form.get("enum", [])


def _kind(forms: list[Json]) -> Kind:
    first, open_types = forms[0], {form.get("type") for form in forms if not _choices(form)}
    if "discriminator" in first:
        return "learner"
    if first.get("type") == "array":
        return "learners" if "discriminator" in first["items"] else "lines"
    if first.get("type") == "object":
        return "group" if "properties" in first else "json"
    if not open_types:
        return "choice"
    return "text" if "string" in open_types else "number"
