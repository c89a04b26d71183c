"""One copy of a loop for each value of a small number, so that the compiler can unroll it."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def specialised(function: Any, values: range) -> Callable[[int, tuple[Any, ...]], None]:
    """For kernels: `call(value, arguments)` is `function(value, *arguments)`, which is `inline`."""

    def call(context: Any, _value: Any, arguments: Any) -> Any:
        signature = types.Dispatcher(function).get_call_type(context, (types.int64, *arguments), {})

        def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
            compiled, done = function.overloads[signature.args], builder.append_basic_block()
            context.add_linking_libs([compiled.library])
            others = cgutils.unpack_tuple(builder, given[1])
            switch = builder.switch(given[0], done)
            for value in map(given[0].type, values):
                switch.add_case(value, case := builder.append_basic_block())
                builder.position_at_end(case)
                context.call_internal(builder, compiled.fndesc, signature, [value, *others])
                builder.branch(done)
            builder.position_at_end(done)
            return context.get_dummy_value()

        return types.void(types.int64, arguments), generate

    dispatch: Callable[[int, tuple[Any, ...]], None] = intrinsic(call)
    return dispatch
