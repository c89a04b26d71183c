"""A column of text as its different values, from which its type is judged."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from app.ingest.text import GAPS, Values, cleaned, without
from core.arrays import Ints

_PROBES = 300


@dataclass(frozen=True)
class ValueCounts:
    """A column's different texts, cleaned, and how often each occurs."""

    text: Values
    counts: Ints

    @classmethod
    def of(cls, cells: Values, missing: list[str]) -> "ValueCounts":
        found = pc.value_counts(cells)
        written, counts = found.field("values"), found.field("counts").to_numpy()
        text = without(cleaned(written), ["", *missing])
        if text.equals(written):
            return cls(text, counts).where(text.is_valid())
        merged = text.dictionary_encode()
        places = merged.indices.fill_null(len(merged.dictionary)).to_numpy()
        totals = np.bincount(places, counts, len(merged.dictionary) + 1)
        return cls(merged.dictionary, totals[:-1].astype(np.int64))

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def stated(self) -> "ValueCounts":
        """Without the spellings of a missing number or date."""
        return self.where(without(self.text, GAPS).is_valid())

    @cached_property
    def probes(self) -> Values:
        """A few texts from all over, to rule a reading out cheaply."""
        return self.text.take(np.arange(0, len(self.text), len(self.text) // _PROBES + 1))

    def where(self, mask: Values) -> "ValueCounts":
        return ValueCounts(self.text.filter(mask), self.counts[np.asarray(mask)])

    def unread(self, values: Values) -> "ValueCounts":
        """The texts that a reading of them left null."""
        return self.where(values.is_null())

    def is_mostly(self, values: Values) -> bool:
        return 2 * self.unread(values).total < self.total

    def commonest(self, count: int) -> list[str]:
        order = np.argsort(-self.counts, kind="stable")[:count]
        return list(self.text.take(order).to_pylist())
