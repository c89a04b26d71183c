"""The readings that a column of text allows, judged from all its different values."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import dates
from app.ingest.messages import quoted
from app.ingest.text import GAPS, Values, joined, trimmed, without
from core.arrays import Ints

_PROBES = 300


@dataclass(frozen=True)
class Tally:
    """A column's different texts, trimmed, and how often each occurs."""

    text: Values
    counts: Ints

    @classmethod
    def of(cls, cells: Values, missing: list[str]) -> "Tally":
        found = pc.value_counts(cells)
        written, counts = found.field("values"), found.field("counts").to_numpy()
        text = without(trimmed(written), ["", *missing])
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
    def stated(self) -> "Tally":
        """Without the spellings of a missing number or date."""
        return self.where(without(self.text, GAPS).is_valid())

    @cached_property
    def probes(self) -> Values:
        """A few texts from all over, to rule a reading out cheaply."""
        return self.text.take(np.arange(0, len(self.text), len(self.text) // _PROBES + 1))

    def where(self, mask: Values) -> "Tally":
        return Tally(self.text.filter(mask), self.counts[np.asarray(mask)])

    def unread(self, values: Values) -> "Tally":
        """The texts that a reading of them left null."""
        return self.where(values.is_null())

    def is_mostly(self, values: Values) -> bool:
        return 2 * self.unread(values).total < self.total

    def commonest(self, count: int) -> list[str]:
        order = np.argsort(-self.counts, kind="stable")[:count]
        return list(self.text.take(order).to_pylist())


def date_readings(tally: Tally, given: str | None, declared: bool) -> dict[str, Values]:
    """The texts as timestamps, by each format that fits best. Empty if they are not dates."""

    def fits_some(date_format: str) -> bool:
        return bool(dates.parse_exactly(tally.probes, date_format).null_count < len(tally.probes))

    if given and fits_some(given):
        formats = [given]
    elif declared or dates.may_be_dates(tally.probes):
        fitting = list(filter(fits_some, _known_formats(given, declared)))
        formats = [one for one in fitting if one not in dates.CLEAR_FORMATS] or fitting[:1]
    else:
        return {}
    readings = {one: joined(dates.parse(tally.text, one)) for one in formats}
    fewest = min((stamps.null_count for stamps in readings.values()), default=0)
    return {
        date_format: stamps
        for date_format, stamps in readings.items()
        if stamps.null_count == fewest < len(stamps) and (declared or tally.is_mostly(stamps))
    }


def check_one_reading(column: str, tally: Tally, readings: dict[str, Values]) -> None:
    for (first, stamps), (second, rival_stamps) in pairwise(readings.items()):
        if len(differing := tally.text.filter(pc.not_equal(stamps, rival_stamps))):
            raise Invalid(
                f"Column {quoted(column)} holds {quoted(differing[0].as_py())}, where the day or "
                f"the month may come first. Give `date_format={first}` or `date_format={second}`."
            )


def _known_formats(given: str | None, declared: bool) -> list[str]:
    """A format that is given settles the order of day and month in the other formats too."""
    rivals = list(dates.RIVAL_FORMATS)
    if given and given.startswith(("%d", "%m")):
        rivals = [one for one in rivals if one.startswith(given[:2])]
    return [*dates.CLEAR_FORMATS, *rivals, *(dates.DIGIT_FORMATS if declared else ())]
