"""Rows of JSON to their cells. Files and requests share these rules, however they were parsed.

A row is an object, or a list that goes with a list of `columns`. A key that a row lacks is a
missing value, and a key or column that is given twice is refused.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from app.errors import Invalid
from app.ingest.messages import counted, quoted


class JsonRows:
    """A batch of rows, the first of which has the number `first`."""

    def __init__(self, rows: list[Any], columns: Sequence[str] | None, first: int = 0) -> None:
        self._rows = rows
        self._places = (
            None if columns is None else unique_keys(zip(columns, range(len(columns)), strict=True))
        )
        kind = dict if columns is None else list
        for number, row in enumerate(rows, first):
            if not isinstance(row, kind):
                raise not_a_table(f"has {quoted(row)} as row {number}, so it is not a table")
            if columns is not None and len(row) != len(columns):
                raise Invalid(
                    f"Row {number} of `data` has {counted(len(row), 'value')} for "
                    f"{counted(len(columns), 'column')}. Give one for each, null if it is missing."
                )

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def names(self) -> Collection[str]:
        """Those that any row has, in the order in which they first occur."""
        if self._places is not None:
            return self._places
        return dict.fromkeys(chain.from_iterable(self._rows)) if self._rows[1:] else self._rows[0]

    def cells(self, names: Sequence[str]) -> Sequence[Any]:
        """The cells of these columns, row after row."""
        if not names:
            return ()
        places = self._places
        if places is not None and list(places) == names:
            return list(chain.from_iterable(self._rows))
        keys: Sequence[Any] = names if places is None else [places[name] for name in names]
        try:
            picked = map(itemgetter(*keys), self._rows)
            return list(chain.from_iterable(picked) if len(keys) > 1 else picked)
        except KeyError:
            return list(chain.from_iterable(map(row.get, keys) for row in self._rows))


def unique_keys(members: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    pairs = list(members)
    if len(unique := dict(pairs)) < len(pairs):
        raise repeated(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return unique


def repeated(name: str) -> Invalid:
    return Invalid(f"The JSON repeats {quoted(name)}: no row may have a name twice. Keep one.")


def not_a_table(fault: str = "is not a table") -> Invalid:
    return Invalid(
        f'The JSON {fault}. Send flat objects, as in {{"rows": [{{"a": 1}}, {{"a": 2}}]}}, or '
        '{"columns": ["a"], "data": [[1], [2]]}.'
    )
