"""The stored form of a model: arrays and a JSON description, in one safetensors file.

Nothing is pickled. Loading can only build the dataclasses that derive from `Stored`. Their tags and
field names are the format: a field may be added with a default, and any other change needs a step
in `core.model.upgrades`.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from itertools import chain
from typing import Any, ClassVar, TypeVar

import numpy as np

from core.arrays import Array
from core.errors import Unsuitable
from core.model.packing import pack, unpack
from core.model.upgrades import FORMAT, upgrade


class Stored:
    """A dataclass of arrays, JSON scalars, other `Stored` things, and tuples of these."""

    kinds: ClassVar[dict[str, type["Stored"]]] = {}
    tag: ClassVar[str]
    packed_fields: ClassVar[tuple[str, ...]] = ()
    """Arrays of 64-bit words that are stored without their zero bytes."""

    def __init_subclass__(cls, tag: str | None = None) -> None:
        """`tag` names the class in storage for good. Only abstract classes go without."""
        if tag is None:
            return
        if Stored.kinds.setdefault(tag, cls) is not cls:
            raise TypeError(f"two stored classes have the tag {tag!r}")
        cls.tag = tag

    def identity(self) -> object:
        """Parts with the same identity are stored once."""
        return id(self)


def digest(*arrays: Array | None) -> bytes:
    """An identity by content, for a part that is fitted alike on several machines."""
    hashes = (hashlib.sha256(b"" if each is None else each.tobytes()) for each in arrays)
    return b"".join(each.digest() for each in hashes)


Thing = TypeVar("Thing", bound=Stored)


def to_bytes(thing: Stored) -> bytes:
    return b"".join(to_pieces(thing))


def to_pieces(thing: Stored) -> Iterator[bytes | memoryview]:
    """Each is made when it is asked for. The library's writer would copy every array twice."""
    header: dict[str, Any] = {}
    pieces: list[Iterable[Array]] = []
    end = 0
    arrays, packed = _take_apart(thing)
    for name, array in arrays.items():
        dtype, shape, size, parts = array.dtype, array.shape, array.nbytes, iter([array])
        if name in packed:
            size, parts = pack(array)
            dtype, shape = np.dtype(np.uint8), (size,)
        code = "BOOL" if dtype.kind == "b" else f"{dtype.kind.upper()}{8 * dtype.itemsize}"
        header[name] = {"dtype": code, "shape": shape, "data_offsets": [end, end + size]}
        pieces.append(parts)
        end += size
    text = json.dumps(header, separators=(",", ":")).encode()
    yield len(text).to_bytes(8, "little") + text
    for piece in chain.from_iterable(pieces):
        yield piece.reshape(-1).view(np.uint8).data


def memory_bytes(thing: Stored) -> int:
    """What it takes once it is loaded, which is more than as stored if it has packed arrays."""
    return sum(array.nbytes for array in _take_apart(thing)[0].values())


def _take_apart(thing: Stored) -> tuple[dict[str, Array], set[str]]:
    """The arrays by name, with the description last, and the names of those to pack."""
    arrays: dict[str, Array] = {}
    packed: set[str] = set()
    parts: list[dict[str, Any]] = []
    places: dict[object, int] = {}

    def describe(value: Any, packs: bool = False) -> Any:
        if isinstance(value, np.ndarray):
            name = str(len(arrays))
            arrays[name] = np.ascontiguousarray(value)
            if packs:
                packed.add(name)
                return {"packed": name, "length": len(value)}
            return {"array": name}
        if isinstance(value, tuple):
            return [describe(item) for item in value]
        if not isinstance(value, Stored):
            return value.item() if isinstance(value, np.generic) else value
        if value.identity() not in places:
            described = {
                name: describe(getattr(value, name), name in value.packed_fields)
                for name in _field_names(value)
            }
            places[value.identity()] = len(parts)
            parts.append({"kind": vars(type(value))["tag"], "fields": described})
        return {"part": places[value.identity()]}

    describe(thing)
    description = json.dumps({"format": FORMAT, "parts": parts}).encode()
    return arrays | {"description": np.frombuffer(description, np.uint8)}, packed


def from_bytes(data: bytes | memoryview, kind: type[Thing]) -> Thing:
    arrays = _read_arrays(data)
    description = json.loads(arrays["description"].tobytes())
    if description["format"] > FORMAT:
        raise Unsuitable(
            f"This model is stored in format {description['format']}, and this release reads "
            f"formats up to {FORMAT}. Upgrade the service."
        )
    parts: list[Stored] = []

    def build(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(build(item) for item in value)
        if not isinstance(value, dict):
            return value
        if "kind" in value:
            values = {name: build(field) for name, field in value["fields"].items()}
            return Stored.kinds[value["kind"]](**values)
        if "packed" in value:
            return unpack(arrays[value["packed"]], value["length"])
        return arrays[value["array"]].copy() if "array" in value else parts[value["part"]]

    for part in description["parts"]:
        parts.append(build(upgrade(part, arrays, description["format"])))
    if not isinstance(parts[-1], kind):
        raise TypeError(f"expected a stored {kind.__name__}, found {type(parts[-1]).__name__}")
    return parts[-1]


def _read_arrays(data: bytes | memoryview) -> dict[str, Array]:
    """Views of the data. The library's reader holds the GIL while it copies, stalling requests."""
    header_end = 8 + int.from_bytes(data[:8], "little")
    body, arrays = memoryview(data)[header_end:], {}
    for name, entry in json.loads(bytes(data[8:header_end])).items():
        code = entry["dtype"]
        dtype = "?" if code == "BOOL" else f"<{code[0].lower()}{int(code[1:]) // 8}"
        stored = np.frombuffer(body[slice(*entry["data_offsets"])], dtype)
        arrays[name] = stored.reshape(entry["shape"])
    return arrays


def _field_names(thing: Any) -> list[str]:
    return [field.name for field in fields(thing) if field.init]
