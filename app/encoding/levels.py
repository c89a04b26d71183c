"""Categories to their codes."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.ingest.text import Values, clean, joined
from core.arrays import Floats, Ints
from core.data.table import UNSEEN

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(\.[0-9]+)?")
_WHOLE = re.compile(r"(-?(?:0|[1-9][0-9]{0,30}))(?:\.0)?")


class Levels:
    """Text matches a level as written. A JSON number or boolean matches the level that spells it.

    Since tools rewrite 3 as 3.0, true as TRUE and é as e with an accent,
    those match too, unless training had both.
    """

    def __init__(self, levels: Sequence[str], missing: Sequence[str] = ()) -> None:
        self._levels = levels
        self._codes: dict[object, float] = {level: float(code) for code, level in enumerate(levels)}
        self._codes |= dict.fromkeys([None, "", *missing], math.nan)

    def code(self, value: object) -> float:
        if isinstance(value, bool):
            value = str(value).lower()
        elif isinstance(value, int | float):
            if value != value:
                return math.nan
            return self._codes.get(repr(value), self._by_number.get(value, UNSEEN))
        elif isinstance(value, str):
            value = value.strip()
        if value in self._codes or not isinstance(value, str):
            return self._codes.get(value, UNSEEN)
        if whole := _WHOLE.fullmatch(value):
            return self._codes.get(whole[1], self._codes.get(f"{whole[1]}.0", UNSEEN))
        return self._by_truth.get(value.lower(), self._by_look.get(_look(value), UNSEEN))

    def encode(self, values: Values) -> Floats:
        distinct, places = distinct_values(values)
        return np.array([*map(self.code, distinct.to_pylist()), math.nan])[places]

    @cached_property
    def _by_number(self) -> dict[float, float]:
        found = filter(None, map(_NUMBER.fullmatch, self._levels))
        numbers = {one[0]: float(one[0]) if one[1] else int(one[0]) for one in found}
        counts = Counter(numbers.values())
        return {
            number: self._codes[text] for text, number in numbers.items() if counts[number] == 1
        }

    @cached_property
    def _by_look(self) -> dict[str, float]:
        # In reverse, so that of levels that look alike the most frequent wins.
        return {_look(level): self._codes[level] for level in reversed(self._levels)}

    @cached_property
    def _by_truth(self) -> dict[str, float]:
        truths = [level for level in self._levels if level.lower() in ("true", "false")]
        counts = Counter(map(str.lower, truths))
        return {level.lower(): self._codes[level] for level in truths if counts[level.lower()] == 1}


def _look(text: str) -> str:
    return clean(text.replace("\N{NO-BREAK SPACE}", " "))


def dictionary_encoded(values: Values) -> pa.DictionaryArray:
    return joined(values if pa.types.is_dictionary(values.type) else pc.dictionary_encode(values))


def distinct_values(values: Values) -> tuple[Values, Ints]:
    """A column's different values, and each row's place among them, or past them if missing."""
    encoded = dictionary_encoded(values)
    places = encoded.indices.fill_null(len(encoded.dictionary)).to_numpy().astype(np.int64)
    return encoded.dictionary, places


def by_frequency(distinct: Values, counts: Ints) -> list[str]:
    """The values that occur, most frequent first, and among equals in their own order."""
    in_order = pc.sort_indices(distinct).to_numpy().astype(np.int64)
    ranked = in_order[np.argsort(-counts[in_order], kind="stable")]
    levels: list[str] = distinct.take(ranked[: np.count_nonzero(counts)]).to_pylist()
    return levels
