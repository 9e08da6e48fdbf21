"""Check and time the GPU back end, with the banks `bbh` and `broad`.

    python benchmarks/gpu.py [PART ...]

It makes its own data, and needs neither XGBoost nor LAL, nor hybridsearch to be installed. The
most telling parts come first, and one that fails does not stop the rest. `tests` needs pytest and
hypothesis, and `sanitizer` also the CUDA toolkit's compute-sanitizer. `speed` writes 2.5 GB a day.
"""

import argparse
import contextlib
import functools
import importlib.util
import itertools
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))  # this checkout's package

import h5py
import numpy as np
from bank_strain import make_strain
from challenge_files import write_like_the_challenge
from scipy.spatial import KDTree
from timing import ROOT, apart, by_stage, run

from hybridsearch.backend.base import SWEEP
from hybridsearch.backend.card import LocalCard
from hybridsearch.backend.check import check_backend
from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.backend.cuda import CudaBackend
from hybridsearch.filtering.stream import filter_detector
from hybridsearch.pipeline.chunks import read_chunk, searched_time
from hybridsearch.pipeline.condition import condition_chunk
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.search import plan_slides
from hybridsearch.stages.events import Events
from hybridsearch.stages.interface import Workspace
from hybridsearch.strain.segments import duration
from hybridsearch.strain.sources import open_sources
from hybridsearch.workers import run_tasks
from hybridsearch.workers.processes import cores

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
HAS_LAL = bool(importlib.util.find_spec("lal"))  # for estimates of sources, and events' names
DAY, START = 86_400, 1_240_000_000
MONTH = 30 * DAY
LONGEST_FILE, CHUNK = DAY // 16, 1024  # s
QUIETEST = 6.5  # the stat above which one chunk's events are compared
KINDS = {  # of data: its share of a day, and what is in it
    "noise": (1, {}),
    "signals": (1 / 4, {"snr": (5, 40)}),
    "one detector": (1 / 4, {"snr": (5, 40), "network": ("L1",)}),
}
GLITCH_SPACING = 90  # s on average, in the kinds that have signals


def strain_of(kind, bank, start, seconds, seed):
    """Any signals are the bank's own templates."""
    options = KINDS[kind][1]
    glitches = seconds // GLITCH_SPACING if "snr" in options else 0
    return make_strain(start, seconds, seed, glitches=glitches, bank=bank, **options)[0]


def write(kind, bank, seconds, seed, number, path):
    if not path.exists():
        strain = strain_of(kind, bank, START + 2 * LONGEST_FILE * number, seconds, seed)
        write_like_the_challenge(strain, scratch := path.with_suffix(".partial"))
        scratch.rename(path)
    return path


def copy_later(day, path):
    copy = path.with_stem(f"{path.stem}-day{day}")
    if not copy.exists():
        with h5py.File(scratch := shutil.copy(path, copy.with_suffix(".partial")), "r+") as file:
            for dataset in (dataset for group in file.values() for dataset in group.values()):
                dataset.attrs["start_time"] += 2 * DAY * day
        scratch.rename(copy)
    return copy


def use_own_card():
    """Make every engine in this process use the card directly, so that its calls can be timed."""
    import cupy

    Engine.workspace = Workspace(CudaBackend(LocalCard(cupy)))
    return Engine.workspace.backend.card


def check_operations():
    card = use_own_card()
    check_backend(Engine.workspace.backend, CpuBackend())
    name = card.cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return f"they agree, on {name} with {cores()} cores"


def engine_of(bank, device):
    engine = Engine.of(bank, device=device)
    return engine if HAS_LAL else engine.without_estimates()


def events_of(results):
    return Events.concatenate([each.events for result in results for each in result.stretches])


def search_one_chunk(bank, seconds, seed):
    """Compare and time the devices on a chunk of each kind that has signals."""
    engines = [engine_of(bank, device) for device in ("cpu", "cuda")]
    for kind in ("signals", "one detector"):
        (chunk,) = engines[0].plan(strain_of(kind, bank, START, seconds, seed))
        searches = [functools.partial(e.search_chunk, chunk, plan_slides(DAY)) for e in engines]
        cpu, gpu = (events_of([search()]) for search in searches)
        on_cpu, on_gpu = (wall_time(search) for search in searches)  # which are now warm
        say(f"{bank}, {kind}: {compare(cpu, gpu, QUIETEST)}")
        say(f"  {on_cpu:.2f} s on one core, and {on_gpu:.2f} s with the GPU")


