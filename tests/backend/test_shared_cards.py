"""Cards in processes of their own, with the stand-in for CuPy."""

import multiprocessing
import os
import shutil
import signal
import socket
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from bank_strain import make_strain

from hybridsearch import search
from hybridsearch.backend import card_server, select
from hybridsearch.backend.card import LocalCard
from hybridsearch.backend.shared_card import SharedCard, close_cards
from hybridsearch.errors import InputError
from hybridsearch.pipeline import engine
from hybridsearch.pipeline.engine import Engine
from hybridsearch.report.events import search_notes

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("c++"), reason="needs Linux and a C++ compiler"
)

# Each card is in exclusive-process mode, and logs the thread of every launch.
CUPY = """
import fcntl, os, runpy, threading

ndarray = memoryview  # for libraries that look for it while this is being imported
stand_in = runpy.run_path({conftest!r})
globals().update(vars(stand_in["STAND_IN"]))
current, contexts, gigabytes, launch = threading.local(), {{}}, {gigabytes}, RawModule.launch


class Device:
    def __init__(self, index):
        self.index = index

    def use(self):
        if self.index not in contexts:
            contexts[self.index] = open(f"{folder}/card{{self.index}}", "a", buffering=1)
            fcntl.lockf(contexts[self.index], fcntl.LOCK_EX | fcntl.LOCK_NB)
        current.index = self.index


def logged(*arguments):
    print(os.getpid(), threading.get_native_id(), file=contexts[current.index])
    launch(*arguments)


RawModule.launch, RawModule.hurry, cuda.Device = logged, True, Device
RawModule.folder = {compiled!r}
cuda.runtime.getDeviceCount = lambda: len(gigabytes)
cuda.runtime.memGetInfo = lambda: (int(gigabytes[current.index] * 2**30), 80 << 30)
"""


