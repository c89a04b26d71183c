"""Compiled functions that a kernel calls by their address.

A kernel that took the function itself would be compiled again for each one, and never cached.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

import core.runtime.jit  # noqa: F401 (sets the cache's folder)


class Callbacks:
    """The functions that return nothing, and take one argument of the type of `example`."""

    def __init__(self, example: object) -> None:
        argument = numba.typeof(example)
        compiler = numba.cfunc(types.void(argument), cache=True, error_model="numpy", _nrt=False)
        self._compiled = cache(compiler)

        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            function = ir.FunctionType(ir.VoidType(), [context.get_value_type(argument)])
            builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])
            return context.get_dummy_value()

        def call(_context: Any, _address: Any, _argument: Any) -> Any:
            return types.void(types.int64, argument), generate

        self.call: Callable[[int, Any], None] = intrinsic(call)
        """For kernels: `call(address, argument)`."""

    def address(self, function: Callable[[Any], None]) -> int:
        """Compiles the function, or loads it from the cache. It holds in this process only."""
        return int(self._compiled(function).address)
