import ctypes
import re
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from bank_strain import make_strain

from hybridsearch import search
from hybridsearch.backend.card import LocalCard, kernel_source
from hybridsearch.backend.select import select_backend
from hybridsearch.coincidence.slides import Slides
from hybridsearch.errors import InputError
from hybridsearch.followup.estimates import QUANTITIES
from hybridsearch.pipeline.engine import Engine
from hybridsearch.report.events import search_notes
from hybridsearch.stages.interface import Workspace

KERNELS = re.findall(r"KERNEL (\w+)\(", kernel_source())


def test_nvrtc_compiles_the_kernels():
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

    nvrtc.nvrtcCreateProgram(ctypes.byref(program), kernel_source().encode(), None, 0, None, None)
    status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_80"))
    assert (status, output("ProgramLog")) == (0, b""), output("ProgramLog").decode()
    assert b".text.peaks\0" in output("CUBIN")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


@pytest.mark.parametrize("network", [("H1", "L1"), ("H1", "L1", "V1")])
def test_a_search_gives_the_same_events_on_both_devices(quick_cuda, network):
    strain, times = make_strain(1_240_000_000, 80, 1, network, snr=(14, 60), glitches=2)
    cpu, gpu = (search(strain, slides=50, workers=1, device=name) for name in ("cpu", "cuda"))

    assert (cpu.settings["device"], gpu.settings["device"]) == ("cpu", "cuda")
    np.testing.assert_allclose(cpu.events["time"][cpu.events["stat"] > 9], times, rtol=0, atol=0.1)
    assert any(len(segments) for segments in cpu.removed.values())
    assert np.isfinite([cpu.events[name] for name in QUANTITIES]).all()
    assert_same_events(cpu, gpu)


@pytest.mark.parametrize("network", [("H1", "L1"), ("L1",)], ids="".join)
def test_so_does_a_search_with_long_templates(quick_cuda, long_bank, network):
    strain, times = make_strain(1_240_000_000, 64, 2, network, (14, 60), 2, bank=long_bank)
    options = {"bank": long_bank, "slides": 50, "workers": 1}
    cpu, gpu = (search(strain, device=name, **options) for name in ("cpu", "cuda"))

    assert (cpu.settings["device"], gpu.settings["device"]) == ("cpu", "cuda")
    np.testing.assert_allclose(cpu.events["time"][cpu.events["stat"] > 9], times, rtol=0, atol=0.1)
    assert any(len(segments) for segments in cpu.removed.values())
    assert_same_events(cpu, gpu)


def assert_same_events(cpu, gpu):
    np.testing.assert_allclose(gpu.events["time"], cpu.events["time"], rtol=0, atol=1e-6)
    for name, column in cpu.events.items():
        quantity = name.removesuffix("_low").removesuffix("_high")
        if quantity in QUANTITIES:  # from random samples, which rounding errors move
            width = cpu.events[f"{quantity}_high"] - cpu.events[f"{quantity}_low"]
            assert np.array_equal(np.isnan(gpu.events[name]), np.isnan(column)), name
            assert not np.any(np.abs(gpu.events[name] - column) >= 0.02 * width), name
        elif name.endswith("_fraction"):  # likewise
            np.testing.assert_allclose(gpu.events[name], column, atol=1e-3, err_msg=name)
        else:
            np.testing.assert_allclose(gpu.events[name], column, rtol=1e-3, err_msg=name)
    np.testing.assert_allclose(gpu.background.stat, cpu.background.stat, rtol=1e-3)


def test_a_chunk_takes_few_transfers_and_launches(quick_cuda, monkeypatch):
    engine, workspace = Engine.of(device="cpu"), Workspace(quick_cuda)
    monkeypatch.setattr(Engine, "workspace", workspace)
    engine.banks[0].filters(workspace)
    (chunk,) = engine.plan(make_strain(1_240_000_000, 256, 2)[0])
    quick_cuda.card.counts.clear()
    engine.search_chunk(chunk, Slides(100, 30))
    assert quick_cuda.card.counts["downloads"] <= 30
    assert quick_cuda.card.counts["uploads"] <= quick_cuda.card.counts["launches"] <= 110


def test_auto_takes_a_sound_gpu_after_running_every_kernel(cuda, monkeypatch):
    launched, run = set(), LocalCard.run

    def record(card, name, *arguments):
        launched.add(name)
        run(card, name, *arguments)

    monkeypatch.setattr(LocalCard, "run", record)
    backend, reason = select_backend("auto")
    assert (backend.name, reason) == ("cuda", "")
    assert launched == set(KERNELS)


def spoil(monkeypatch, kernel, fault):
    """Make a kernel's output, which is its last argument, go through `fault`."""
    run = LocalCard.run

    def faulty(card, name, *arguments):
        run(card, name, *arguments)
        if name == kernel:
            output = arguments[-1]
            values = fault(card.download(output))
            if hasattr(output, "memory"):  # the stand-in
                output.memory[...] = values
            else:
                output.set(values)

    monkeypatch.setattr(LocalCard, "run", faulty)


@pytest.mark.parametrize("factor", [1.01, np.nan])
@pytest.mark.parametrize("kernel", KERNELS)
def test_auto_leaves_a_gpu_with_any_wrong_kernel(quick_cuda, monkeypatch, kernel, factor):
    spoil(monkeypatch, kernel, lambda values: values * factor)
    backend, reason = select_backend("auto")
    assert backend.name == "cpu" and "GPU" in reason


def crash(values):
    raise RuntimeError("cudaErrorIllegalAddress")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(np.zeros_like, "disagreed with the CPU.* in peaks"), (crash, "cudaErrorIllegalAddress")],
)
def test_a_faulty_gpu_costs_no_event_and_the_summary_says_why(
    quick_cuda, monkeypatch, fault, cause
):
    spoil(monkeypatch, "peaks", fault)
    strain, times = make_strain(1_240_000_000, 80, 1, snr=(14, 60))
    result = search(strain, slides=0, workers=1)
    assert result.settings["device"] == "cpu"
    found = result.events["time"][result.events["stat"] > 9]
    np.testing.assert_allclose(found, times, rtol=0, atol=0.1)
    assert re.search(cause, " ".join(search_notes(result)))


def no_driver():
    raise RuntimeError("cudaErrorInsufficientDriver\nand more")


NO_DRIVER = SimpleNamespace(
    __spec__=ModuleSpec("cupy", None),
    cuda=SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=no_driver)),
)


@pytest.mark.parametrize(
    ("cupy", "cause", "remedy"),
    [
        (None, "CuPy is not installed", r"pip install 'cupy-cuda12x\[ctk\]'"),
        (NO_DRIVER, "cudaErrorInsufficientDriver", "nvidia-smi"),
    ],
)
@pytest.mark.usefixtures("served_here")
def test_without_a_gpu_cuda_gives_the_remedy_and_auto_the_cause(monkeypatch, cupy, cause, remedy):
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    with pytest.raises(InputError, match=f"{cause}.*{remedy}"):
        select_backend("cuda")
    result = search(make_strain(1_240_000_000, 32, 3)[0], slides=0)
    assert result.settings["device"] == "cpu"
    assert any(line.startswith("No GPU") and cause in line for line in search_notes(result))
