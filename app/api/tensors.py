"""The Open Inference Protocol's tensors, as JSON and in its binary extension."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid
from app.schemas.inference import Datatype, Tensor

LENGTH_BYTES = 4


def read_tensors(tensors: list[Tensor], binary: memoryview) -> dict[str, NDArray[Any]]:
    """`binary` holds the bytes of those that have no `data`, one after another."""
    arrays = {}
    for tensor in tensors:
        if tensor.name in arrays:
            raise Invalid(f"There are two inputs named {tensor.name!r}. Send each once.")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            values = _from_json(tensor)
        elif size > len(binary):
            raise Invalid(
                f"Input {tensor.name!r} has a binary_data_size of {size}, but only {len(binary)} "
                "bytes are left. Check it, and the header Inference-Header-Content-Length."
            )
        else:
            values, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        if values.size != math.prod(tensor.shape):
            raise Invalid(
                f"Input {tensor.name!r} has {values.size} values, which its shape "
                f"{tensor.shape} does not hold."
            )
        arrays[tensor.name] = values.reshape(tensor.shape)
    if binary:
        raise Invalid(f"The body ends with {len(binary)} bytes that belong to no input.")
    return arrays


def to_bytes(values: NDArray[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return values.astype(_dtype(datatype), copy=False).tobytes()
    texts = (str(value).encode() for value in values.flat)
    return b"".join(len(text).to_bytes(LENGTH_BYTES, "little") + text for text in texts)


def _dtype(datatype: Datatype) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _from_json(tensor: Tensor) -> NDArray[Any]:
    """The values as they are written, for the model's schema to read as it does any JSON."""
    if tensor.data is None:
        raise Invalid(f"Input {tensor.name!r} needs 'data', or a binary_data_size.")
    values = tensor.data
    if values and all(isinstance(row, list) for row in values):
        if set(map(len, values)) != {math.prod(tensor.shape[1:])}:
            raise Invalid(f"The rows of input {tensor.name!r} do not fit its shape {tensor.shape}.")
        values = [value for row in values for value in row]
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        raise Invalid(f"Input {tensor.name!r} may hold only numbers, text, booleans and null.")
    return np.array(values, float if kinds == {float} else object)


def _from_bytes(tensor: Tensor, data: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype == "BYTES":
            return np.fromiter(_texts(data), object)
        return np.frombuffer(data, _dtype(tensor.datatype))
    except ValueError:
        kind = "UTF-8 texts, each after its length" if tensor.datatype == "BYTES" else "values"
        raise Invalid(
            f"The bytes of input {tensor.name!r} are not whole {tensor.datatype} {kind}."
        ) from None


def _texts(data: memoryview) -> Iterator[str]:
    end = 0
    while end < len(data):
        start = end + LENGTH_BYTES
        end = start + int.from_bytes(data[end:start], "little")
        if end > len(data):
            raise ValueError("a text runs past the end")
        yield str(data[start:end], "utf-8")
