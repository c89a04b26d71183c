"""One feature's new values to floats, as training understood that column."""

import math
import re
import sys
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.encoding.labels import as_floats
from app.encoding.levels import Levels
from app.encoding.schema import Feature
from app.encoding.spellings import spelling_in_json
from app.errors import Invalid
from app.ingest import convert, dates
from app.ingest.messages import counted, listed, quoted
from app.ingest.profile import ParseFormat
from app.ingest.text import Values, is_text
from core.arrays import Array, Floats
from core.data.table import UNSEEN

_SCALARS = frozenset({float, int, str, bool, type(None)})
_FEW = 16
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[-+]\d\d:\d\d)?)?")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class FeatureReader:
    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        self._levels = Levels(feature.levels, feature.spelling.missing)
        self._quiet_codes: dict[str | None, float] = {
            level: float(code) for code, level in enumerate(feature.levels)
        }
        if feature.has_missing:
            self._quiet_codes[None] = math.nan
        day_first = (feature.spelling.date_format or "").startswith("%Y-%d")
        self._takes_iso = feature.type == "datetime" and not (day_first or feature.spelling.missing)

    def from_list(self, cells: Sequence[Any], warnings: list[str]) -> Floats | list[float]:
        """From JSON's values, which may be of mixed types."""
        if (usual := self._usual(cells)) is not None:
            return usual
        kinds = set(map(type, cells))
        allowed = _SCALARS if self.feature.holds_strings else _SCALARS - {bool}
        if not kinds <= allowed:
            row = next(row for row, cell in enumerate(cells) if type(cell) not in allowed)
            raise self._unreadable(cells[row], row)
        if self.feature.holds_strings:
            values = np.array(list(map(self._levels.code, cells)))
            return self.check(values, warnings, cells.__getitem__)
        if self.feature.type == "datetime":
            text = [cell if cell is None else str(cell) for cell in cells]
            return self.from_arrow(pa.array(text, pa.string()), warnings)
        numbers = np.array([_as_float(cell) for cell in cells])
        if str in kinds:
            written = pa.array([c if isinstance(c, str) else None for c in cells], pa.string())
            numbers = np.fmax(
                numbers, self._parsed(written, spelling_in_json(self.feature, written))
            )
        return self.from_array(numbers, warnings)

    def from_array(self, cells: Array, warnings: list[str]) -> Floats | list[float]:
        """From a tensor, where a date may be given as its epoch milliseconds."""
        if cells.dtype.kind not in "fiub":
            return self.from_list([_decoded(cell) for cell in cells.tolist()], warnings)
        if self.feature.holds_strings:
            return self.from_list(_shortest(cells).tolist(), warnings)
        values = cells.astype(np.float64)
        if self.feature.type == "numeric" and self.feature.spelling.missing:
            values = as_floats(convert.to_numbers(pa.array(values), self.feature.spelling))
        return self.check(values, warnings)

    def from_arrow(
        self, cells: Values, warnings: list[str], spelling: ParseFormat | None = None
    ) -> Floats:
        spelling = spelling or self.feature.spelling
        if not self.feature.holds_strings:
            return self.check(self._parsed(cells, spelling), warnings)
        if pa.types.is_timestamp(cells.type) or spelling.missing:
            cells = convert.to_text(cells, spelling)
        values = self._levels.encode(cells)
        return self.check(values, warnings, lambda row: cells[row].as_py())

    def check(
        self, values: Floats, warnings: list[str], cell_at: Callable[[int], object] | None = None
    ) -> Floats:
        """Refuse what is infinite, and warn of what training never saw."""
        name = self.feature.name
        if cell_at and len(unseen := np.flatnonzero(values == UNSEEN)):
            new = dict.fromkeys(map(cell_at, unseen[:1000].tolist()))
            warnings.append(
                f"Column {quoted(name)} has categories not seen in training, in "
                f"{counted(len(unseen), 'row')}: {listed(new)}."
            )
        if np.isfinite(values).all():
            return values
        if (infinite := np.isinf(values)).any():
            raise Invalid(
                f"Column {quoted(name)} is infinite in row {infinite.argmax()}. Send a finite "
                "number, or leave the value missing."
            )
        if not self.feature.has_missing:
            n_rows = counted(int(np.count_nonzero(np.isnan(values))), "row")
            warnings.append(
                f"Column {quoted(name)} is missing in {n_rows}, but never was in training."
            )
        return values

    def _usual(self, cells: Sequence[Any]) -> list[float] | None:
        """The quick way, for known levels or a few ISO dates that call for no warning."""
        try:
            if self._takes_iso and len(cells) <= _FEW:
                return list(map(_iso_milliseconds, cells))
            return list(map(self._quiet_codes.__getitem__, cells))
        except (KeyError, TypeError, ValueError):
            return None

    def _parsed(self, cells: Values, spelling: ParseFormat) -> Floats:
        numeric = self.feature.type == "numeric"
        if numeric and pa.types.is_float64(cells.type) and not spelling.missing:
            return np.asarray(cells)
        if numeric and pa.types.is_timestamp(cells.type):
            cells = convert.to_text(cells, spelling)
        values = (convert.to_numbers if numeric else convert.to_timestamps)(cells, spelling)
        if values.null_count > cells.null_count and (is_text(cells) or not numeric):
            written = convert.stated(convert.to_text(cells, spelling), spelling)
            plain = spelling.model_copy(update={"missing": []})
            unread = convert.to_numbers(written, plain) if numeric else values
            row = pc.index(pc.and_(written.is_valid(), unread.is_null()), True).as_py()
            if row >= 0:
                raise self._unreadable(written[row].as_py(), row)
        return as_floats(values)

    def _unreadable(self, cell: object, row: int) -> Invalid:
        date_format = self.feature.spelling.date_format or dates.ISO
        wanted = {
            "numeric": "a number",
            "categorical": "text",
            "text": "text",
            "datetime": f"a date such as {datetime(2024, 1, 31):{date_format}}",
        }[self.feature.type]
        return Invalid(
            f"Column {quoted(self.feature.name)} holds {quoted(cell)} in row {row}. Send {wanted}, "
            "or leave the value missing."
        )


def _iso_milliseconds(cell: str) -> float:
    if not _ISO_DATE.fullmatch(cell):
        raise ValueError
    moment = datetime.fromisoformat(cell)
    return float((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // _MILLISECOND)


def _as_float(cell: float | str | None) -> float:
    if cell is None or isinstance(cell, str):
        return math.nan
    return math.inf if abs(cell) > sys.float_info.max else float(cell)


def _decoded(cell: object) -> object:
    if isinstance(cell, np.generic):
        cell = cell.item()
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


def _shortest(cells: Array) -> Array:
    """Single precision's 0.1 as the 0.1 that a level spells, not as 0.100000001."""
    is_short = cells.dtype.kind == "f" and cells.dtype.itemsize < 8
    return cells.astype(str).astype(np.float64) if is_short else cells
