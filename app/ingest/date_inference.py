"""The date formats that a column allows, judged from all its different values."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest import dates
from app.ingest.messages import quoted
from app.ingest.profile import Column
from app.ingest.text import Values, joined
from app.ingest.value_counts import ValueCounts

_RECENT = (631_152_000_000, 2_208_988_800_000)
"""1990 to 2040, in epoch milliseconds."""
_DATE_NAME = r"(?i)date|time|_at$"


def date_readings(counts: ValueCounts, given: str | None, declared: bool) -> dict[str, Values]:
    """The texts as timestamps, by each format that fits best. Empty if they are not dates."""

    def fits_some(date_format: str) -> bool:
        return bool(dates.parse_exactly(counts.probes, date_format).null_count < len(counts.probes))

    if given and fits_some(given):
        formats = [given]
    elif declared or dates.may_be_dates(counts.probes):
        fitting = list(filter(fits_some, _known_formats(given, declared)))
        formats = [one for one in fitting if one not in dates.CLEAR_FORMATS] or fitting[:1]
        formats = formats or [dates.ISO] * declared  # They may all be a spreadsheet's serials.
    else:
        return {}
    readings = {one: joined(dates.parse(counts.text, one)) for one in formats}
    fewest = min((stamps.null_count for stamps in readings.values()), default=0)
    best = {
        date_format: stamps
        for date_format, stamps in readings.items()
        if stamps.null_count == fewest < len(stamps) and (declared or counts.is_mostly(stamps))
    }
    return {
        date_format: stamps
        for date_format, stamps in best.items()
        if not (date_format.startswith("%y") and any(_rules_out(o, stamps) for o in best.values()))
    }


def check_one_reading(column: str, counts: ValueCounts, readings: dict[str, Values]) -> None:
    for stamps, rival in combinations(readings.values(), 2):
        place = pc.index(pc.not_equal(stamps, rival), True).as_py()
        if place < 0:
            continue
        days = {one: read[place].as_py() for one, read in readings.items()}
        shown = "%B %Y" if len({day.year for day in days.values()}) > 1 else "%B"
        choices = (f"`date_format={one}` ({day.day} {day:{shown}})" for one, day in days.items())
        raise Invalid(
            f"Column {quoted(column)} holds {quoted(counts.text[place].as_py())}, whose parts may "
            f"be in more than one order. Give {' or '.join(choices)}."
        )


def usual_offset(cells: Values, date_format: str) -> int | None:
    """`ParseFormat.utc_offset` for zoned timestamps, or for a column's different texts."""
    if pa.types.is_timestamp(cells.type):
        clock, instants = dates.on_clock(cells, 0), dates.on_clock(cells, None)
    elif pc.any(pc.match_substring_regex(cells, ":[0-9]{2}.*[-+][0-9]{2}")).as_py():
        clock, instants = dates.parse(cells, date_format, 0), dates.parse(cells, date_format)
    else:
        return None
    offsets = np.asarray(dates.minutes_between(clock, instants).drop_null())
    if not offsets.any():
        return None
    return int(pc.mode(offsets)[0]["mode"].as_py()) if offsets.all() else 0


def are_epoch_dates(name: str, values: Values) -> bool:
    """Whether JSON's numbers are dates as pandas writes them: milliseconds since 1970."""
    found = np.asarray(values.drop_null())
    if not found.any() or dates.from_epoch(values).null_count > values.null_count:
        return False
    are_recent = _RECENT[0] <= found.min() and found.max() <= _RECENT[1]
    is_named = pc.match_substring_regex(name, _DATE_NAME).as_py()
    return not (found % dates.DAY).any() or (are_recent and (is_named or not (found % 1000).any()))


def may_be_serials(column: Column) -> bool:
    """Whether numbers may be recent dates that have lost their form in a spreadsheet."""
    first, last = (dates.SERIAL_OF_1970 + moment // dates.DAY for moment in _RECENT)
    is_plain = column.spelling.unit is None and column.n_distinct > 2
    return is_plain and first <= (column.min or 0) and (column.max or 0) <= last


def _rules_out(year_last: Values, year_first: Values) -> bool:
    """Nearly any 15/01/24 can be read year first. That is no rival if it scatters the dates over
    many more years, unless it also puts them in order, or all on the first of a month."""
    usual, odd = (np.asarray(s.drop_null().cast(pa.int64())) for s in (year_last, year_first))
    is_monthly = pc.max(pc.day(year_first)).as_py() == 1
    only_odd_is_sorted = _is_sorted(odd) and not _is_sorted(usual)
    return bool(3 * np.ptp(usual) < np.ptp(odd) and not is_monthly and not only_odd_is_sorted)


def _is_sorted(values: Values) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _known_formats(given: str | None, declared: bool) -> list[str]:
    """A format that is given settles the order of the parts in the other formats too."""
    rivals = list(dates.RIVAL_FORMATS)
    if given and given.startswith(("%d", "%m", "%y")):
        rivals = [one for one in rivals if one.startswith(given[:2])]
    return [*dates.CLEAR_FORMATS, *rivals, *(dates.DIGIT_FORMATS if declared else ())]
