"""Finding a model's columns among those that were sent."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from app.errors import Invalid
from app.ingest.messages import listed

_BETWEEN_WORDS = re.compile(r"(?<=[^\W_])_(?=[^\W_])|[()]")
"""Not an underscore at either end, since `_id` is seldom `id`."""


def folded(name: str) -> str:
    """A name without what people and tools change in passing: case, separators, accents' form."""
    words = _BETWEEN_WORDS.sub(" ", name).split()
    return unicodedata.normalize("NFC", " ".join(words).casefold())


def match_names(names: Sequence[str], given: Collection[str], holder: str) -> list[str]:
    """Each name as it was given: the same, or else the only one that folds alike."""
    if all(name in given for name in names):
        return list(names)
    alike = defaultdict(list)
    for name in set(given).difference(names):
        alike[folded(name)].append(name)
    matches = [[name] if name in given else alike.pop(folded(name), []) for name in names]
    if absent := [name for name, found in zip(names, matches, strict=True) if len(found) != 1]:
        rivals = next((found for found in matches if found[1:]), None)
        hint = f" It has {listed(sorted(rivals))}, which fit alike." if rivals else ""
        raise Invalid(
            f"{holder} lacks {listed(absent, 20)}.{hint} Give every column that is needed, with "
            "null or an empty cell where a value is missing."
        )
    return [name for (name,) in matches]
