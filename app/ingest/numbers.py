"""Numbers as people write them: grouped, with either decimal mark, with a currency or percent."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.errors import Invalid
from app.ingest.messages import quoted
from app.ingest.text import GAPS, Values, holds, joined, only_matching, without
from core.arrays import Floats

DecimalMark: TypeAlias = Literal[".", ","]
MARKS: tuple[DecimalMark, ...] = (".", ",")
EXACT_BELOW = 2**53
"""Floats tell whole numbers apart up to here."""

_SPACE = "[ \u00a0\u202f\u2009]"
_CURRENCY = "(?:(?:US|R|A|C|NZ|HK)?[$]|[€£¥₹₩₽₺₪฿₫₴₦₱¢])"
_INFINITY = "^[-+−]?(?:[iI]nf|INF|[iI]nfinity|INFINITY|∞)$"


def _pattern(decimal: DecimalMark) -> str:
    group = f"(?:[{',' if decimal == '.' else '.'}'’]|{_SPACE})"
    grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else ""
    digits = f"(?:(?:[0-9]+|{grouped}{lakhs})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    digits += "(?:[eE][-+]?[0-9]+)?"
    before, after = f"(?:{_CURRENCY}{_SPACE}*)?", f"(?:{_SPACE}*(?:%|{_CURRENCY}))?"
    signed = f"[-+−–]?{before}{digits}{after}|{before}[-−]{digits}"
    accounting = f"{before}[(]{before}{digits}{after}[)]|{before}{digits}-"
    return f"^(?:{signed}|{accounting})$"


_PATTERNS = {mark: _pattern(mark) for mark in MARKS}
_ANY_NUMBER = "|".join(_PATTERNS.values())
_ONE_NUMBER = re.compile(_ANY_NUMBER)
_UNIT = re.compile(rf"[-+−]?[0-9][0-9.,]{{0,30}}{_SPACE}?((?:[^\W\d_]|[°/]){{1,8}})")
_NEGATIVE = "^[^0-9]*[-−–(]|-$"


def is_number(cell: str) -> bool:
    return _ONE_NUMBER.match(cell) is not None


def numbers_among(text: Values) -> Values:
    if _exact_floats(text) is not None:  # Arrow compiles a pattern for each call, which is slow.
        return text.drop_null()
    return only_matching(_in_ascii_digits(text), _ANY_NUMBER).drop_null()


def parse(text: Values, decimal: DecimalMark) -> Values:
    """Trimmed text as floats; null where it is not a number."""
    pointed = with_points(text, decimal)
    floats = None if pointed is None else _exact_floats(pointed)
    if floats is not None:
        return floats
    text = _in_ascii_digits(text)
    fitting = only_matching(text, _PATTERNS[decimal])
    digits = pc.replace_substring(fitting, "," if decimal == "." else ".", "")
    digits = pc.replace_substring(digits, ",", ".")
    floats = _exact_floats(digits)
    if floats is None:
        bare = pc.replace_substring_regex(digits, "^[^0-9.]+|[^0-9.]+$|[^-+0-9.eE]", "")
        floats = pc.cast(bare, pa.float64())
        floats = pc.if_else(pc.match_substring_regex(digits, _NEGATIVE), pc.negate(floats), floats)
    if floats.null_count == text.null_count:
        return floats
    return pc.if_else(pc.match_substring_regex(text, _INFINITY), np.inf, floats)


def _in_ascii_digits(text: Values) -> Values:
    """East Asian keyboards type digits and their signs at full width."""
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    is_wide = pc.match_substring_regex(text, "[\uff10-\uff19]")
    return pc.if_else(is_wide, pc.utf8_normalize(text, "NFKC"), text)


def with_points(text: Values, decimal: DecimalMark) -> Values | None:
    """The text with decimal points for decimal commas; None if it has points of its own."""
    if decimal == ".":
        return text
    return None if holds(text, ".") else pc.replace_substring(text, ",", ".")


def parse_plain(text: pa.Array) -> pa.Array | None:
    """Text as floats, or None unless they surely say all that the text does. The quick way."""
    floats = _exact_floats(text)
    if floats is None:
        text = without(text, GAPS)
        floats = _exact_floats(text)
    if floats is None:
        return None
    has_fractions = (_stated_values(floats[:32]) % 1).any()
    return floats if has_fractions or not has_codes(text, floats) else None


def _exact_floats(text: Values) -> Values | None:
    # A cast is slow to fail, so it is tried on a few cells first.
    floats = _cast(text) if len(text) < 1000 or _cast(text[:32]) else None
    return floats if floats is not None and are_exact(floats) else None


def _stated_values(floats: Values) -> Floats:
    return np.asarray(floats.drop_null() if floats.null_count else floats)


def are_exact(floats: Values) -> bool:
    """Whether all are finite, and small enough to have lost no digit of a whole number."""
    values = _stated_values(floats)
    return not len(values) or bool(np.abs(values).max() < EXACT_BELOW)


def has_codes(text: pa.Array, floats: pa.Array) -> bool:
    """Whether a column of whole numbers has some with a leading zero, such as 01067."""
    _, offsets, content = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    if not content:
        return False
    initials = np.frombuffer(content, np.uint8).take(starts[:-1], mode="clip")
    padded = np.flatnonzero((initials == ord("0")) & (np.diff(starts) > 1))
    if not len(padded) or not pc.floor(floats).equals(floats):
        return False
    return bool(pc.any(pc.ascii_is_decimal(text.take(padded))).as_py())


def are_identifiers(text: pa.Array, floats: pa.Array) -> bool:
    """Whether numbers would lose something: a leading zero, or the last digits of a long id."""
    if has_codes(text, floats):
        return True
    too_long = not are_exact(floats) and parse_integers(text) is None
    return too_long and bool(pc.all(pc.match_substring_regex(text, "^-?[0-9]+$")).as_py())


def signs_among(text: Values) -> list[str]:
    """The different currency and percent signs."""
    found = pc.extract_regex(text, f"(?P<sign>%|{_CURRENCY})").flatten()[0]
    return list(found.drop_null().unique().to_pylist())


def shared_unit(text: Values) -> str | None:
    """The unit of texts such as 12.5 kg, if every one is a number with the same unit."""
    unit = unit_of(text[0].as_py()) if len(text) else None
    fits_all = unit and len(numbers_among(without_unit(text, unit))) == len(text)
    return unit if fits_all else None


def unit_of(cell: str) -> str | None:
    found = _UNIT.fullmatch(cell)
    return found[1] if found else None


def without_unit(text: Values, unit: str) -> Values:
    return pc.replace_substring_regex(text, f"{_SPACE}*{re.escape(unit)}$", "")


def parse_integers(text: Values) -> Values | None:
    """Text as 64-bit integers, which hold longer ids than floats do; None if some do not fit."""
    return _cast(text, pa.int64())


def is_exact_whole(value: float) -> bool:
    return value.is_integer() and abs(value) < EXACT_BELOW


def written(values: Values) -> Values:
    """Numbers as text, whole ones with all their digits and no exponent."""
    text = values.cast(pa.string())
    if not pa.types.is_floating(values.type):
        return text
    is_whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), EXACT_BELOW))
    return pc.coalesce(pc.if_else(is_whole, values, None).cast(pa.int64()).cast(pa.string()), text)


def _cast(text: Values, kind: pa.DataType | None = None) -> Values | None:
    try:
        return pc.cast(text, kind or pa.float64())
    except pa.ArrowInvalid:
        return None


@dataclass(frozen=True)
class Readings:
    """A column's different texts, read with each decimal mark."""

    text: Values
    by_mark: dict[DecimalMark, Values]

    @classmethod
    def of(cls, text: Values) -> "Readings":
        return cls(text, {mark: joined(parse(text, mark)) for mark in MARKS})

    @property
    def evident_mark(self) -> DecimalMark | None:
        """The mark that makes numbers of more of the texts than the other does."""
        point, comma = (self.by_mark[mark].null_count for mark in MARKS)
        return None if point == comma else "." if point < comma else ","

    def doubtful(self, holding: str) -> str | None:
        """A text such as 1,234 that the marks read differently, if it holds that character."""
        differing = self.text.filter(pc.not_equal(*self.by_mark.values()))
        found = differing.filter(pc.match_substring(differing, holding))
        return str(found[0].as_py()) if len(found) else None

    def mark_between(self, delimiter: str | None, column: str) -> DecimalMark:
        """The mark of a column that shows none, by its file's delimiter. It may be a question.

        Beside 477, 1,395 is a thousand between commas, and 1.395 may be one between semicolons.
        """
        beside_integers = pc.any(pc.ascii_is_decimal(self.text)).as_py()
        doubtful = None if beside_integers and delimiter == "," else self.doubtful(",")
        if beside_integers and delimiter == ";":
            doubtful = doubtful or self.doubtful(".")
        if doubtful:
            raise ambiguous_number(column, doubtful)
        return "."


def shared_mark(columns: Iterable[DecimalMark | None]) -> DecimalMark | None:
    """The mark of a file, if the columns that show one agree."""
    marks = {mark for mark in columns if mark}
    return marks.pop() if len(marks) == 1 else None


def ambiguous_number(column: str, text: str) -> Invalid:
    return Invalid(
        f"Column {quoted(column)} holds {quoted(text)}, where the mark may separate thousands or "
        "decimals. Name the decimal mark with `decimal=.` or `decimal=,`."
    )
