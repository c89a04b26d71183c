"""What a column of text holds, judged from all its different values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from app.ingest import dates, numbers
from app.ingest.numbers import Readings
from app.ingest.options import ColumnType, ReadOptions
from app.ingest.text import GAPS, Values, joined, trimmed, without
from core.arrays import Ints

_PROBES = 100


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
        if not text.equals(written):
            merged = text.dictionary_encode()
            places = merged.indices.fill_null(len(merged.dictionary)).to_numpy()
            totals = np.bincount(places, counts, len(merged.dictionary) + 1)
            return cls(merged.dictionary, totals[:-1].astype(np.int64))
        return cls(text, counts).where(text.is_valid())

    def where(self, mask: Values) -> "Tally":
        return Tally(self.text.filter(mask), self.counts[np.asarray(mask)])

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def commonest(self, count: int) -> list[str]:
        order = np.argsort(-self.counts, kind="stable")[:count]
        return list(self.text.take(order).to_pylist())

    @cached_property
    def probes(self) -> Values:
        """A few texts from all over, to rule a reading out cheaply."""
        return self.text.take(np.arange(0, len(self.text), len(self.text) // _PROBES + 1))


@dataclass(frozen=True)
class Evidence:
    """The readings that a column of text allows, before other columns settle between them."""

    tally: Tally
    stated: Tally
    """Without the spellings of a missing number or date."""
    as_numbers: Readings | None
    as_dates: dict[str, Values]
    """By the formats that fit most of the texts equally well."""

    @classmethod
    def of(
        cls, cells: Values, declared: ColumnType | None, options: ReadOptions, find_numbers: bool
    ) -> "Evidence":
        tally = Tally.of(cells, options.missing)
        stated = tally.where(without(tally.text, GAPS).is_valid())
        as_dates = (
            {} if declared in ("numeric", "categorical") else _dates(stated, declared, options)
        )
        wanted = declared == "numeric" or (
            declared is None
            and find_numbers
            and not as_dates
            and len(numbers.numbers_among(stated.probes))
        )
        return cls(tally, stated, Readings.of(stated.text) if wanted else None, as_dates)

    @property
    def decimal(self) -> numbers.DecimalMark | None:
        """The mark that this column shows, if it is mostly numbers."""
        mark = self.as_numbers.evident_mark if self.as_numbers else None
        return (
            mark
            if self.as_numbers and mark and self.mostly(self.as_numbers.by_mark[mark])
            else None
        )

    def unread(self, values: Values) -> Tally:
        return self.stated.where(values.is_null())

    def mostly(self, values: Values) -> bool:
        return 2 * self.unread(values).total < self.stated.total


def _dates(stated: Tally, declared: ColumnType | None, options: ReadOptions) -> dict[str, Values]:
    given = options.date_format
    if given and dates.parse_exactly(stated.probes, given).null_count < len(stated.probes):
        stamps = joined(dates.parse(stated.text, given))
        if declared or 2 * stated.where(stamps.is_null()).total < stated.total:
            return {given: stamps}
    formats = dates.CLEAR_FORMATS + dates.RIVAL_FORMATS
    if declared:
        formats += dates.DIGIT_FORMATS
    elif not any(map(dates.is_date, stated.probes.to_pylist())) or dates.has_versions(
        stated.probes
    ):
        return {}
    if given and "%d" in given and "%m" in given:
        order = "%d" if given.index("%d") < given.index("%m") else "%m"
        formats = tuple(f for f in formats if f not in dates.RIVAL_FORMATS or f.startswith(order))
    fitting = [
        f for f in formats if dates.parse_exactly(stated.probes, f).null_count < len(stated.probes)
    ]
    rivals = [f for f in fitting if f not in dates.CLEAR_FORMATS]
    readings = {f: joined(dates.parse(stated.text, f)) for f in rivals or fitting[:1]}
    fewest = min((stamps.null_count for stamps in readings.values()), default=0)
    return {
        date_format: stamps
        for date_format, stamps in readings.items()
        if stamps.null_count == fewest
        and (declared or 2 * stated.where(stamps.is_null()).total < stated.total)
    }
