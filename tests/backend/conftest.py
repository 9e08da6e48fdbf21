"""CuPy where there is a GPU. Elsewhere a stand-in, which like CuPy keeps host and device apart."""

import ctypes
import functools
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hybridsearch.backend.select import select_backend

C_TYPES = {"float2": np.complex64, "float": np.float32, "int": np.int32}


def on_device(function):
    """`function` for device arrays, refusing host arrays."""

    def unwrap(value):
        if isinstance(value, np.ndarray) and value.ndim:
            raise TypeError(f"{function.__name__} was given a host array")
        if isinstance(value, tuple | list):
            return type(value)(map(unwrap, value))
        return value.memory if isinstance(value, DeviceArray) else value

    def call(*args, **kwargs):
        return wrap(function(*unwrap(args), **{k: unwrap(v) for k, v in kwargs.items()}))

    return call


def wrap(value):
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, memory):
        self.memory = memory

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a device array was used on the host")

    def __array_ufunc__(self, ufunc, method, *inputs, **kwargs):
        return on_device(getattr(ufunc, method))(*inputs, **kwargs)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.memory, name)
        return on_device(value) if callable(value) else wrap(value)

    def __len__(self):
        return len(self.memory)

    def __getitem__(self, key):
        return on_device(self.memory.__getitem__)(key)

    def __setitem__(self, key, value):
        on_device(self.memory.__setitem__)(key, value)


@functools.cache
def compile_for_host(code, name):
    with tempfile.TemporaryDirectory() as scratch:
        library, shim = Path(scratch, "kernel.so"), Path(__file__).with_name("host.h")
        options = ["-std=c++17", "-O1", "-shared", "-fPIC", "-include", shim, "-o", library]
        source = f"{code}\nLAUNCHER({name})\n"
        subprocess.run(["c++", *options, "-x", "c++", "-"], input=source, text=True, check=True)
        return ctypes.CDLL(str(library))


class RawKernel:
    """The real source, run on the host. It checks the arguments, which CuPy passes blindly."""

    def __init__(self, code, name):
        self.compile = functools.partial(compile_for_host, code, name)
        signature = re.search(rf"{name}\((.*?)\)", re.sub("//.*", "", code), re.DOTALL)[1]
        self.parameters = re.findall(r"(\w+)(\*?) (\w+)\s*(?:,|$)", signature)

    def __call__(self, grid, block, args):
        values = []
        for (kind, pointer, name), value in zip(self.parameters, args, strict=True):
            assert isinstance(value, DeviceArray if pointer else np.generic), name
            assert value.dtype == C_TYPES[kind] and value.flags.c_contiguous, name
            values.append(np.array(np.uintp(value.memory.ctypes.data) if pointer else value))
        (blocks,), (threads,) = grid, block
        assert blocks > 0 and 0 < threads <= 1024
        addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        self.compile().launch(blocks, threads, addresses)


def device_functions(module, names):
    return {name: on_device(getattr(module, name)) for name in names.split()}


# Only what the search uses. Before adding a function, check that CuPy has it.
STAND_IN = SimpleNamespace(
    **device_functions(np, "arange ascontiguousarray empty zeros"),
    fft=SimpleNamespace(**device_functions(np.fft, "fft ifft")),
    asarray=lambda a: a if isinstance(a, DeviceArray) else DeviceArray(np.array(a)),
    asnumpy=lambda a: np.array(a.memory, order="C"),
    RawKernel=RawKernel,
)


@pytest.fixture
def cuda(monkeypatch):
    if select_backend("auto").name != "cuda":
        if not shutil.which("c++"):
            pytest.skip("there is neither a GPU nor a C++ compiler to simulate one")
        monkeypatch.setitem(sys.modules, "cupy", STAND_IN)
    return select_backend("cuda")


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    return select_backend("cpu") if request.param == "cpu" else request.getfixturevalue("cuda")
