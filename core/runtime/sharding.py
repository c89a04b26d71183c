"""What the core asks of a cluster that divides a table's rows among its workers.

A shard is an object on some worker that holds one stretch of the rows. All the shards of a group
get the same calls, and add up their integers through an `Exchange`.
"""

import ctypes
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from core.arrays import Floats, Ints

if TYPE_CHECKING:
    from core.runtime.context import Context


class ShardLost(Exception):
    """A shard stopped answering, so its whole group has to be made again."""


class Exchange(Protocol):
    def __call__(self, cells: Ints, channel: int = 0, /) -> None:
        """Replace the cells by their sums over all shards, each of which must make the same calls.

        Threads that exchange at the same time use different channels.
        """


def alone(cells: Ints, channel: int = 0, /) -> None:
    """The exchange of a shard that holds all the rows."""


Maker: TypeAlias = Callable[[Exchange, "Context"], Any]
"""Makes a shard, on its worker."""


class Group(Protocol):
    """Its shards are freed when it is dropped."""

    def call(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Each shard's `method(shard, *arguments)`, in the order of their rows."""


Divide: TypeAlias = Callable[[Floats], Mapping[int, Callable[[], Maker]]]
"""It is told where each worker's share of the rows begins, from 0 up to a last 1.

For each worker that gets any rows, by position, it gives a function that describes its shard.
"""


class Sharding(Protocol):
    def open(self, divide: Divide) -> Group: ...


class KernelExchange:
    """An exchange for kernels, which pass its `address` to `intrinsics.call_on_cells`.

    A kernel cannot catch an error. It is only told of it, and its caller must then `check`.
    """

    def __init__(self, exchange: Exchange) -> None:
        errors: list[BaseException] = []

        def call(start: int, n_cells: int, channel: int) -> bool:
            try:
                if not errors:
                    cells = (ctypes.c_int64 * n_cells).from_address(start)
                    exchange(np.frombuffer(memoryview(cells), np.int64), channel)
            except BaseException as error:
                errors.append(error)
            return not errors

        self._errors, self._function = errors, ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(call)
        address = ctypes.c_int64.from_buffer(self._function).value
        self.address = 0 if exchange is alone else address

    def check(self) -> None:
        if self._errors:
            raise self._errors[0]
