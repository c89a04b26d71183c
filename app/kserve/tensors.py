"""The Open Inference Protocol's tensors, as JSON and in its binary extension."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Raw
from msgspec.json import Decoder
from numpy.typing import NDArray

from app.budget import claim
from app.encoding.json_pieces import BAD_JSON, BETWEEN_ROWS, BETWEEN_VALUES, decode_in_pieces
from app.encoding.json_request import bad_json
from app.errors import Invalid
from app.schemas.inference import Datatype, Tensor, TensorMetadata
from app.writers.json import Appendable, Document, LongList

LENGTH_BYTES = 4
BYTES_PER_OBJECT = 64

_NESTED = re.compile(rb"\[\s*\[")
_LIST = Decoder(list[Any])


def read_tensors(
    tensors: list[Tensor], written: list[Raw | None], binary: memoryview
) -> dict[str, NDArray[Any]]:
    """`written` is each one's JSON `data`. `binary` holds the others' bytes, one after another."""
    arrays = {}
    for tensor, data in zip(tensors, written, strict=True):
        if tensor.name in arrays:
            raise Invalid(f"There are two inputs named {tensor.name!r}. Send each once.")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            values = _from_json(tensor, data)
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


class OutputTensor:
    """Written to a file slice by slice, as JSON or as bytes."""

    def __init__(self, metadata: TensorMetadata, is_binary: bool, file: Appendable) -> None:
        self.name, self._datatype = metadata.name, metadata.datatype
        self._shape = [0, *metadata.shape[1:]]
        self._file = file
        self._data = None if is_binary else LongList(file)
        self.binary: list[range] = []

    def extend(self, rows: list[Any] | NDArray[Any]) -> None:
        values = np.asarray(rows, object if self._datatype == "BYTES" else None).ravel()
        self._shape[0] += len(rows)
        if self._data is None:
            self.binary.append(self._file.append(_to_bytes(values, self._datatype)))
        else:
            self._data.extend(values.tolist() if self._datatype == "BYTES" else values)

    def described(self) -> Document:
        output: Document = {"name": self.name, "datatype": self._datatype, "shape": self._shape}
        if self._data is None:
            return output | {"parameters": {"binary_data_size": sum(map(len, self.binary))}}
        if self._datatype == "BYTES":
            output["parameters"] = {"content_type": "str"}
        return output | {"data": self._data}


def _to_bytes(values: NDArray[Any], datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return values.astype(_dtype(datatype), copy=False).tobytes()
    texts = (str(value).encode() for value in values.flat)
    return b"".join(len(text).to_bytes(LENGTH_BYTES, "little") + text for text in texts)


def _dtype(datatype: Datatype) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _from_json(tensor: Tensor, data: Raw | None) -> NDArray[Any]:
    """The values as they are written, for the model's schema to read as it does any JSON."""
    if data is None or data == Raw(b"null"):
        raise Invalid(f"Input {tensor.name!r} needs 'data', or a binary_data_size.")
    is_nested = _NESTED.match(data) is not None
    comma = BETWEEN_ROWS if is_nested else BETWEEN_VALUES
    try:
        pieces = decode_in_pieces(memoryview(data), comma, (b"[", b"]"), _LIST.decode)
        return np.concatenate([_flat(tensor, values, is_nested) for values in pieces])
    except BAD_JSON as error:
        raise bad_json(f"The 'data' of input {tensor.name!r}", error) from None


def _flat(tensor: Tensor, values: list[Any], is_nested: bool) -> NDArray[Any]:
    if is_nested:
        width = math.prod(tensor.shape[1:])
        if not all(isinstance(row, list) and len(row) == width for row in values):
            raise Invalid(f"The rows of input {tensor.name!r} do not fit its shape {tensor.shape}.")
        values = [value for row in values for value in row]
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        raise Invalid(f"Input {tensor.name!r} may hold only numbers, text, booleans and null.")
    claim(len(values) * (16 if kinds == {float} else BYTES_PER_OBJECT))
    return np.array(values, float if kinds == {float} else object)


def _from_bytes(tensor: Tensor, data: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype == "BYTES":
            claim(len(data) + BYTES_PER_OBJECT * min(len(data) // 4, math.prod(tensor.shape)))
            return np.fromiter(islice(_texts(data), math.prod(tensor.shape) + 1), object)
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
