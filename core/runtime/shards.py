"""Work on rows that is written once, for one machine and for a table that several workers share."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Concatenate, Generic, ParamSpec, TypeVar

import numpy as np

from core.arrays import Floats
from core.errors import Unsuitable
from core.runtime.context import Context
from core.runtime.sharding import Exchange, Group, Maker, ShardLost, alone

Shard = TypeVar("Shard")
Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

_MOST_TRIES = 8
"""At one call. Shards that always die there must not be made again for ever."""


class Shards(Generic[Shard]):
    """Objects that each hold some of `n_blocks` blocks of rows. On one machine, one holds all.

    `maker(first, stop)` describes the shard of those blocks, and can be pickled. It is asked again
    after a worker is lost, and must then describe the state that the calls so far have reached.
    """

    def __init__(
        self,
        n_blocks: int,
        maker: Callable[[int, int], Callable[[Exchange, Context], Shard]],
        context: Context,
    ) -> None:
        self.here: Shard | None = None
        """The only shard, if the rows are not divided."""
        self._group: Group | None = None
        self._context = context
        if context.sharding is None:
            self.here = maker(0, n_blocks)(alone, context)
            return

        def divide(shares: Floats) -> dict[int, Callable[[], Maker]]:
            bounds = pairwise(np.round(shares * n_blocks).astype(int).tolist())
            return {place: partial(maker, a, b) for place, (a, b) in enumerate(bounds) if a < b}

        self._divide = divide

    def call(
        self,
        method: Callable[Concatenate[Shard, Arguments], Result],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> list[Result]:
        """Each shard's answer, in the order of their rows."""
        if (sharding := self._context.sharding) is None:
            assert self.here is not None
            return [method(self.here, *arguments, **_)]
        for _try in range(_MOST_TRIES):
            self._context.check()
            try:
                self._group = self._group or sharding.open(self._divide)
                return self._group.call(method, *arguments)
            except ShardLost:
                self._group = None
        raise Unsuitable(
            f"The job's shards were lost {_MOST_TRIES} times in a row. Its workers must be able to "
            "reach each other, and have as much memory as their ENSEMBLED_MAX_JOB_BYTES says."
        )
