"""A date's calendar features in ONNX, traced from the very formula that the service uses."""

from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np

from app.export.builder import Builder
from core.features.calendar import Calendar, calendar_parts


def calendar_columns(graph: Builder, instants: str, calendar: Calendar) -> list[str]:
    """The features that come after the instant."""
    parts: Any = calendar_parts(cast(float, _Traced(graph, instants) // 1))
    return [parts[part].name for part in calendar.parts]


@dataclass(frozen=True)
class _Traced:
    """A tensor of whole doubles. Arithmetic on it adds nodes to the graph."""

    graph: Builder
    name: str

    def _with(self, operator: str, other: Self | int) -> Self:
        operand = np.array(float(other)) if isinstance(other, int) else other.name
        return type(self)(self.graph, self.graph.node(operator, self.name, operand))

    def __add__(self, other: Self | int) -> Self:
        return self._with("Add", other)

    def __sub__(self, other: Self | int) -> Self:
        return self._with("Sub", other)

    def __mul__(self, other: int) -> Self:
        return self._with("Mul", other)

    def __truediv__(self, other: int) -> Self:
        return self._with("Div", other)

    def __floordiv__(self, other: int) -> Self:
        return type(self)(self.graph, self.graph.node("Floor", (self / other).name))

    def __mod__(self, other: int) -> Self:
        # ONNX's own Mod gives a float the sign of the dividend, which is wrong before 1970.
        return self - self // other * other
