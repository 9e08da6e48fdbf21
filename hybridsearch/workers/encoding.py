"""Results as bytes: JSON that describes them, then their arrays. Reading runs no code of theirs.

A value is None, a number, a string or an array, or else a range, tuple, list, set, dict or one of
this package's dataclasses, made of such values. JSON holds plain values as they are, and others as
a list of a tag and the contents.
"""

import dataclasses
import functools
import importlib
import json
import math
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}


def encode(value: Any) -> bytes:
    """Return a value as bytes. Raise TypeError if it holds anything that cannot be stored."""
    arrays = bytearray()
    description = json.dumps(_plain(value, arrays), separators=(",", ":"))
    return description.encode() + b"\n" + arrays


def decode(data: bytes) -> Any:
    """Return the value that was encoded. Raises ValueError if there is none."""
    end = data.index(b"\n")
    try:
        return _value(json.loads(data[:end]), memoryview(data)[end + 1 :])
    except (TypeError, AttributeError, ImportError) as error:
        raise ValueError(str(error)) from None


def _plain(item: Any, arrays: bytearray) -> Any:
    """Return an item as JSON holds it, and append the bytes of its arrays."""
    if isinstance(item, np.ndarray | np.generic) and not item.dtype.hasobject:
        kind, offset = "array" if isinstance(item, np.ndarray) else "scalar", len(arrays)
        arrays.extend(np.asarray(item).tobytes())
        return [kind, dtype_to_descr(item.dtype), item.shape, offset]
    if item is None or isinstance(item, int | float | str):
        return item
    plain = functools.partial(_plain, arrays=arrays)
    if type(item) in _COLLECTIONS.values():
        return [type(item).__name__, *map(plain, item)]
    if isinstance(item, range):
        return ["range", item.start, item.stop, item.step]
    if isinstance(item, dict):
        return ["dict", *([plain(key), plain(each)] for key, each in item.items())]
    if dataclasses.is_dataclass(item):
        name = f"{type(item).__module__}:{type(item).__name__}"
        return [name, *(plain(getattr(item, field)) for field in _dataclass(name)[1])]
    raise TypeError(f"cannot store a {type(item).__name__}")


def _value(item: Any, arrays: memoryview) -> Any:
    """Undo `_plain`."""
    if not isinstance(item, list):
        return item
    tag, *parts = item
    if tag in ("array", "scalar"):
        dtype, shape, offset = parts
        array = np.frombuffer(arrays, descr_to_dtype(dtype), math.prod(shape), offset)
        return array.reshape(shape).copy() if tag == "array" else array[0]
    value = functools.partial(_value, arrays=arrays)
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](map(value, parts))
    if tag == "range":
        return range(*parts)
    if tag == "dict":
        return {value(key): value(each) for key, each in parts}
    kind, fields = _dataclass(tag)
    instance: Any = object.__new__(kind)
    vars(instance).update(zip(fields, map(value, parts), strict=True))
    return instance


@functools.cache
def _dataclass(name: str) -> tuple[type, list[str]]:
    """Return the class that `module:Class` names, and its fields."""
    module, _, attribute = name.partition(":")
    if not module.startswith("hybridsearch."):
        raise TypeError(f"{name} is not one of hybridsearch's classes")
    kind = getattr(importlib.import_module(module), attribute)
    return kind, [field.name for field in dataclasses.fields(kind)]