def all_events(paths, bank, device):
    engine = engine_of(bank, device)
    return events_of(engine.run(engine.plan(open_sources(*paths)), plan_slides(DAY), None))


def time_search(paths, bank, device):
    """Seconds for hybrid-search, or without LAL for a new process that gathers all the events."""
    if HAS_LAL:
        return run("search", *paths, "out.hdf", "--force", "--bank", bank, "--device", device).wall
    return wall_time(lambda: apart(all_events, paths, bank, device))


def stat_at_rate(events, expected):
    """Return the stat above which the slides expect so many events at zero lag."""
    background = events[events.slide > 0]
    loudest_first = background[np.argsort(-background.stat)]
    return np.interp(expected, np.cumsum(1 / loudest_first.slides), loudest_first.stat)


def compare(cpu, gpu, threshold):
    """Events are the same if they are in one slide and within 10 ms in each detector."""
    keys = [np.c_[events.slide, np.nan_to_num(events.times) * 100] for events in (cpu, gpu)]
    if not (len(cpu) and len(gpu)):
        return f"{len(cpu)} events on the CPU, and {len(gpu)} on the GPU"
    distance, nearest = KDTree(keys[1]).query(keys[0])
    loud, found = (cpu.stat > threshold) | (gpu.stat[nearest] > threshold), distance < 1
    extra = np.delete(gpu.stat, nearest[found]) > threshold
    both, partners = cpu[loud & found], gpu[nearest[loud & found]]
    eta0, stat = (
        np.abs(getattr(partners, name) / getattr(both, name) - 1).max(initial=0)
        for name in ("eta0", "stat")
    )
    return (
        f"above {threshold:.2f}, {len(both):,} in both ({np.sum(both.slide == 0):,} at zero lag), "
        f"{np.sum(~found & (cpu.stat > threshold))} on the CPU alone, {extra.sum()} on the GPU "
        f"alone; eta0 differs by {eta0:.1e} at most, and eta0 W by {stat:.1e}"
    )


def only_read(chunk):
    read_chunk(chunk, 0)
    return time.perf_counter()


