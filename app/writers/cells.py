"""CSV that is safe to open in a spreadsheet: no cell starts a formula, and numbers stay numbers.

The command line writes it too, so this loads nothing slow.
"""

import re
from collections.abc import Iterable

# Spreadsheets skip leading blanks, and some read the full-width signs as the plain ones.
_FORMULA = re.compile(r"[\t\r]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
# Semicolons and tabs too, since a spreadsheet may be set to split on them.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^$')


def csv_line(values: Iterable[object]) -> bytes:
    return b",".join(map(csv_cell, values)) + b"\r\n"


def csv_cell(value: object) -> bytes:
    if value is None:
        return b""
    text = str(value)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = "'" + text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()
