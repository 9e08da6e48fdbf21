import ctypes
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hybridsearch.backend.cuda import KERNELS
from hybridsearch.backend.select import select_backend
from hybridsearch.errors import InputError
from hybridsearch.pipeline.search import search
from hybridsearch.simulation.datasets import make_dataset


def test_nvrtc_compiles_the_kernel():
    (folder,) = pytest.importorskip("nvidia.cuda_nvrtc").__path__
    (builtins,) = Path(folder).glob("lib/libnvrtc-builtins.so.*")
    ctypes.CDLL(str(builtins))  # NVRTC asks for this by name alone
    nvrtc = ctypes.CDLL(f"{folder}/lib/libnvrtc.so.12")
    program, size = ctypes.c_void_p(), ctypes.c_size_t()

    def output(kind):
        getattr(nvrtc, f"nvrtcGet{kind}Size")(program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{kind}")(program, buffer)
        return buffer.raw.rstrip(b"\0")

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), KERNELS.read_bytes(), None, 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_80"))
    assert (status, output("ProgramLog")) == (0, b"")
    assert b".text.best_peaks\0" in output("CUBIN")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def test_host_and_device_arrays_do_not_mix(cuda):
    host = np.ones(4, np.complex64)
    device = cuda.xp.asarray(host)
    for mistake in (
        lambda: device * host,
        lambda: np.asarray(device),
        lambda: cuda.xp.fft.fft(host),
    ):
        with pytest.raises(TypeError):
            mistake()


def test_a_search_gives_the_same_events_on_both_devices(cuda):
    drawn = make_dataset(3, 100, seed=1).injections
    louder = drawn.replace(distance=drawn["distance"] / 8)
    strain = make_dataset(3, 100, seed=1, injections=louder).foreground
    cpu, gpu = (search(strain, slides=50, workers=1, device=name) for name in ("cpu", "cuda"))

    assert (cpu.settings["device"], gpu.settings["device"]) == ("cpu", "cuda")
    assert np.sum(cpu.events["stat"] > 10) == len(louder) > 0
    np.testing.assert_allclose(gpu.events["time"], cpu.events["time"], rtol=0, atol=1e-6)
    for name, column in cpu.events.items():
        np.testing.assert_allclose(gpu.events[name], column, rtol=1e-3, err_msg=name)
    np.testing.assert_allclose(gpu.background.stat, cpu.background.stat, rtol=1e-3)


def no_driver(*args):
    raise RuntimeError("cudaErrorInsufficientDriver")


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (None, "pip install cupy-cuda12x"),
        (SimpleNamespace(RawKernel=no_driver), "cudaErrorInsufficientDriver.*nvidia-smi"),
    ],
)
def test_without_a_gpu_cuda_says_what_is_missing_and_auto_takes_the_cpu(monkeypatch, cupy, message):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(InputError, match=message):
        select_backend("cuda")
    assert select_backend("auto").name == "cpu"
