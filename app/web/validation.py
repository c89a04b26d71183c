"""What pydantic found wrong with a request, as one plain sentence for each field."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from fastapi.exceptions import RequestValidationError

from app.schemas.common import Fault

MAX_QUOTED = 60

Error = Mapping[str, Any]
Place = tuple[str | int, ...]

# By the first word of pydantic's error type: `int_type`, `int_parsing`, `int_from_float`...
_KINDS = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "list": "a list",
    "tuple": "a list",
    "dict": "an object",
    "model": "an object",
    "none": "null",
}
_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def faults_in(failure: RequestValidationError) -> list[Fault]:
    """A field that has several forms fails once for each. Those errors make one fault."""
    by_place = defaultdict[Place, list[Error]](list)
    for error in failure.errors():
        by_place[_place(error, failure.body)].append(error)
    # Where one form fits but for a part of it, the other forms are beside the point.
    wholes = {place[:length] for place in by_place for length in range(1, len(place))}
    return [
        Fault(pointer=_pointer(place), detail=_sentence(place, errors))
        for place, errors in by_place.items()
        if place not in wholes
    ]


def _place(error: Error, body: Any) -> Place:
    """The path in the request as it was sent. Pydantic's also names each form that it tried."""
    source, *steps = error["loc"]
    if source != "body":
        return tuple(steps[:1])
    place = []
    for step in steps:
        if (isinstance(body, dict) and step in body) or (
            isinstance(body, list) and step in range(len(body))
        ):
            place.append(step)
            body = body[step]
    if error["type"] == "missing":
        place += steps[-1:]
    elif error["type"].startswith("union_tag") and isinstance(body, dict):
        place.append(error["ctx"]["discriminator"].strip("'"))
    return tuple(place)


def _pointer(place: Place) -> str:
    steps = (str(step)[:MAX_QUOTED].replace("~", "~0").replace("/", "~1") for step in place)
    return printable("/".join(["#", *steps]))


def _sentence(place: Place, errors: Sequence[Error]) -> str:
    path = ".".join(str(step)[:MAX_QUOTED] for step in place)
    return printable(f"{repr(path) if path else 'The body'} {_complaint(errors)}.")


def _complaint(errors: Sequence[Error]) -> str:
    first = errors[0]
    value, context = first["input"], first.get("ctx", {})
    match first["type"]:
        case "json_invalid":
            return f"is not valid JSON: {context['error']}"
        case "missing" | "union_tag_not_found" if (
            isinstance(value, dict) or first["loc"][0] != "body"
        ):
            return "is required"
        case "extra_forbidden":
            kind = "query option" if first["loc"][0] == "query" else "field"
            return f"is not a known {kind}: remove it, or see /docs for its spelling"
        case "too_short" | "too_long" | "string_too_short" | "string_too_long":
            unit = "character" if isinstance(value, str) else "item"
            side, n = (
                ("least", context["min_length"])
                if "min_length" in context
                else ("most", context["max_length"])
            )
            return f"must have at {side} {n:,} {unit}{'s' * (n != 1)}"
        case "value_error":
            reason = str(context["error"]).rstrip(".")
            return (
                f"cannot be {_shown(value)}: {reason}"
                if _is_single(value)
                else f"cannot be used: {reason}"
            )
        case "union_tag_invalid":
            value = value[context["discriminator"].strip("'")]
    forms = [form for error in errors for form in _forms(error)]
    if not forms:
        return f"cannot be {_shown(value)}: see /docs for what it takes"
    *others, last = dict.fromkeys(forms)
    return f"must be {', '.join(others) + ' or ' * bool(others) + last}, not {_shown(value)}"


def _forms(error: Error) -> list[str]:
    """What would have been accepted."""
    context = error.get("ctx", {})
    if choices := context.get("expected") or context.get("expected_tags"):
        words = {"True": "true", "False": "false", "None": "null"}
        return [words.get(word, word) for word in choices.replace(" or ", ", ").split(", ")]
    for name, relation in _BOUNDS.items():
        if name in context:
            kind = _KINDS.get(str(error["loc"][-1]).removeprefix("constrained-"))
            bound = f"{relation} {context[name]:,.12g}"
            return [f"{kind} {'of ' * bound.startswith('at')}{bound}" if kind else bound]
    if error["type"] in ("string_pattern_mismatch", "string_unicode", "int_parsing_size"):
        return []
    kind = "model" if error["type"] == "union_tag_not_found" else error["type"].partition("_")[0]
    return [_KINDS[kind]] if kind in _KINDS else []


def _is_single(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _shown(value: Any) -> str:
    if not _is_single(value):
        return "an object" if isinstance(value, dict) else "a list"
    text = repr(value) if isinstance(value, str) else json.dumps(value, default=str)
    return text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}..."


def printable(message: str) -> str:
    """A message may quote the user's text, which need not be valid Unicode."""
    return message.encode(errors="backslashreplace").decode()
