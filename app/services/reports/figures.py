"""The core's numbers, as JSON has them."""

import math

from app.encoding import Label
from app.errors import Invalid
from app.ingest.messages import listed, quoted
from core.arrays import Array


def figure(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def figures(values: Array) -> list[float | None]:
    return [figure(value) for value in values.tolist()]


def labels_of(target: Array, classes: list[Label] | None) -> list[Label]:
    """The classes with these numbers; in regression, the values themselves."""
    values: list[Label] = target.tolist()
    return values if classes is None else [classes[int(number)] for number in values]


def class_number(classes: list[Label] | None, text: str) -> int:
    """The class that a query's `label` names."""
    if classes is None:
        raise Invalid("This model has no classes: leave out 'label'.")
    for position, label in enumerate(classes):
        if text == str(label) or (isinstance(label, float) and f"{text}.0" == str(label)):
            return position
    raise Invalid(
        f"'label' is {quoted(text)}, which is not a class. Use one of {listed(classes, 30)}."
    )
