"""Testing many rows at once against a level set of at most 256 bins."""

from typing import Any

import numpy as np

from core.runtime.jit import inline
from core.runtime.vectors import load, look_up, view

SET_WORDS, SET_ROWS = 4, 32
_BIT_VALUES = np.resize(1 << np.arange(8, dtype=np.uint8), SET_ROWS)


@inline
def are_in_set(words: Any, bins: Any) -> Any:
    """Both are vectors: of `SET_WORDS` words, and of `SET_ROWS` bytes."""
    bit = look_up(load(_BIT_VALUES, 0, SET_ROWS), bins & 7)
    return look_up(view(words, np.uint8), bins >> 3) & bit == bit
