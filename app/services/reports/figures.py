"""The core's numbers, as JSON has them."""

import math

from app.encoding import Label
from core.arrays import Array


def figure(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def figures(values: Array) -> list[float | None]:
    return [figure(value) for value in values.tolist()]


def labels_of(target: Array, classes: list[Label] | None) -> list[Label]:
    """The classes with these numbers; in regression, the values themselves."""
    values: list[Label] = target.tolist()
    return values if classes is None else [classes[int(number)] for number in values]
