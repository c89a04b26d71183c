"""Compiled functions that a kernel calls by their address. They take one argument and give nothing.

A kernel that took the function itself would be compiled again for each one, and never cached. And
Numba optimises a function anew inside every function above it, which an address spares a large one.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

import core.runtime.jit  # noqa: F401 (sets the cache's folder)

Argument = TypeVar("Argument")

_COMPILED: dict[object, Any] = {}


def address_of(function: Callable[[Argument], None], example: Argument) -> int:
    """Compiles the function for the type of `example`, which must never vary, or loads it from the
    cache. The address holds in this process only."""
    if function not in _COMPILED:
        signature = types.void(numba.typeof(example))
        compiler = numba.cfunc(signature, cache=True, error_model="numpy", _nrt=False)
        _COMPILED.setdefault(function, compiler(function))
    return int(_COMPILED[function].address)


def _call(_context: Any, _address: Any, argument: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.VoidType(), [context.get_value_type(argument)])
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return types.void(types.int64, argument), generate


call: Callable[[int, Any], None] = intrinsic(_call)
"""For kernels: `call(address, argument)`."""
