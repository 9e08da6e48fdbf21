"""A GPU through CuPy: its memory, the kernels, and a count of what passes to and from it."""

import collections
import functools
import math
from abc import ABC, abstractmethod
from importlib import resources
from typing import Any

import numpy as np

from hybridsearch.backend.base import Array

_FILES = ("common", "blocks", "filters", "sweep", "coherent")
THREADS = 256  # in a block; MOST_THREADS in the kernels
# Bytes that a worker needs beside its filters, by estimate: 800 MB for its plans and its largest
# batches, and up to 300 MB for a chunk's series in each of three detectors.
_WORKING = 1700 << 20
_ALIGNMENT = 128  # bytes


def kernel_source() -> str:
    folder = resources.files("hybridsearch.backend") / "kernels"
    return "\n".join((folder / f"{name}.cu").read_text(encoding="utf-8") for name in _FILES)


class Card(ABC):
    """A GPU. Its arrays can be measured and cut into rows, and are otherwise opaque."""

    free: int  # bytes, when it was opened

    def room(self, filter_bytes: int) -> int:
        """Return how many workers fit on it, each with so many bytes of filters."""
        return self.free // (_WORKING + filter_bytes)

    @abstractmethod
    def empty(self, kind: Any, *shape: int) -> Array:
        """Return an array whose values are not set."""

    @abstractmethod
    def upload(self, array: np.ndarray) -> Array:
        """Return a copy on the card."""

    @abstractmethod
    def download(self, array: Array) -> np.ndarray:
        """Return a copy on the host, once all the earlier operations are done."""

    @abstractmethod
    def transform(self, name: str, blocks: Array, size: int) -> Array:
        """Apply `rfft`, `irfft` or `ifft` to each block, without normalising."""

    @abstractmethod
    def run(self, name: str, thread_blocks: int, *arguments: Any) -> None:
        """Launch a kernel. Integers become `int`, and host arrays go up in a single transfer."""


class LocalCard(Card):
    """This thread's current device and stream.

    Attributes
    ----------
    counts
        Of uploads, launches, transforms and downloads. Only a download waits for the card.
    """

    def __init__(self, cupy: Any) -> None:
        self.cupy, self.counts = cupy, collections.Counter[str]()
        module = cupy.RawModule(code=kernel_source(), options=("--std=c++17",))
        module.compile()
        self._kernel = functools.cache(module.get_function)
        self._done = cupy.cuda.Event(block=True, disable_timing=True)
        self.transform("irfft", self.upload(np.zeros((1, 5), "c8")), 8)  # fails now if ever
        self.free = cupy.cuda.runtime.memGetInfo()[0]

    def empty(self, kind: Any, *shape: int) -> Array:
        return self.cupy.empty(shape, kind)

    def upload(self, array: np.ndarray) -> Array:
        self.counts["uploads"] += 1
        return self.cupy.asarray(array, order="C")

    def download(self, array: Array) -> np.ndarray:
        """Copy an array to page-locked host memory, sleeping meanwhile so that the core is free."""
        if not array.size:
            return np.empty(array.shape, array.dtype)
        self.counts["downloads"] += 1
        memory = self.cupy.cuda.alloc_pinned_memory(array.nbytes)
        out = np.ndarray(array.shape, array.dtype, memory)
        array.get(out=out, blocking=False)
        self._done.record()
        self._done.synchronize()
        return out

    def transform(self, name: str, blocks: Array, size: int) -> Array:
        self.counts["transforms"] += 1
        norm = "forward" if name.startswith("i") else "backward"
        return getattr(self.cupy.fft, name)(blocks, size, norm=norm)

    def run(self, name: str, thread_blocks: int, *arguments: Any) -> None:
        if not thread_blocks:
            return
        values = [_as_parameter(argument) for argument in arguments]
        hosted = {i: value for i, value in enumerate(values) if isinstance(value, np.ndarray)}
        for i, array in zip(hosted, self._together(list(hosted.values())), strict=True):
            values[i] = array
        self.counts["launches"] += 1
        self._kernel(name)((int(thread_blocks),), (THREADS,), tuple(values))

    def _together(self, arrays: list[np.ndarray]) -> list[Array]:
        """Upload several arrays in one transfer, and return them as views of one device buffer."""
        if not arrays:
            return []
        offsets = [0]
        for array in arrays:
            offsets.append(offsets[-1] + math.ceil(array.nbytes / _ALIGNMENT) * _ALIGNMENT)
        parcel = np.zeros(offsets.pop() + 1, np.uint8)
        for array, offset in zip(arrays, offsets, strict=True):
            np.ndarray(array.shape, array.dtype, parcel, offset)[...] = array
        start = self.upload(parcel).data
        return [
            self.cupy.ndarray(array.shape, array.dtype, start + offset)
            for array, offset in zip(arrays, offsets, strict=True)
        ]


def _as_parameter(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.astype(np.int32, copy=False) if value.dtype.kind == "i" else value
    if isinstance(value, int | np.integer):
        return np.int32(value)
    return np.float64(value) if isinstance(value, float) else value
