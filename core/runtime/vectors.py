"""Short vectors for kernels, where a loop that the compiler would not vectorise matters.

A vector has a fixed number of lanes of one type, and LLVM maps it to whatever registers the
processor has. Operators work lane by lane and keep the vector's type: a number on the right is
converted to it, and integers wrap around. A comparison gives a vector of booleans.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

_INDEX = ir.IntType(32)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, n_lanes: int) -> None:
        self.dtype, self.n_lanes = dtype, n_lanes
        super().__init__(f"vector({dtype}, {n_lanes})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.n_lanes))


class _Call:
    """What an operation needs to write its instructions."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def address(self, vector: _Vector) -> Any:
        """Of the lanes that the first two arguments, an array and an index, begin."""
        context, builder = self.context, self.builder
        array = context.make_array(self.types[0])(context, builder, self.values[0])
        index = context.cast(builder, self.values[1], self.types[1], types.intp)
        if context.enable_boundscheck:
            last = builder.add(index, index.type(vector.n_lanes - 1))
            cgutils.do_boundscheck(context, builder, last, array.nitems)
        pointer = context.get_value_type(vector).as_pointer()
        return builder.bitcast(builder.gep(array.data, [index]), pointer)

    def lanes(self, argument: int, vector: _Vector) -> Any:
        """An argument as a vector. A number goes into every lane."""
        value, kind = self.values[argument], self.types[argument]
        if isinstance(kind, _Vector):
            return value
        empty = self.context.get_value_type(vector)(None)
        value = self.context.cast(self.builder, value, kind, vector.dtype)
        first = self.builder.insert_element(empty, value, _INDEX(0))
        return self.shuffle(first, [0] * vector.n_lanes)

    def shuffle(self, value: Any, sources: list[int]) -> Any:
        """The lanes with those numbers."""
        order = ir.VectorType(_INDEX, len(sources))(sources)
        return self.builder.shuffle_vector(value, value.type(None), order)

    def fold(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Combine the two halves of the first argument, until one lane is left."""
        value, half = self.values[0], self.types[0].n_lanes // 2
        while half:
            low, high = (self.shuffle(value, list(range(s, s + half))) for s in (0, half))
            value, half = combine(low, high), half // 2
        return self.builder.extract_element(value, _INDEX(0))


def _operation(result: Callable[..., Any]) -> Callable[[Callable[[_Call], Any]], Any]:
    """`result` takes the arguments' types to the result's, and names the arguments."""

    def decorate(emit: Callable[[_Call], Any]) -> Any:
        def stub() -> None:
            raise NotImplementedError("only kernels can call this")

        stub.__name__, stub.__doc__ = emit.__name__, emit.__doc__
        _define(stub, result, emit, types.VarArg(types.Any))
        return stub

    return decorate


def _define(
    function: Any, result: Callable[..., Any], emit: Callable[[_Call], Any], *arguments: Any
) -> None:
    type_callable(function)(lambda _context: result)
    lower_builtin(function, *arguments)(lambda *call: emit(_Call(*call)))


def _of_length(dtype: Any, n_lanes: Any) -> _Vector | None:
    """Numba asks first without the constant's value, and with it if that gives None."""
    return _Vector(dtype, n_lanes.literal_value) if isinstance(n_lanes, types.Literal) else None


@_operation(lambda array, index, n_lanes: _of_length(array.dtype, n_lanes))
def load(call: _Call) -> Any:
    """The cells of a contiguous array from an index on. `n_lanes` is a constant."""
    return call.builder.load(call.address(call.result), align=1)


@_operation(lambda array, index: types.int64)
def load_word(call: _Call) -> Any:
    """Eight bytes as one integer. Shifts take it apart faster than its bytes can be loaded."""
    lanes = call.builder.load(call.address(_Vector(types.uint8, 8)), align=1)
    return call.builder.bitcast(lanes, ir.IntType(64))


@_operation(lambda array, index, vector: types.void)
def store(call: _Call) -> Any:
    call.builder.store(call.values[2], call.address(call.types[2]), align=1)
    return call.context.get_dummy_value()


@_operation(lambda number, n_lanes: _of_length(types.unliteral(number), n_lanes))
def repeat(call: _Call) -> Any:
    return call.lanes(0, call.result)


@_operation(lambda vector, kind: _Vector(kind.dtype, vector.n_lanes))
def convert(call: _Call) -> Any:
    """Integers count as signed. Floats are rounded towards 0, or narrowed."""
    source, result, builder = call.types[0].dtype, call.result.dtype, call.builder
    if isinstance(source, types.Float):
        emit = builder.fptrunc if isinstance(result, types.Float) else builder.fptosi
    elif isinstance(result, types.Float):
        emit = builder.sitofp
    else:
        emit = builder.sext if result.bitwidth > source.bitwidth else builder.trunc
    return emit(call.values[0], call.context.get_value_type(call.result))


@_operation(lambda vector: vector)
def floor(call: _Call) -> Any:
    [value], vector = call.values, call.result
    name = f"llvm.floor.v{vector.n_lanes}f{vector.dtype.bitwidth}"
    signature = ir.FunctionType(value.type, [value.type])
    function = cgutils.get_or_insert_function(call.builder.module, signature, name)
    return call.builder.call(function, [value])


@_operation(
    lambda v, kind: _Vector(kind.dtype, v.n_lanes * v.dtype.bitwidth // kind.dtype.bitwidth)
)
def view(call: _Call) -> Any:
    """The same bits as lanes of another type."""
    return call.builder.bitcast(call.values[0], call.context.get_value_type(call.result))


@_operation(lambda mask, chosen, others: others if isinstance(others, _Vector) else chosen)
def where(call: _Call) -> Any:
    options = call.lanes(1, call.result), call.lanes(2, call.result)
    return call.builder.select(call.values[0], *options)


@_operation(lambda mask: types.int64)
def to_bits(call: _Call) -> Any:
    """One bit for each boolean, with the first lane's lowest.

    Booleans that two branches both give are copied lane by lane, even after this.
    """
    bits = call.builder.bitcast(call.values[0], ir.IntType(call.types[0].n_lanes))
    return call.builder.zext(bits, ir.IntType(64))


@_operation(lambda word: _Vector(types.boolean, 64))
def from_bits(call: _Call) -> Any:
    return call.builder.bitcast(call.values[0], call.context.get_value_type(call.result))


@_operation(lambda table, indices: _Vector(table.dtype, indices.n_lanes))
def look_up(call: _Call) -> Any:
    """The lanes of `table` that `indices` name. For 32 bytes, LLVM makes this a few shuffles."""
    builder, (table, indices) = call.builder, call.values
    found = call.context.get_value_type(call.result)(None)
    for lane in map(_INDEX, range(call.result.n_lanes)):
        value = builder.extract_element(table, builder.extract_element(indices, lane))
        found = builder.insert_element(found, value, lane)
    return found


@_operation(lambda vector: vector.dtype)
def add_lanes(call: _Call) -> Any:
    """In an order that is the same on every processor."""
    floats = isinstance(call.result, types.Float)
    return call.fold(call.builder.fadd if floats else call.builder.add)


@_operation(lambda vector: vector.dtype)
def highest_lane(call: _Call) -> Any:
    """Of signed integers."""
    return call.fold(lambda a, b: call.builder.select(call.builder.icmp_signed(">", a, b), a, b))


def _arithmetic(function: Any, of_signed: str, of_unsigned: str, of_floats: str = "") -> None:
    def emit(call: _Call) -> Any:
        dtype = call.result.dtype
        of_integers = of_signed if getattr(dtype, "signed", False) else of_unsigned
        instruction = of_floats if isinstance(dtype, types.Float) else of_integers
        return getattr(call.builder, instruction)(call.values[0], call.lanes(1, call.result))

    _define(function, lambda a, b: a if isinstance(a, _Vector) else None, emit, _Vector, types.Any)


def _comparison(function: Any, symbol: str) -> None:
    def result(a: Any, b: Any) -> Any:
        return _Vector(types.boolean, a.n_lanes) if isinstance(a, _Vector) else None

    def emit(call: _Call) -> Any:
        vector, builder = call.types[0], call.builder
        if isinstance(vector.dtype, types.Float):
            compare = builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
        return compare(symbol, call.values[0], call.lanes(1, vector))

    _define(function, result, emit, _Vector, types.Any)


_arithmetic(operator.add, "add", "add", "fadd")
_arithmetic(operator.sub, "sub", "sub", "fsub")
_arithmetic(operator.mul, "mul", "mul", "fmul")
_arithmetic(operator.truediv, "", "", "fdiv")
_arithmetic(operator.and_, "and_", "and_")
_arithmetic(operator.xor, "xor", "xor")
_arithmetic(operator.lshift, "shl", "shl")
_arithmetic(operator.rshift, "ashr", "lshr")
_comparison(operator.eq, "==")
_comparison(operator.gt, ">")
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
