"""Users' values and counts, as they appear in warnings and refusals."""

from collections.abc import Iterable
from itertools import islice

_LONGEST = 80


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"


def quoted(value: object) -> str:
    return repr(shortened(value)) if isinstance(value, str) else shortened(str(value))


def listed(values: Iterable[object], most: int = 5) -> str:
    shown = [quoted(value) for value in islice(values, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
