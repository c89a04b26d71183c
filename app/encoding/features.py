"""One feature's new values to floats, as training understood that column."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from app.encoding.labels import as_floats
from app.encoding.levels import Levels, distinct_values
from app.encoding.parse_formats import format_in_request
from app.encoding.schema import Feature
from app.errors import Invalid
from app.ingest import convert, dates
from app.ingest.cells import is_mixed, mixed_column, narrowed
from app.ingest.messages import counted, listed, quoted
from app.ingest.options import LONGEST_TEXT
from app.ingest.profile import ParseFormat
from app.ingest.text import Values, clean
from core.arrays import Array, Floats
from core.data.table import UNSEEN

Numbers: TypeAlias = Floats | list[float]

FEW_CELLS = 16
"""So many dates or texts are read one by one, which is quicker than setting Arrow up."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


@dataclass(slots=True)
class Findings:
    """What reading gives besides numbers."""

    warnings: list[str] = field(default_factory=list)
    texts: dict[int, list[str]] = field(default_factory=dict)
    """The strings of each text feature, by its place. Its values are positions among them."""
    is_cell_by_cell: bool = True
    """Whether each value is what it would be in a request of its own."""


class FeatureReader(ABC):
    _scalars = frozenset({float, int, str, type(None)})

    def __init__(self, place: int, feature: Feature) -> None:
        self._place, self.feature = place, feature

    @abstractmethod
    def from_arrow(self, cells: Values, parse_format: ParseFormat, found: Findings) -> Numbers:
        """From a file or a stored table."""

    def from_list(self, cells: Sequence[Any], found: Findings) -> Numbers:
        """From JSON's values, which may be of mixed types."""
        self._check_scalars(cells)
        found.is_cell_by_cell = False  # The form of dates and decimals is judged from them all.
        column = narrowed(mixed_column(cells))
        return self.from_arrow(column, format_in_request(self.feature, column), found)

    def from_array(self, cells: Array, found: Findings) -> Numbers:
        """From a tensor."""
        if cells.dtype.kind == "f" and cells.dtype.itemsize < 8:
            # Single precision's 0.1 as the 0.1 that a level spells, not as 0.100000001.
            cells = cells.astype(str).astype(np.float64)
        return self.from_list([_decoded(cell) for cell in cells.tolist()], found)

    def check(self, values: Floats, found: Findings) -> Floats:
        """Refuse what is infinite, and warn of gaps that training never saw."""
        if np.isfinite(values).all():
            return values
        name = quoted(self.feature.name)
        if (infinite := np.isinf(values)).any():
            raise Invalid(
                f"Column {name} is infinite in row {infinite.argmax()}. Send a finite number, or "
                "leave the value missing."
            )
        if not self.feature.has_missing:
            n_rows = counted(int(np.count_nonzero(np.isnan(values))), "row")
            found.warnings.append(
                f"Column {name} is missing in {n_rows}, but never was in training."
            )
        return values

    def _check_scalars(self, cells: Sequence[Any]) -> None:
        if not self._scalars.issuperset(map(type, cells)):
            row = next(row for row, cell in enumerate(cells) if type(cell) not in self._scalars)
            feature = self.feature
            raise convert.unreadable(feature.name, feature.type, feature.spelling, cells[row], row)


class NumberReader(FeatureReader):
    def from_arrow(self, cells: Values, parse_format: ParseFormat, found: Findings) -> Numbers:
        if not pa.types.is_float64(cells.type) or parse_format.missing:
            cells = convert.strictly(cells, self.feature.name, self.feature.type, parse_format)
        return self.check(as_floats(cells), found)

    def from_array(self, cells: Array, found: Findings) -> Numbers:
        if cells.dtype.kind not in "fiub":
            return super().from_array(cells, found)
        values = cells.astype(np.float64)
        if self.feature.spelling.missing:
            return self.from_arrow(pa.array(values), self.feature.spelling, found)
        return self.check(values, found)