@pytest.fixture
def install(tmp_path, tmp_path_factory, monkeypatch):
    """Give a function that installs a CuPy whose cards have so many free gigabytes."""

    def with_cards(*gigabytes):
        conftest = str(Path(__file__).with_name("conftest.py"))
        compiled = str(tmp_path_factory.getbasetemp())
        code = CUPY.format(
            conftest=conftest, compiled=compiled, gigabytes=gigabytes, folder=tmp_path
        )
        (tmp_path / "cupy.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "cupy", raising=False)

    # With another key, the last test's processes are not found.
    monkeypatch.setattr(multiprocessing.current_process(), "authkey", os.urandom(32))
    engine._workspace.cache_clear()
    yield with_cards
    close_cards()
    engine._workspace.cache_clear()


@pytest.fixture(scope="module")
def strain():
    """Seven short chunks, each with a merger."""
    starts = range(1_240_000_000, 1_240_000_700, 100)
    return [series for start in starts for series in make_strain(start, 32, 1, snr=(14, 20))[0]]


def launchers(path):
    """Return the processes and the threads that have launched kernels on a card."""
    return map(set, np.loadtxt(path, int).T.tolist())


def has_ended(process):
    for _ in range(300):
        if psutil.Process(process).status() == psutil.STATUS_ZOMBIE:
            return True
        time.sleep(0.1)
    return False


def test_workers_share_one_process_for_each_exclusive_card(install, strain, tmp_path):
    install(4, 0.5, 4)  # room for two, none and two, of whom this process is one
    gpu = search(strain, slides=20, workers=8)
    cpu = search(strain, slides=20, workers=1, device="cpu")
    assert (gpu.settings["device"], gpu.settings["no_gpu"]) == ("cuda", "")
    assert np.sum(cpu.events["stat"] > 9) == 7
    np.testing.assert_allclose(gpu.events["eta0"], cpu.events["eta0"], rtol=1e-3)

    assert "cupy" not in sys.modules and not (tmp_path / "card1").read_text()
    close_cards()
    for name in ("card0", "card2"):
        (process,), threads = launchers(tmp_path / name)
        assert process != os.getpid() and len(threads) == 2
        assert has_ended(process)


def test_a_search_after_the_cards_process_died_starts_another(install, strain, tmp_path):
    install(4)
    own = Engine.of(device="cuda")
    (chunk,), slides = own.plan(strain[:2]), engine.Slides(0, 0)
    before = own.search_chunk(chunk, slides)
    (process,), _ = launchers(tmp_path / "card0")
    os.kill(process, signal.SIGKILL)
    with pytest.raises(InputError, match="the GPU's process has died"):
        own.search_chunk(chunk, slides)
    after = own.search_chunk(chunk, slides)
    np.testing.assert_array_equal(after.stretches[0].events.eta0, before.stretches[0].events.eta0)


def test_a_dask_worker_with_no_room_takes_the_cpu_and_says_so(install, strain):
    from distributed import Client, LocalCluster

    install(2)
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as pool, Client(pool) as client:
        result = search(strain, slides=0, client=client)
    assert result.settings["device"] == "cpu, cuda" and np.sum(result.events["stat"] > 9) == 7
    assert "some chunks, because no GPU has memory" in " ".join(search_notes(result))


@pytest.mark.parametrize(("free", "asked", "workers"), [(9, 16, 4), (70, 16, 16), (2, 4, 1)])
def test_workers_fit_the_free_memory(cuda, monkeypatch, free, asked, workers):
    runtime = cuda.card.cupy.cuda.runtime
    monkeypatch.setattr(runtime, "memGetInfo", lambda: (free << 30, 80 << 30))
    monkeypatch.setattr(runtime, "getDeviceCount", lambda: 1)
    monkeypatch.setattr(engine, "run_tasks", lambda *given: given[2])
    assert Engine.of(device="cuda").map(abs, [], asked, "") == workers


def test_a_full_card_is_refused_until_a_worker_leaves(cuda, monkeypatch):
    runtime = cuda.card.cupy.cuda.runtime
    monkeypatch.setattr(runtime, "memGetInfo", lambda: (2 << 30, 80 << 30))
    monkeypatch.setattr(runtime, "getDeviceCount", lambda: 1)
    other = SharedCard(0)
    assert other.admit(0)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="no GPU has memory"):
        patch.setattr(select, "_PATIENCE", 0.2)
        select.select_backend("cuda")
    other.close()
    assert select.select_backend("cuda")[0].name == "cuda"


def test_arrays_leave_the_card_with_their_last_view(cuda, monkeypatch):
    held, run = [], card_server._Session._run

    def counting(session, *arguments):
        held.append(len(session.arrays))
        run(session, *arguments)

    monkeypatch.setattr(card_server._Session, "_run", counting)
    card, values = select.select_backend("cuda")[0].card, np.arange(24, dtype="f4").reshape(6, 4)
    rows = card.upload(values)[1:][2:9]
    for _ in range(20):
        spectra = card.transform("rfft", card.upload(values), 4)
        assert card.download(spectra).shape == spectra.shape and spectra.dtype == np.complex64
    np.testing.assert_array_equal(card.download(rows), values[3:])
    assert max(held) <= 4


def test_running_out_of_memory_reaches_only_its_worker(cuda, monkeypatch):
    def no_memory(*_):
        raise MemoryError("out of memory allocating")

    monkeypatch.setattr(LocalCard, "run", no_memory)
    card, other = select.select_backend("cuda")[0].card, SharedCard(0)
    card.run("peaks", 1)
    with pytest.raises(MemoryError, match="allocating"):
        card.download(card.upload(np.ones(10**6)))  # more than the socket holds
    assert not card.is_open and other.download(other.upload(np.ones(3))).sum() == 3
    other.close()


def test_another_users_socket_is_refused(monkeypatch):
    ours, theirs = socket.socketpair()
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with theirs, pytest.raises(PermissionError):
        card_server.Channel(ours)
