"""The part of Universal Binary JSON that XGBoost writes.

Each value starts with a marker of one byte, which gives its type. An array of one type
is read straight into numpy, which is why this is much faster than XGBoost's JSON.
"""

from struct import Struct
from typing import Any

import numpy as np

type Value = Any
type Object = dict[str, Value]

# Each type of number, by its marker, as `struct` and numpy name it.
_NUMBERS = {"i": ">b", "U": ">B", "I": ">h", "l": ">i", "L": ">q", "d": ">f", "D": ">d"}
_SCALARS = {ord(marker): Struct(code) for marker, code in _NUMBERS.items()}
_DTYPES = {ord(marker): np.dtype(code) for marker, code in _NUMBERS.items()}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_OBJECT = ord("{")
_OBJECT_END = ord("}")
_ARRAY = ord("[")
_STRING = ord("S")
_ONE_TYPE = ord("$")

# XGBoost writes every length as the marker `L` and eight bytes.
_LENGTH = Struct(">xq")
_LENGTH_SIZE = _LENGTH.size
_unpack_length = _LENGTH.unpack_from


class UnknownMarker(ValueError):
    """The data hold a type that XGBoost is not known to write."""

    def __init__(self, marker: int) -> None:
        super().__init__(f"its file has the unknown marker {chr(marker)!r}")


def loads(data: bytes | bytearray) -> Value:
    value, _ = _value(data, 0)
    return value


def first_object(data: bytes | bytearray, key: str) -> Object:
    """The first object under this key, or an empty one, without reading the rest."""
    name = b"L" + len(key).to_bytes(8) + key.encode()
    at = data.find(name + b"{")
    if at < 0:
        return {}
    fields, _ = _value(data, at + len(name))
    return fields


# Each function below reads from the place `at`, and also returns where it ended.


def _value(data: bytes | bytearray, at: int) -> tuple[Value, int]:
    marker = data[at]
    at += 1
    if marker == _ARRAY:
        if data[at] == _ONE_TYPE:
            return _typed_array(data, at)
        return _list(data, at)
    if marker == _OBJECT:
        return _object(data, at)
    if marker == _STRING:
        return _text(data, at)
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at
    if marker not in _SCALARS:
        raise UnknownMarker(marker)
    scalar = _SCALARS[marker]
    (number,) = scalar.unpack_from(data, at)
    return number, at + scalar.size


def _typed_array(data: bytes | bytearray, at: int) -> tuple[Value, int]:
    """`$`, the type's marker, `#`, the length, and the numbers."""
    marker = data[at + 1]
    if marker not in _DTYPES:
        raise UnknownMarker(marker)
    (length,) = _unpack_length(data, at + 3)
    start = at + 3 + _LENGTH_SIZE
    array = np.frombuffer(data, _DTYPES[marker], length, start)
    return array, start + array.nbytes


def _list(data: bytes | bytearray, at: int) -> tuple[list[Value], int]:
    """`#`, the length, and the values."""
    (length,) = _unpack_length(data, at + 1)
    at += 1 + _LENGTH_SIZE
    items = []
    for _ in range(length):
        item, at = _value(data, at)
        items.append(item)
    return items, at


def _object(data: bytes | bytearray, at: int) -> tuple[Object, int]:
    """Keys and values in turn, up to `}`."""
    fields = {}
    while data[at] != _OBJECT_END:
        key, at = _text(data, at)
        fields[key], at = _value(data, at)
    return fields, at + 1


def _text(data: bytes | bytearray, at: int) -> tuple[str, int]:
    """The length, and the text in UTF-8."""
    (length,) = _unpack_length(data, at)
    start = at + _LENGTH_SIZE
    end = start + length
    return data[start:end].decode(), end
