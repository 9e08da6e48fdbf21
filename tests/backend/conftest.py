"""CuPy where there is a GPU. Elsewhere a stand-in, which like CuPy keeps host and device apart."""

import contextlib
import ctypes
import functools
import importlib
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import fft

from hybridsearch.backend import shared_card
from hybridsearch.backend.card import LocalCard
from hybridsearch.backend.card_server import Server
from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.backend.cuda import CudaBackend
from hybridsearch.pipeline import engine

C_TYPES = {"Complex": "c8", "double2": "c16", "float": "f4", "double": "f8", "int": "i4"}


class DeviceArray:
    """It can only be measured, cut into rows and downloaded."""

    def __init__(self, memory):
        assert memory.flags.c_contiguous
        self.memory, self.data = memory, Pointer(memory.reshape(-1).view(np.uint8))
        self.shape, self.dtype, self.size = memory.shape, memory.dtype, memory.size
        self.nbytes = memory.nbytes

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a device array was used on the host")

    def __len__(self):
        return len(self.memory)

    def __getitem__(self, rows):
        assert isinstance(rows, slice)
        return DeviceArray(self.memory[rows])

    def get(self, out, blocking):
        out[...] = self.memory


class Pointer:
    def __init__(self, onwards):
        self.onwards = onwards

    def __add__(self, offset):
        return Pointer(self.onwards[offset:])


@functools.cache
def compile_for_host(code, folder):
    with tempfile.TemporaryDirectory() as scratch:
        library, shim = Path(folder or scratch, "kernels.so"), Path(__file__).with_name("host.h")
        options = ["-std=c++17", "-O2", "-shared", "-fPIC", "-include", shim, "-o", library]
        source = code + "".join(
            f"LAUNCHER({name})\n" for name in re.findall(r"KERNEL (\w+)\(", code)
        )
        if not library.exists():
            subprocess.run(["c++", *options, "-x", "c++", "-"], input=source, text=True, check=True)
        return ctypes.PyDLL(str(library))  # it holds the GIL, as host.h runs one kernel at a time


class RawModule:
    """The real source, run on the host. It checks the arguments, which CuPy passes blindly."""

    hurry = False  # whether one thread does the work of each block
    folder = None  # in which processes may share the compiled code

    def __init__(self, code, options):
        self.code, self.compile = code, functools.partial(compile_for_host, code, self.folder)

    def get_function(self, name):
        signature = re.search(rf"KERNEL {name}\((.*?)\)", self.code, re.DOTALL)[1]
        parameters = re.findall(r"(\w+)(\*?) (\w+)\s*(?:,|$)", signature)
        return functools.partial(self.launch, self.compile()[f"launch_{name}"], parameters)

    def launch(self, launcher, parameters, grid, block, args):
        values = []
        for (kind, pointer, name), value in zip(parameters, args, strict=True):
            assert isinstance(value, DeviceArray if pointer else np.generic), name
            assert value.dtype == C_TYPES[kind], name
            values.append(np.array(np.uintp(value.memory.ctypes.data) if pointer else value))
        (blocks,), (threads,) = grid, block
        assert blocks > 0 and f"MOST_THREADS = {threads};" in self.code
        launcher(
            blocks,
            1 if self.hurry else threads,
            (ctypes.c_void_p * len(values))(*(v.ctypes.data for v in values)),
        )


def transform(name):
    return lambda blocks, size, norm: DeviceArray(
        getattr(fft, name)(blocks.memory, size, norm=norm)
    )


def nothing(*_):
    pass


# Only what the back end uses. Before adding to it, check that CuPy has the same.
STAND_IN = SimpleNamespace(
    __spec__=ModuleSpec("cupy", None),
    get_default_memory_pool=lambda: SimpleNamespace(free_all_blocks=nothing),
    empty=lambda shape, kind: DeviceArray(np.full(shape, np.nan, kind)),
    asarray=lambda array, order: DeviceArray(np.array(array, order=order)),
    ndarray=lambda shape, kind, start: DeviceArray(np.ndarray(shape, kind, start.onwards)),
    fft=SimpleNamespace(**{name: transform(name) for name in ("rfft", "irfft", "ifft")}),
    cuda=SimpleNamespace(
        alloc_pinned_memory=bytearray,
        Device=lambda index: SimpleNamespace(use=nothing),
        Stream=lambda non_blocking: contextlib.nullcontext(SimpleNamespace(synchronize=nothing)),
        Event=lambda block, disable_timing: SimpleNamespace(record=nothing, synchronize=nothing),
        runtime=SimpleNamespace(getDeviceCount=lambda: 1, memGetInfo=lambda: (7 << 30, 8 << 30)),
    ),
    RawModule=RawModule,
)


def has_card():
    try:
        return importlib.import_module("cupy").cuda.runtime.getDeviceCount() > 0
    except (ImportError, RuntimeError):
        return False


@pytest.fixture
def served_here(monkeypatch):
    """Each card is served by a thread in place of a process, so that a test can spoil it."""
    if sys.platform != "linux":
        pytest.skip("cards are served on Linux only")
    threads = []

    def start(listener, index):
        own = listener.dup()
        threads.append(threading.Thread(target=lambda: Server(index).serve(own), daemon=True))
        threads[-1].start()

    monkeypatch.setattr(shared_card, "start_server", start)
    engine._workspace.cache_clear()
    yield
    shared_card.close_cards()
    engine._workspace.cache_clear()
    for thread in threads:
        thread.join(30)
        assert not thread.is_alive()


@pytest.fixture
def cuda(monkeypatch, served_here):
    if has_card():
        sys.modules["cupy"].cuda.set_allocator(None)  # a pool would hide faults from the sanitizer
    else:
        if not shutil.which("c++"):
            pytest.skip("there is neither a GPU nor a C++ compiler to simulate one")
        monkeypatch.setitem(sys.modules, "cupy", STAND_IN)
    return CudaBackend(LocalCard(sys.modules["cupy"]))


@pytest.fixture
def quick_cuda(cuda, monkeypatch):
    monkeypatch.setattr(RawModule, "hurry", True)
    return cuda


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    return CpuBackend() if request.param == "cpu" else request.getfixturevalue("cuda")