class DateReader(FeatureReader):
    def __init__(self, place: int, feature: Feature) -> None:
        super().__init__(place, feature)
        day_first = (feature.spelling.date_format or "").startswith("%Y-%d")
        self._takes_iso = not (day_first or feature.spelling.missing)

    def from_arrow(self, cells: Values, parse_format: ParseFormat, found: Findings) -> Numbers:
        stamps = convert.strictly(cells, self.feature.name, "datetime", parse_format)
        return self.check(as_floats(stamps), found)

    def from_list(self, cells: Sequence[Any], found: Findings) -> Numbers:
        if self._takes_iso and len(cells) <= FEW_CELLS:
            with suppress(TypeError, ValueError):
                return list(map(self._milliseconds, cells))
        return super().from_list(cells, found)

    def from_array(self, cells: Array, found: Findings) -> Numbers:
        """Numbers are the milliseconds that the model sees."""
        if cells.dtype.kind in "fiub":
            return self.check(cells.astype(np.float64), found)
        return super().from_array(cells, found)

    def _milliseconds(self, cell: str) -> float:
        """What `dates.parse` gives for an ISO date, without the cost of setting Arrow up."""
        if not _ISO_DATE.fullmatch(cell):
            raise ValueError
        moment, shift = datetime.fromisoformat(cell), self.feature.spelling.utc_offset
        zone = moment.tzinfo if shift is None else None
        milliseconds = (moment.replace(tzinfo=zone or UTC) - _EPOCH) // _MILLISECOND
        return float(milliseconds + (dates.MINUTE * shift if shift and moment.tzinfo == UTC else 0))


class LevelReader(FeatureReader):
    _scalars = FeatureReader._scalars | {bool}

    def __init__(self, place: int, feature: Feature) -> None:
        super().__init__(place, feature)
        self._levels = Levels(feature.levels, feature.spelling.missing)
        self._quiet_codes: dict[str | None, float] = {
            level: float(code) for code, level in enumerate(feature.levels)
        }
        if feature.has_missing:
            self._quiet_codes[None] = math.nan

    def from_arrow(self, cells: Values, parse_format: ParseFormat, found: Findings) -> Numbers:
        if is_mixed(cells) or pa.types.is_timestamp(cells.type):
            cells = convert.to_text(cells, parse_format)
        levels = self._levels
        if parse_format.missing != self.feature.spelling.missing:
            levels = Levels(self.feature.levels, parse_format.missing)
        return self._checked(levels.encode(cells), lambda row: cells[row].as_py(), found)

    def from_list(self, cells: Sequence[Any], found: Findings) -> Numbers:
        try:
            return list(map(self._quiet_codes.__getitem__, cells))
        except (KeyError, TypeError):
            self._check_scalars(cells)
        return self._checked(
            np.array(list(map(self._levels.code, cells))), cells.__getitem__, found
        )

    def _checked(self, codes: Floats, cell_at: Callable[[int], object], found: Findings) -> Floats:
        if len(unseen := np.flatnonzero(codes == UNSEEN)):
            new = dict.fromkeys(map(cell_at, unseen[:1000].tolist()))
            found.warnings.append(
                f"Column {quoted(self.feature.name)} has categories not seen in training, in "
                f"{counted(len(unseen), 'row')}: {listed(new)}."
            )
        return self.check(codes, found)


class TextReader(FeatureReader):
    _scalars = FeatureReader._scalars | {bool}

    def from_arrow(self, cells: Values, parse_format: ParseFormat, found: Findings) -> Numbers:
        distinct, places = distinct_values(convert.to_levels(cells, parse_format))
        self._keep(distinct.to_pylist(), found)
        return self.check(np.where(places < len(distinct), places, np.nan), found)

    def from_list(self, cells: Sequence[Any], found: Findings) -> Numbers:
        if len(cells) <= FEW_CELLS and all(isinstance(cell, str) for cell in cells):
            texts = list(map(clean, cells))
            if all(texts) and not self.feature.spelling.missing:
                self._keep(texts, found)
                return list(map(float, range(len(texts))))
        return super().from_list(cells, found)

    def _keep(self, texts: list[str], found: Findings) -> None:
        if (longest := max(map(len, texts), default=0)) > LONGEST_TEXT:
            raise Invalid(
                f"Column {quoted(self.feature.name)} has a text of {longest:,} characters; the "
                f"limit is {LONGEST_TEXT:,}. Shorten it."
            )
        found.texts[self._place] = texts


_READERS: dict[str, Callable[[int, Feature], FeatureReader]] = {
    "numeric": NumberReader,
    "datetime": DateReader,
    "categorical": LevelReader,
    "text": TextReader,
}


def reader_of(place: int, feature: Feature) -> FeatureReader:
    return _READERS[feature.type](place, feature)


def _decoded(cell: object) -> object:
    if isinstance(cell, np.generic):
        cell = cell.item()
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell
