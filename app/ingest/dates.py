"""Dates as people write them, to epoch milliseconds. A time without a zone counts as UTC.

Where a function takes a `utc_offset`, None gives instants. A number gives each time on the clock
that it was written on, and moves those written in UTC by that many minutes.

A format becomes a regular expression, because Arrow's own `strptime` turns 30 February into a day
in March and knows no fractions of a second.
"""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.ingest.text import NO_TEXT, Values, joined, only_matching
from core.arrays import Ints

TIMESTAMP = pa.timestamp("ms")
MINUTE = 60_000
DAY = 86_400_000
FIRST, LAST = -62_135_596_800_000, 253_402_300_799_999
"""The years 1 to 9999."""
SERIAL_OF_1970, _SERIAL_OF_2100 = 25_569, 73_051
"""Spreadsheets count days from the end of 1899."""
ISO = "%Y-%m-%d"
CLEAR_FORMATS = (
    *(ISO, "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%d%b%Y", "%b %d, %Y"),
    *("%a, %d %b %Y", "%a, %b %d, %Y", "%Y-%m", "%b %Y"),
)
"""Those that cannot be taken for one another."""
RIVAL_FORMATS = tuple(
    f"%{a}{mark}%{b}{mark}%{c}" for mark in "/.-" for a, b, c in ("dmY", "mdY", "ymd")
)
DIGIT_FORMATS = ("%Y%m%d", "%Y")
"""Those that look like numbers, and are tried only on a column that is declared to hold dates."""

_UTC = ("UTC", "Etc/UTC", "Z", "+00:00")
_MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
]
_SHORT_MONTHS = [month[:3] for month in _MONTHS]
_MONTH_NAME = f"(?P<name>{'|'.join([*_MONTHS, 'sept', *_SHORT_MONTHS])})[.]?"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_CODES = {
    "Y": "(?P<year>[0-9]{4})",
    "y": "(?P<year>[0-9]{2})",
    "m": "(?P<month>[0-9]{1,2})",
    "b": _MONTH_NAME,
    "B": _MONTH_NAME,
    "d": "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?",
    "a": _WEEKDAY,
    "A": _WEEKDAY,
    "H": "(?P<hour>[0-9]{1,2})",
    "I": "(?P<hour>[0-9]{1,2})",
    "M": "(?P<minute>[0-9]{2})",
    "S": "(?P<second>[0-9]{2})",
    "f": "(?P<fraction>[0-9]{1,3})[0-9]*",
    "p": "(?P<half>[ap])[.]?m[.]?",
    "z": "(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<zone_hour>[0-9]{2}):?(?P<zone_minute>[0-9]{2})?)",
}
_TIME_OF_DAY = "(?:(?:T|,? +){H}:{M}(?::{S}(?:[.,]{f})?)?(?: ?{p})?(?: ?{z})?)?".format(**_CODES)


@lru_cache(maxsize=256)
def pattern_of(date_format: str) -> str:
    """Any time of day may follow a format that has none. A closing %Y takes two digits too."""
    codes = _CODES
    if "%d" in date_format and date_format.endswith("%Y"):
        codes = codes | {"Y": "(?P<year>[0-9]{4}|[0-9]{2})"}
    if date_format == "%Y-%m" or "%m%d" in date_format or "%d%m" in date_format:
        codes = codes | {"m": "(?P<month>[0-9]{2})", "d": "(?P<day>[0-9]{2})"}
    pattern = ""
    for code, literal in re.findall("%(.?)|(.)", date_format, re.DOTALL):
        if literal:
            pattern += {" ": " +", ",": ",?"}.get(literal) or re.escape(literal)
        elif code in codes:
            pattern += codes[code]
        else:
            raise ValueError(f"use only the codes {' '.join('%' + code for code in _CODES)}")
    if "<hour>" not in pattern and "<day>" in pattern:
        pattern += _TIME_OF_DAY
    parts = re.findall(r"\(\?P<(\w+)>", pattern)
    if "year" not in parts or len(set(parts)) < len(parts):
        raise ValueError("give a format with a year and no part twice, such as %d/%m/%Y")
    return f"(?i)^{pattern}$"


_ANY_DATE = re.compile(
    "|".join(
        re.sub(r"\?P<\w+>|\(\?i\)", "", pattern_of(one)) for one in CLEAR_FORMATS + RIVAL_FORMATS
    ),
    re.IGNORECASE,
)
_VERSION = "^(?:[0-9][-.][0-9]{1,2}|[0-9]{2}[-.][0-9])[-.][0-9]{2}$|^[0-9.-]{4,5}[-.][0-9]$"


def is_date(cell: str) -> bool:
    return _ANY_DATE.match(cell) is not None


def may_be_dates(text: Values) -> bool:
    """Text like 1.2.10 fits a date's format, but is seldom one."""
    has_versions = pc.any(pc.match_substring_regex(text, _VERSION)).as_py()
    return not has_versions and any(map(is_date, text.to_pylist()))


def parse(text: Values, date_format: str, utc_offset: int | None = None) -> Values:
    """Trimmed text as timestamps, by this format, a clear one or as serials; null if none fits."""
    stamps = parse_exactly(text, date_format, utc_offset)
    for other in CLEAR_FORMATS:
        if stamps.null_count == text.null_count:
            break
        unread = pc.if_else(stamps.is_null(), text, NO_TEXT)
        stamps = pc.coalesce(stamps, parse_exactly(unread, other, utc_offset))
    else:
        stamps = pc.coalesce(stamps, _from_serials(text))
    return stamps


def _from_serials(text: Values) -> Values:
    """A spreadsheet's day numbers, to the second, from 1970 to 2099. No other count looks so."""
    serials = only_matching(joined(text), "^[0-9]{5}(?:[.,][0-9]{1,20})?$")
    days = np.asarray(pc.replace_substring(serials, ",", ".").cast(pa.float64()).fill_null(0))
    stamps = np.rint((days - SERIAL_OF_1970) * (DAY // 1000)).astype(np.int64) * 1000
    return pa.array(stamps, TIMESTAMP, mask=(days < SERIAL_OF_1970) | (days >= _SERIAL_OF_2100))


def parse_exactly(text: Values, date_format: str, utc_offset: int | None = None) -> Values:
    text = joined(text)
    if date_format == ISO:
        try:
            return pc.cast(text, TIMESTAMP)
        except pa.ArrowInvalid:
            pass  # Zones, long fractions and words are for the general way.
    found = pc.extract_regex(text, pattern_of(date_format))
    if found.null_count == len(found):
        return pa.nulls(len(found), TIMESTAMP)
    parts = dict(zip(found.type.names, found.flatten(), strict=True))
    days, real_day = _days(parts)
    time, real_time = _time_of_day(parts)
    time += MINUTE * _shifts(parts, utc_offset)
    real = found.is_valid().to_numpy(zero_copy_only=False) & real_day & real_time
    return pa.array(days * DAY + time, TIMESTAMP, mask=~real)


def _days(parts: dict[str, Values]) -> tuple[Ints, Values]:
    year, month, day = (_integers(parts, part, 1) for part in ("year", "month", "day"))
    if "name" in parts:
        short = pc.utf8_lower(pc.utf8_slice_codeunits(parts["name"], 0, 3))
        month = pc.index_in(short, pa.array(_SHORT_MONTHS)).fill_null(0).to_numpy() + 1
    two_digits = pc.binary_length(parts["year"]).fill_null(0).to_numpy() == 2
    year = year + two_digits * np.where(year < 69, 2000, 1900)
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    dates = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
    real = (month >= 1) & (month <= 12) & (dates.astype("datetime64[M]") == months)
    return dates.astype(np.int64), real


def _time_of_day(parts: dict[str, Values]) -> tuple[Ints, Values]:
    if "fraction" in parts:
        parts = parts | {"fraction": pc.utf8_rpad(parts["fraction"], 3, "0")}
    hour, minute, second = (_integers(parts, part) for part in ("hour", "minute", "second"))
    real = (hour < 24) & (minute < 60) & (second < 61)
    morning, afternoon = _equals(parts, "half", "a"), _equals(parts, "half", "p")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    minutes = hour * 60 + minute
    return (minutes * 60 + second) * 1000 + _integers(parts, "fraction"), real


def _shifts(parts: dict[str, Values], utc_offset: int | None) -> Ints:
    """The minutes to add to each time as it was written."""
    zone = _integers(parts, "zone_hour") * 60 + _integers(parts, "zone_minute")
    if utc_offset is None:
        return np.where(_equals(parts, "sign", "-"), zone, -zone)
    has_zone = ~_equals(parts, "zone", "") if "zone" in parts else False
    return np.where(has_zone & (zone == 0), utc_offset, 0)


def _integers(parts: dict[str, Values], part: str, absent: int = 0) -> Ints:
    if part not in parts:
        return np.full(len(parts["year"]), absent)
    digits = pc.utf8_lpad(parts[part].fill_null(""), 1, "0")
    return np.asarray(pc.cast(digits, pa.int64()))


def _equals(parts: dict[str, Values], part: str, letter: str) -> Values:
    if part not in parts:
        return np.zeros(len(parts["year"]), np.bool_)
    return np.asarray(pc.equal(pc.utf8_lower(parts[part].fill_null("")), letter))


def on_clock(stamps: Values, utc_offset: int | None) -> Values:
    """Typed timestamps without their zone."""
    if stamps.type.tz is None or utc_offset is None:
        return stamps.cast(TIMESTAMP)
    if stamps.type.tz in _UTC:
        return pc.add(stamps.cast(pa.int64()), utc_offset * MINUTE).cast(TIMESTAMP)
    return pc.local_timestamp(stamps)


def from_epoch(values: Values) -> Values:
    """Milliseconds as UTC timestamps. Null for what is likelier to be seconds, or 20240115."""
    found = np.asarray(values.cast(pa.float64(), safe=False))
    with np.errstate(invalid="ignore"):
        is_time = (np.abs(found) >= 1e10) & (np.abs(found) < 1e13) & (found % 1 == 0)
        real = is_time | ((found % DAY == 0) & (found >= FIRST) & (found <= LAST))
    return pa.array(
        np.where(real, found, 0).astype(np.int64), pa.timestamp("ms", "UTC"), mask=~real
    )


def minutes_between(later: Values, earlier: Values) -> Values:
    return pc.divide(pc.subtract(later.cast(pa.int64()), earlier.cast(pa.int64())), MINUTE)


def written_with_offsets(clock: Values, instants: Values) -> Values:
    offsets = joined(minutes_between(clock, instants)).dictionary_encode()
    suffixes = [
        "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))
        for minutes in offsets.dictionary.to_pylist()
    ]
    suffix_of_each = pa.array(suffixes, pa.string()).take(offsets.indices)
    return pc.binary_join_element_wise(written(clock, dates_only=False), suffix_of_each, "")


def written(stamps: Values, dates_only: bool) -> Values:
    """Timestamps as ISO 8601 text."""
    moments = joined(stamps).to_numpy(zero_copy_only=False)
    text = pa.array(
        np.datetime_as_string(moments, "D" if dates_only else "ms").tolist(), pa.string()
    )
    return pc.if_else(stamps.is_valid(), pc.replace_substring(text, ".000", ""), None)
