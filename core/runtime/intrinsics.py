"""Processor instructions that Numba has no function for. Only kernels can call these."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turn `emit(builder, address, *operands)` into a function of `(array, index, *operands)`."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array_type, index_type = signature.args[:2]
            array = context.make_array(array_type)(context, builder, arguments[0])
            index = context.cast(builder, arguments[1], index_type, types.intp)
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, index, array.nitems)
            value = emit(builder, builder.gep(array.data, [index]), *arguments[2:])
            return context.get_dummy_value() if result is types.void else value

        def with_no_operands(_context: Any, array: Any, index: Any) -> Any:
            return result(array, index), generate

        def with_one_operand(_context: Any, array: Any, index: Any, a: Any) -> Any:
            return result(array, index, array.dtype), generate

        def with_two_operands(_context: Any, array: Any, index: Any, a: Any, b: Any) -> Any:
            return result(array, index, array.dtype, array.dtype), generate

        typers: list[Any] = [with_no_operands, with_one_operand, with_two_operands]
        typer = typers[emit.__code__.co_argcount - 2]
        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return decorate


@_instruction(types.int64)
def load_shared(builder: Any, address: Any) -> Any:
    """Read an integer that another thread writes. A plain read would be hoisted out of its loop."""
    return builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))


@_instruction(types.int64)
def increment_shared(builder: Any, address: Any) -> Any:
    """Add 1 to an integer that other threads add to, and give its old value."""
    return builder.atomic_rmw("add", address, ir.IntType(64)(1), "acq_rel")


@_instruction(types.int64)
def raise_shared(builder: Any, address: Any, value: Any) -> Any:
    """Raise a shared integer to at least a value, and give its old value."""
    return builder.atomic_rmw("max", address, value, "acq_rel")


@_instruction(types.void)
def add_pair(builder: Any, address: Any, first: Any, second: Any) -> None:
    """Add two 64-bit integers to two neighbouring cells, in one instruction."""
    vector = ir.VectorType(ir.IntType(64), 2)
    pair = builder.insert_element(vector(ir.Undefined), first, ir.IntType(32)(0))
    pair = builder.insert_element(pair, second, ir.IntType(32)(1))
    cells = builder.bitcast(address, vector.as_pointer())
    builder.store(builder.add(builder.load(cells, align=8), pair), cells, align=8)


@_instruction(types.int64)
def take_flags(builder: Any, address: Any) -> Any:
    """Clear 64 one-byte flags, and give those that were set as the bits of a word."""
    vector = ir.VectorType(ir.IntType(8), 64)
    cells = builder.bitcast(address, vector.as_pointer())
    flags = builder.icmp_unsigned("!=", builder.load(cells, align=1), vector(None))
    builder.store(vector(None), cells, align=1)
    return builder.bitcast(flags, ir.IntType(64))


@_instruction(types.void)
def prefetch(builder: Any, address: Any) -> None:
    """Start fetching a cell that will be read soon."""
    byte_pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, byte_pointer), word(0), word(3), word(1)])


def _yield_processor(_context: Any) -> Any:
    """Let another thread have this core."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "sched_yield"), [])
        return context.get_dummy_value()

    return types.void(), generate


def _call_on_cells(_context: Any, address: Any, array: Any, number: Any) -> Any:
    """Call a C function of an array's start, its length in 8-byte cells, and one more number."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word, cells = ir.IntType(64), context.make_array(array)(context, builder, arguments[1])
        function = builder.inttoptr(arguments[0], ir.FunctionType(word, [word] * 3).as_pointer())
        n_cells = builder.lshr(builder.mul(cells.nitems, cells.itemsize), word(3))
        return builder.call(function, [builder.ptrtoint(cells.data, word), n_cells, arguments[2]])

    return types.int64(types.int64, array, types.int64), generate


def _of_word(emit: Callable[[Any, Any], Any]) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return emit(builder, arguments[0])

    return intrinsic(lambda _context, _word: (types.int64(types.int64), generate))


def _reinterpretation(source: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return intrinsic(lambda _context, _value: (result(source), generate))


# Floats that are not negative have the same order as their bits, and integers compare faster.
bits_of_float = _reinterpretation(types.float32, types.int32)
float_of_bits = _reinterpretation(types.int32, types.float32)
bits_of_double = _reinterpretation(types.float64, types.int64)
double_of_bits = _reinterpretation(types.int64, types.float64)

_NOT_ZERO = ir.IntType(1)(1)
count_bits = _of_word(lambda builder, word: builder.ctpop(word))
lowest_bit = _of_word(lambda builder, word: builder.cttz(word, _NOT_ZERO))
highest_bit = _of_word(
    lambda builder, word: builder.xor(builder.ctlz(word, _NOT_ZERO), word.type(63))
)

yield_processor = intrinsic(_yield_processor)
call_on_cells = intrinsic(_call_on_cells)
