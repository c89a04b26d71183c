"""Writing an ONNX graph in place, since copying a large one would double its memory."""

from collections.abc import Collection
from itertools import count

import numpy as np
import onnx
from onnx import helper, numpy_helper

from app import __version__
from core.arrays import Array

ML = "ai.onnx.ml"

_IR_VERSION = 10
_OPSETS = {"": 21, ML: 5}
_INTS_AT_ONCE = 1 << 16  # The event loop gets a turn between one slice and the next.


class Builder:
    """Inputs have the users' names, so every other name steps aside for them."""

    def __init__(self, title: str, input_names: Collection[str]) -> None:
        self.model = helper.make_model(
            onnx.GraphProto(name=title),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            producer_name="ensembled",
            producer_version=__version__,
        )
        self._graph = self.model.graph
        self._taken = frozenset(input_names)
        self._numbers = count()

    def input(self, name: str, dtype: type, description: str) -> None:
        self._graph.input.append(_described(name, dtype, ["N", 1], description))

    def output(self, name: str, value: str, dtype: type, shape: list[str | int]) -> None:
        name = self._free(name)
        self._graph.node.add(op_type="Identity", input=[value], output=[name])
        self._graph.output.append(_described(name, dtype, shape))

    def node(
        self, operator: str, *inputs: str | Array, domain: str = "", **attributes: int | Array
    ) -> str:
        """Gives the name of the result. An array among the inputs is a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = self._free(f"{operator}_{next(self._numbers)}")
        node = self._graph.node.add(op_type=operator, domain=domain, input=names, output=[result])
        for name, value in attributes.items():
            _fill(node.attribute.add(name=name), value)
        return result

    def _constant(self, array: Array) -> str:
        name = self._free(f"constant_{next(self._numbers)}")
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _free(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        return name


def _described(
    name: str, dtype: type, shape: list[str | int], description: str = ""
) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape, description)


def _fill(attribute: onnx.AttributeProto, value: int | Array) -> None:
    """Signed integers and booleans become a list, and other arrays a tensor."""
    if isinstance(value, int):
        attribute.type, attribute.i = onnx.AttributeProto.INT, value
    elif value.dtype.kind in "ib":
        attribute.type = onnx.AttributeProto.INTS
        for start in range(0, len(value), _INTS_AT_ONCE):
            attribute.ints.extend(value[start : start + _INTS_AT_ONCE].astype(np.int64).tolist())
    else:
        attribute.type = onnx.AttributeProto.TENSOR
        attribute.t.CopyFrom(numpy_helper.from_array(value))
