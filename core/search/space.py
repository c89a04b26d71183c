"""The values that a search may try, and a learner with some of them set."""

from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from core.errors import Unsuitable
from core.model.learner import Learner
from core.model.trials import Value

_FIXED = ("method", "loss", "quantile", "power")
"""These change what is predicted, so trials that differed in them could not be compared."""

Bound: TypeAlias = Annotated[int, Field(ge=-(10**9), le=10**9)] | float


class Range(BaseModel):
    """Whole numbers if both ends are written as such, and otherwise any between them."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    low: Bound = Field(description="The least value.", examples=[0.01])
    high: Bound = Field(description="The greatest value.", examples=[0.3])
    log: bool = Field(False, description="Draw evenly in the logarithm.", examples=[True])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        if self.log and self.low <= 0:
            raise ValueError("with log, low must be above 0")
        return self

    @property
    def is_whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


Choices: TypeAlias = Annotated[list[Value], Field(min_length=1, max_length=100)]
Space: TypeAlias = dict[str, Range | Choices]
Options: TypeAlias = dict[str, Value]


def extremes(values: Range | Choices) -> list[Value]:
    """If a learner takes these, it takes all."""
    if not isinstance(values, Range):
        return values
    kind = int if values.is_whole else float
    return [kind(values.low), kind(values.high)]


def with_options(learner: Learner, options: Options) -> Learner:
    """The learner as if it had been written with these. `estimator.C` names a member's option."""
    written = learner.model_dump()
    for name, value in options.items():
        holder, key = _locate(written, name)
        holder[key] = value
    try:
        return type(learner).model_validate(written)
    except ValidationError as error:
        raise Unsuitable(f"{error.errors()[0]['msg']}.") from None


def read_options(learner: Learner, names: list[str]) -> Options:
    written = learner.model_dump()
    return {name: holder[key] for name in names for holder, key in [_locate(written, name)]}


def part_at(written: Any, path: list[str]) -> Any:
    """A part of a learner's JSON, by its keys and positions. None if there is none."""
    for step in path:
        if isinstance(written, list):
            written = {str(position): part for position, part in enumerate(written)}
        written = written.get(step) if isinstance(written, dict) else None
    return written


def _locate(written: dict[str, Any], name: str) -> tuple[dict[str, Any], str]:
    *path, key = name.split(".")
    holder = part_at(written, path)
    if not isinstance(holder, dict) or "method" not in holder:
        raise Unsuitable("The estimator has no such member.")
    options = [each for each in holder if each not in _FIXED]
    if key not in options:
        raise Unsuitable(f"What can be searched in `{holder['method']}` is {', '.join(options)}.")
    return holder, key
