"""A text file's delimiter and quoting, from its first lines."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice

from app.errors import Invalid
from app.ingest.dates import is_date
from app.ingest.formats.lines import QUOTED, Dialect
from app.ingest.numbers import is_number
from app.ingest.options import WHITESPACE, ReadOptions
from app.ingest.reading import Reading

_DELIMITERS = "\t;|,"
"""In order of preference, since a comma is the likeliest to be part of a value."""
_SINGLE_QUOTED = re.compile(r"(?:^|(?<=[,;|\t])) *'(?:[^'\r\n]++|'')*+' *(?=[,;|\t\r\n]|$)")
_ALIGNED_NUMBERS = re.compile(r"(?:^|\s)[-0-9.]+ {2,}[-0-9.]+\s")
_NOT_TEXT = ("", '"', "NA", "NaN", "Inf", "-Inf", "TRUE", "FALSE")
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=([^"\r\n])"?[,;\t]*\s*')


def find_dialect(lines: list[str], reading: Reading) -> Dialect:
    expected = reading.expected
    if _has_single_quotes(lines) and not (expected and expected.keeps_single_quotes):
        emptied = [_SINGLE_QUOTED.sub("x", line) for line in lines]
        return replace(_most_regular(emptied, reading.options), quote="'")
    dialect = _most_regular(lines, reading.options)
    bare_na = _quotes_all_text(lines, dialect) and not (expected and expected.keeps_bare_na)
    return replace(dialect, bare_na=bare_na)


def _has_single_quotes(lines: list[str]) -> bool:
    """Whether they enclose whole fields on most lines, and no other field starts with a quote."""
    if not any("'" in line for line in lines):
        return False
    rests = [_SINGLE_QUOTED.sub("", line) for line in lines if line.strip()]
    n_quoted = sum(_SINGLE_QUOTED.search(line) is not None for line in lines)
    others = any(re.search(r"""(?:^|[,;|\t]) *['"]""", rest) for rest in rests)
    return not others and (
        2 * n_quoted > len(rests) or bool(n_quoted and _SINGLE_QUOTED.match(lines[0]))
    )


def _quotes_all_text(lines: list[str], dialect: Dialect) -> bool:
    text = "".join(lines)
    marks = " \t" if dialect.delimiter == WHITESPACE else dialect.delimiter
    # Quotes that are needed anyway, around a separator or a quote, say nothing.
    if not any(not set(found[1:-1]) & {*marks, '"', "\n"} for found in QUOTED.findall(text)):
        return False
    bare = re.split(f"[{re.escape(marks)}\r\n]", QUOTED.sub('"', text))
    words = (cell for cell in set(bare) if cell.strip("0123456789.-"))
    return all(cell in _NOT_TEXT or is_number(cell) or is_date(cell) for cell in words)


def _most_regular(lines: list[str], options: ReadOptions) -> Dialect:
    """The dialect that splits the most lines into the same number of fields."""
    aligned = [Dialect(WHITESPACE), Dialect(WHITESPACE, phrases=True)]
    if options.delimiter == WHITESPACE:
        return max(aligned, key=lambda dialect: _regularity(dialect, lines))
    if delimiter := options.delimiter or (lines and announced_delimiter(lines[0])):
        return Dialect(delimiter)
    if _is_one_column_with_commas(lines):
        if options.decimal:
            return Dialect(";")
        raise Invalid(
            f"A line such as {lines[1].strip()!r} may be one number or two. Give `decimal=,` or "
            "`decimal=.` if it is one, or `delimiter=,` if it is two."
        )
    present = [Dialect(mark) for mark in _DELIMITERS if any(mark in line for line in lines)]
    scores = {dialect: _regularity(dialect, lines) for dialect in present}
    has_spaces = any(" " in line or "\t" in line for line in lines)
    if _has_numbers_between_spaces(lines) and _regularity(aligned[0], lines) > 0.9:
        return aligned[0]
    if has_spaces and all(score < 0.5 or one.delimiter == "," for one, score in scores.items()):
        scores |= {
            one: _regularity(one, lines)
            for one in aligned
            if _lines_up(one, lines, scores.get(Dialect(","), 0) >= 0.5)
        }
    best = max(scores, key=scores.__getitem__, default=None)
    return best if best and scores[best] > 0.3 else Dialect(",")


def announced_delimiter(line: str) -> str | None:
    """That of Excel's `sep=;` line."""
    found = _SEPARATOR_LINE.fullmatch(line)
    return found[1] if found else None


def _sample(dialect: Dialect, lines: list[str]) -> list[list[str]]:
    records = dialect.split(lines, check=False)
    return list(islice((record.cells for record in records if any(record.cells)), 60))


def _regularity(dialect: Dialect, lines: list[str]) -> float:
    widths = [len(cells) for cells in _sample(dialect, lines)]
    usual = Counter(width for width in widths if width > 1).most_common(1)
    return usual[0][1] / len(widths) if usual else 0


def _lines_up(dialect: Dialect, lines: list[str], commas_are_regular: bool) -> bool:
    """Whether spaces set columns apart, rather than words or the padding of other delimiters."""
    rows = _sample(dialect, lines)
    later = rows[len(rows) // 2 :]
    if commas_are_regular and any(
        "," in cell and not is_number(cell) for row in later for cell in row
    ):
        return False
    if dialect.phrases:
        return all(len(cells) > 1 for cells in later)
    if len(rows) > 1 and len(rows[0]) == 1 and any(map(is_number, rows[1])):
        return False
    return 2 * sum(len(cells) > 1 and any(map(is_number, cells)) for cells in later) > len(later)


def _has_numbers_between_spaces(lines: list[str]) -> bool:
    """Whether the later lines are aligned by runs of spaces, though they have a tab as well."""
    later = [line for line in lines[len(lines) // 2 :] if line.strip()]
    return bool(later) and all("\t" in line and _ALIGNED_NUMBERS.search(line) for line in later)


def _is_one_column_with_commas(lines: list[str]) -> bool:
    body = [line.strip() for line in lines[1:] if line.strip()]
    return (
        any("," in line for line in body)
        and not any(mark in lines[0] for mark in _DELIMITERS)
        and all(map(is_number, body))
    )
