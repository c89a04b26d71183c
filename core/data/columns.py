"""What a table's columns are, beyond their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self, TypeAlias

import numpy as np

from core.arrays import Array

Kind: TypeAlias = Literal["number", "category", "date", "text", "exposure"]
"""An exposure multiplies the expected value. It is an input, but never a feature."""


@dataclass(frozen=True)
class Column:
    """A feature that is derived from a user's column has that column's name."""

    name: str
    kind: Kind = "number"


@lru_cache(maxsize=64)
def unnamed_columns(n_levels: tuple[int, ...]) -> tuple[Column, ...]:
    return tuple(Column(f"x{i}", "category" if n else "number") for i, n in enumerate(n_levels))


@dataclass(frozen=True, eq=False)
class Texts:
    """The strings of one text column, whose cells hold positions in `strings`."""

    strings: Array
    """Objects, all `str`."""

    def __len__(self) -> int:
        return len(self.strings)

    @classmethod
    def new(cls, strings: Sequence[str] | Array) -> Self:
        return cls(np.array(strings, object))

    @classmethod
    def join(cls, parts: Sequence["Texts"]) -> Self:
        return cls(np.concatenate([part.strings for part in parts]))