def read_rate(paths, seconds):
    """Seconds of data a second on all cores, once they have started."""
    chunks = Engine.of(device="cpu").plan(open_sources(*paths))
    ends = np.sort(list(run_tasks(only_read, chunks, None, "Reading")))[len(chunks) // 4 :]
    return seconds * (len(ends) - 1) / len(chunks) / (ends[-1] - ends[0])


def wall_time(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median_time(function, repeats):
    """Seconds until the card has finished, after two calls that warm it up."""
    import cupy

    wait = cupy.cuda.Device().synchronize
    return np.median([wall_time(lambda: (function(), wait())) for _ in range(repeats + 2)][2:])


def time_filters(path, bank, repeats):
    """For each part of a bank, time the kernel `peaks` on what one detector's chunk asks of it."""
    card, engine = use_own_card(), Engine.of(bank, None, "cpu")
    (stage,), chunks = engine.banks, engine.plan(open_sources(path))
    (stretch,) = read_chunk(chunks[len(chunks) // 2], engine.lead).stretches
    data = condition_chunk(stretch, [stage], engine.workspace)[0].strain[0]
    block = card.cupy.ones(2**28, np.float32)
    bandwidth = 2 * block.nbytes / median_time(block.copy, repeats)
    say(f"a copy on the card moves {bandwidth / 1e12:.2f} TB/s")

    for filters in stage.filters(engine.workspace):
        whole = functools.partial(filter_detector, filters, data, stage.preselection)
        rate = len(filters.part) * len(data.white) / data.sample_rate / median_time(whole, repeats)
        say(
            f"{bank}, {len(filters.part):,} {'long' if filters.part.is_long else 'short'} "
            f"templates: {rate:.3g} template-seconds a second, from whitened strain to triggers"
        )
        calls = [arguments for name, *arguments in launches(card, whole) if name == "peaks"]
        coarse_sets = len(filters.coarse.sets)
        say(f"  coarse pass: {against_plain_cupy(card, calls[:coarse_sets], repeats)}")
        say(f"  refinement: {against_plain_cupy(card, calls[coarse_sets:][:1], repeats)}")


def launches(card, function):
    """Return the arguments of each kernel launch that a function makes."""
    calls, launch = [], card.run
    card.run = lambda *call: (calls.append(call), launch(*call))
    function()
    del card.run
    return calls


def against_plain_cupy(card, calls, repeats):
    plain = [plain_peaks(card.cupy, *arguments) for _, *arguments in calls]
    ours = median_time(lambda: [card.run("peaks", *call) for call in calls], repeats)
    theirs = median_time(lambda: [peaks() for peaks in plain], repeats)
    samples = sum(len(spectra) * size * SWEEP for _, spectra, _, size, *_ in calls)
    return (
        f"{samples / 1e6:.0f} million samples in {1e3 * ours:.3f} ms, against plain CuPy's "
        f"{1e3 * theirs:.3f}, so {theirs / ours:.1f} times as fast; as if "
        f"{8e-12 * samples / ours:.2f} TB/s of output"
    )


def plain_peaks(cupy, spectra, table, size, basis, terms, amplitude_terms, sets, _, *time_bins):
    """Return a function that does the work of the kernel `peaks`, but for its interpolation.

    It is given its filters ready made, even where the kernel makes them as it goes.
    """
    start, bins, bin_size, *_ = time_bins
    if terms:
        own = table.view(np.float32).reshape(len(table), size, -1)[..., :terms]
        amplitude = own[..., :amplitude_terms] @ basis[:, :amplitude_terms].T
        turns = own[..., amplitude_terms:] @ basis[:, amplitude_terms:].T
        table = amplitude * cupy.exp(np.complex64(2j * np.pi) * turns)
    table = table.reshape(-1, size, SWEEP)
    filters = table if len(table) == 1 else table[cupy.asarray(sets)]

    def peaks():
        z = cupy.fft.ifft(spectra[:, None] * filters, norm="forward")
        kept = cupy.abs(z[..., start : start + bins * bin_size])
        kept.reshape(-1, size, bins, bin_size).max(axis=3)

    return peaks


def cost_by_stage(path, bank, on_card):
    """Return microseconds per second of data in each stage, and say what passes to the card."""
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    card, engine = on_card and use_own_card(), engine_of(bank, "cpu")
    chunks = engine.plan(open_sources(path))

    def search():
        for chunk in chunks:
            engine.search_chunk(chunk, plan_slides(DAY))

    search()
    if card:
        card.counts.clear()
    costs = by_stage(search, duration(searched_time(chunks)))
    if card:
        free, total = card.cupy.cuda.runtime.memGetInfo()
        counts = (f"{count / len(chunks):.0f} {name}" for name, count in card.counts.items())
        say(f"  {', '.join(counts)} a chunk; {(total - free) / 2**20:,.0f} MB of the card in use")
    return costs


def say(line):
    print(f"  {line}", flush=True)


class Benchmark:
    """Each public method is a part."""

    def __init__(self, args):
        self.args = args
        self.banks = args.bank or ["bbh", "broad"]
        self.file_seconds = min(args.day, LONGEST_FILE)

    def _files(self, kind, bank="bbh"):
        """Return the files of a kind of data, which are written on first use."""
        count = math.ceil(self.args.day * KINDS[kind][0] / LONGEST_FILE)
        seconds, seed = self.file_seconds, self.args.seed
        name = kind if kind == "noise" else f"{kind} {Path(bank).stem}"
        stem = f"{name.replace(' ', '-')}-{seconds}-{seed}"
        paths = [Path(f"{stem}-{number}.hdf") for number in range(count)]
        with ProcessPoolExecutor(cores()) as pool:
            task = functools.partial(write, kind, bank, seconds, seed)
            return list(pool.map(task, range(count), paths))

    def operations(self):
        """Every operation of the back end, against the CPU's on made-up data."""
        say(apart(check_operations))

    def chunk(self):
        """One chunk with signals and glitches on both devices, in two detectors and in one."""
        for bank in self.banks:
            apart(search_one_chunk, bank, min(self.args.day, CHUNK), self.args.seed)

    def speed(self):
        """hybrid-search on all cores, on a day and on more copies of it at later times."""
        day, days = self._files("noise"), self.args.days
        seconds = len(day) * self.file_seconds
        with ProcessPoolExecutor(cores()) as pool:
            later = [pool.submit(copy_later, n, path) for n in range(1, days) for path in day]
        paths = day + [copy.result() for copy in later]
        for bank in self.banks:
            for device in ("cuda", "cpu"):
                time_search(day[:1], bank, device)  # which fills the compilers' caches
                one, all_ = (time_search(files, bank, device) for files in (day, paths))
                daily = (all_ - one) / (days - 1)
                say(
                    f"{bank}, {device}: {one:.1f} s for {seconds:,} s of data and {all_:.1f} s for "
                    f"{days} times that, so {seconds / daily:,.0f} times real time after "
                    f"{one - daily:.1f} s of start-up, and by extrapolation "
                    f"{one + (MONTH / seconds - 1) * daily:.0f} s for a month"
                )
        say(f"reading alone: {apart(read_rate, paths, days * seconds):,.0f} times real time")

    def filters(self):
        """The filter kernel against plain CuPy, on the work of one detector's chunk."""
        for bank in self.banks:
            apart(time_filters, self._files("noise")[0], bank, self.args.repeats)

    def agreement(self):
        """Events, in any slide, that either device puts above the CPU's 100 a month in noise."""
        for bank in self.banks:
            for kind in KINDS:
                paths = self._files(kind, bank)
                cpu, gpu = (apart(all_events, paths, bank, device) for device in ("cpu", "cuda"))
                if kind == "noise":
                    threshold = stat_at_rate(cpu, 100 * len(paths) * self.file_seconds / MONTH)
                say(f"{bank}, {kind}: {compare(cpu, gpu, threshold)}")

    def stages(self):
        """Transfers, and microseconds per second of data in a process that waits on each launch."""
        for bank, kind in itertools.product(self.banks, ("noise", "signals")):
            say(f"{bank}, {kind}:")
            path = self._files(kind, bank)[0]
            cpu, gpu = (apart(cost_by_stage, path, bank, on_card) for on_card in (False, True))
            for stage in cpu:
                say(f"  {stage}: {cpu[stage]:.0f} on the CPU, {gpu[stage]:.0f} on the GPU")

    def tests(self):
        """The back ends' tests."""
        tests = "tests/backend" if HAS_LAL else "tests/backend/test_backends.py"
        subprocess.run([*PYTEST, tests], cwd=ROOT, check=True)

    def sanitizer(self):
        """The GPU's tests under each of compute-sanitizer's tools."""
        toolkit = Path(os.getenv("CUDA_HOME", "/usr/local/cuda"))
        program = shutil.which("compute-sanitizer") or toolkit / "bin/compute-sanitizer"
        tests = [*PYTEST, "tests/backend/test_backends.py", "-k", "cuda"]
        call = functools.partial(subprocess.run, cwd=ROOT, capture_output=True, text=True)
        tools = ("memcheck", "racecheck", "initcheck", "synccheck")
        lines = [[program, "--tool", tool, "--report-api-errors", "no", *tests] for tool in tools]
        with ThreadPoolExecutor() as pool:
            for tool, done in zip(tools, pool.map(call, lines), strict=True):
                say("\n    ".join([f"{tool}:", *done.stdout.splitlines()[-12:]]))


def run_parts(benchmark, names):
    """Return the names of the parts that failed."""
    failed, start = [], time.perf_counter()
    for name in names:
        part = getattr(benchmark, name)
        print(f"{name}, at {time.perf_counter() - start:.0f} s. {part.__doc__}", flush=True)
        try:
            part()
        except (Exception, SystemExit):
            traceback.print_exc()
            failed.append(name)
    return failed


def main():
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} (all)")
    parser.add_argument("--bank", action="append", help="in place of both; may be repeated")
    parser.add_argument("--day", type=int, default=DAY, help="its seconds; fewer make a trial run")
    parser.add_argument("--days", type=int, default=8, help="of data for the part speed; 2 or more")
    parser.add_argument("--repeats", type=int, default=21, help="of each timing in filters")
    parser.add_argument("--seed", type=int, default=900)
    parser.add_argument("--folder", type=Path, help="keep the data here, for later runs")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}; choose among {', '.join(parts)}")
    args.bank = [str(Path(b).resolve()) if Path(b).exists() else b for b in args.bank or ()]
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for the commands that it runs
    if not HAS_LAL:
        print("Without LAL, the times leave out the estimates of sources and the significance.")

    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(folder):
            failed = run_parts(Benchmark(args), args.parts or parts)
    if failed:
        sys.exit(f"These parts failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
