"""Check and time the GPU back end. It makes its own data, and needs neither LAL nor XGBoost.

    python benchmarks/gpu.py [PART ...]

The part `tests` needs pytest and hypothesis, and `sanitizer` the CUDA toolkit's compute-sanitizer.
`speed` writes 2.5 GB a day to the temporary folder.
"""

import argparse
import contextlib
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from bank_strain import make_strain
from challenge_files import write_like_the_challenge
from scipy.spatial import KDTree
from timing import ROOT, apart, profile, run

from hybridsearch.backend.base import SWEEP
from hybridsearch.backend.card import LocalCard
from hybridsearch.backend.cuda import CudaBackend
from hybridsearch.filtering.stream import filter_detector
from hybridsearch.pipeline.chunks import read_chunk
from hybridsearch.pipeline.condition import condition_chunk
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.search import plan_slides
from hybridsearch.significance.events import SearchResult
from hybridsearch.stages.events import Events
from hybridsearch.stages.interface import Workspace
from hybridsearch.strain.sources import open_sources
from hybridsearch.workers import run_tasks
from hybridsearch.workers.processes import cores

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
DAY, START = 86_400, 1_240_000_000
SEGMENT = DAY // 16  # s in each file
KINDS = {  # files, and what is in them
    "noise": (16, {}),
    "signals": (4, {"snr": (5, 40), "glitches": 60}),
}


def use_own_card():
    """Make every engine in this process use the card directly, so that its calls can be timed."""
    import cupy

    Engine.workspace = Workspace(CudaBackend(LocalCard(cupy)))
    return Engine.workspace.backend.card


def profile_on_card(paths):
    use_own_card()
    return profile(paths)


def card_name():
    card = use_own_card().cupy.cuda.runtime.getDeviceProperties(0)
    return f"{card['name'].decode()} and {cores()} cores"


def write(seed, path):
    kind, number = path.stem.split("-")
    strain, _ = make_strain(START + 2 * SEGMENT * int(number), SEGMENT, seed, **KINDS[kind][1])
    write_like_the_challenge(strain, path)


def copy_later(day_and_path):
    day, path = day_and_path
    copy = path.with_stem(f"{path.stem}-day{day}")
    if not copy.exists():
        with h5py.File(shutil.copy(path, copy), "r+") as file:
            for dataset in (dataset for group in file.values() for dataset in group.values()):
                dataset.attrs["start_time"] += 2 * DAY * day
    return copy


def only_read(chunk):
    read_chunk(chunk, 0)
    return time.perf_counter()


def read_rate(paths):
    """Seconds of data a second on all cores, once they have started."""
    chunks = Engine.of(device="cpu").plan(open_sources(*paths))
    ends = np.sort(list(run_tasks(only_read, chunks, None, "Reading")))[len(chunks) // 4 :]
    return len(paths) * SEGMENT * (len(ends) - 1) / len(chunks) / (ends[-1] - ends[0])


def median_time(function, wait, repeats=21):
    times = []
    for _ in range(repeats + 2):
        start = time.perf_counter()
        function()
        wait()
        times.append(time.perf_counter() - start)
    return np.median(times[2:])


def time_filters(path, bank):
    """The kernel against plain CuPy, on the calls that one detector's chunk makes of it."""
    import cupy

    use_own_card()
    engine = Engine.of(bank, None, "cpu")
    (stage,), workspace, backend = engine.banks, engine.workspace, engine.workspace.backend
    wait, launch, calls = cupy.cuda.Device().synchronize, backend.card.run, []
    filters, chunk = stage.filters(workspace)[0], engine.plan(open_sources(path))[1]
    (stretch,), seconds = read_chunk(chunk, engine.lead)[1], chunk.search[1] - chunk.search[0]
    data = condition_chunk(stretch, [stage], workspace)[0].strain[0]
    whole = median_time(lambda: filter_detector(filters, data, stage.preselection), wait)
    backend.card.run = lambda *call: (calls.append(call), launch(*call))
    filter_detector(filters, data, stage.preselection)
    calls = [call for call in calls if call[0] == "peaks"][:2]

    sets = [(call[3].reshape(-1, call[4], SWEEP), cupy.asarray(call[8])) for call in calls]
    chosen = [table if len(table) == 1 else table[index] for table, index in sets]

    def plain():
        for (_, _, spectra, _, size, _, _, _, _, _, start, bins, bin_size, *_), rows in zip(
            calls, chosen, strict=True
        ):
            z = cupy.fft.ifft(spectra[:, None] * rows, norm="forward")
            kept = cupy.abs(z[..., start : start + bins * bin_size])
            kept.reshape(-1, size, bins, bin_size).max(axis=3)

    block = cupy.ones(2**28, np.float32)
    bandwidth = 2 * block.nbytes / median_time(block.copy, wait)
    ours, theirs = (median_time(f, wait) for f in (lambda: [launch(*c) for c in calls], plain))
    samples = sum(len(call[2]) * call[4] * SWEEP for call in calls)
    return (
        f"  {bank}, {len(filters.part):,} templates, {samples / 1e6:.0f} million samples: "
        f"{1e3 * ours:.3f} ms against plain CuPy's {1e3 * theirs:.3f}, {theirs / ours:.1f} times\n"
        f"    as if {8e-12 * samples / ours:.2f} TB/s of output, where a copy moves "
        f"{bandwidth / 1e12:.2f} TB/s\n"
        f"    template-seconds a second: {len(filters.part) * seconds / ours:.3g} in the kernel, "
        f"{len(filters.part) * seconds / whole:.3g} from whitened strain to triggers in one process"
    )


def count_traffic(paths):
    import cupy

    use_own_card()
    engine = Engine.of(device="cpu")
    backend, chunks = engine.workspace.backend, engine.plan(open_sources(*paths))
    engine.banks[0].filters(engine.workspace)
    backend.card.counts.clear()
    for chunk in chunks:
        engine.search_chunk(chunk, plan_slides(DAY))
    free, total = cupy.cuda.runtime.memGetInfo()
    counts = (f"{count / len(chunks):.0f} {name}" for name, count in backend.card.counts.items())
    return f"{', '.join(counts)} a chunk; {(total - free) / 2**20:,.0f} MB of the card in use"


def all_events(device, paths):
    engine = Engine.of(device=device)
    results = engine.run(engine.plan(open_sources(*paths)), plan_slides(DAY), None)
    return Events.concatenate(
        [stretch.events for result in results for stretch in result.stretches]
    )


class Benchmark:
    """Each public method is a part."""

    def __init__(self, args):
        self.args = args

    def _files(self, kind):
        paths = [Path(f"{kind}-{number}.hdf") for number in range(KINDS[kind][0])]
        missing = [path for path in paths if not path.exists()]
        with ProcessPoolExecutor() as pool:
            list(pool.map(functools.partial(write, self.args.seed), missing))
        return paths

    def tests(self):
        """The back ends' tests."""
        subprocess.run([*PYTEST, "tests/backend"], cwd=ROOT, check=True)

    def sanitizer(self):
        """The GPU's tests under each of compute-sanitizer's tools."""
        tests = [*PYTEST, "tests/backend/test_backends.py", "-k", "cuda"]
        call = functools.partial(subprocess.run, cwd=ROOT, capture_output=True, text=True)
        tools = ("memcheck", "racecheck", "initcheck", "synccheck")
        lines = [
            ["compute-sanitizer", "--tool", t, "--report-api-errors", "no", *tests] for t in tools
        ]
        with ThreadPoolExecutor() as pool:
            for tool, done in zip(tools, pool.map(call, lines), strict=True):
                print(f"  {tool}:", *done.stdout.splitlines()[-12:], sep="\n    ", flush=True)

    def agreement(self):
        """Events, in any slide, that either device puts above the CPU's 100 a month in noise."""
        run("search", *self._files("noise"), "events.hdf", "--force", "--device", "cpu")
        curve = SearchResult.read(Path("events.hdf")).background
        threshold = curve.stat[curve.far <= 100 / (30 * DAY)].min()
        for kind in KINDS:
            cpu, gpu = (apart(all_events, device, self._files(kind)) for device in ("cpu", "cuda"))
            print(f"  {kind}, above {threshold:.2f}: {compare(cpu, gpu, threshold)}", flush=True)

    def filters(self):
        """The filter kernel, on the coarse pass and the refinement of one detector's chunk."""
        for bank in self.args.bank or ["bbh"]:
            print(apart(time_filters, self._files("noise")[0], bank), flush=True)

    def stages(self):
        """Microseconds per second of data, in one process that waits on each launch."""
        for kind in KINDS:
            print(f"  {kind}: {apart(count_traffic, self._files(kind)[:2])}", flush=True)
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
        costs = [apart(how, self._files("noise")[:2])[1] for how in (profile, profile_on_card)]
        del os.environ["CUDA_LAUNCH_BLOCKING"]
        for stage in costs[0]:
            print(
                f"    {stage}: {costs[0][stage]:.0f} on the CPU, {costs[1][stage]:.0f} on the GPU"
            )

    def speed(self):
        """hybrid-search with default options, on a day and on more copies of it at later times."""
        day, days = self._files("noise"), self.args.days
        with ProcessPoolExecutor() as pool:
            paths = day + list(pool.map(copy_later, [(d, p) for d in range(1, days) for p in day]))
        print(f"  reading alone: {apart(read_rate, paths):,.0f} times real time", flush=True)
        for device in ("cuda", "cpu"):
            options = "events.hdf", "--force", "--device", device
            run("search", day[0], *options, "--end", START + 100)  # fills the compilers' caches
            one, all_ = (run("search", *files, *options).wall for files in (day, paths))
            daily = (all_ - one) / (days - 1)
            print(
                f"  {device}: {one:.1f} s for a day and {all_:.1f} s for {days}, so "
                f"{DAY / daily:,.0f} times real time after {one - daily:.1f} s of start-up, and by "
                f"extrapolation {one + 29 * daily:.0f} s for a month",
                flush=True,
            )


def compare(cpu, gpu, threshold):
    """Events are the same if they are in one slide and within 10 ms in both detectors."""
    keys = [np.column_stack([events.slide, events.times[:, :2] * 100]) for events in (cpu, gpu)]
    distance, nearest = KDTree(keys[1]).query(keys[0])
    loud, found = (cpu.stat > threshold) | (gpu.stat[nearest] > threshold), distance < 1
    extra = np.delete(gpu.stat, nearest[found]) > threshold
    both, partners = cpu[loud & found], gpu[nearest[loud & found]]
    return (
        f"{len(both):,} in both ({np.sum(both.slide == 0):,} at zero lag), "
        f"{np.sum(~found & (cpu.stat > threshold))} on the CPU alone, {extra.sum()} on the GPU "
        f"alone; eta0 differs by {np.abs(partners.eta0 / both.eta0 - 1).max():.1e} at most, and "
        f"eta0 W by {np.abs(partners.stat / both.stat - 1).max():.1e}"
    )


def main():
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} (all)")
    parser.add_argument("--days", type=int, default=8, help="of data for the part speed; 2 or more")
    parser.add_argument("--bank", action="append", help="for the part filters; may be repeated")
    parser.add_argument("--seed", type=int, default=900)
    parser.add_argument("--folder", type=Path, help="keep the data here, for later runs")
    args = parser.parse_args()
    args.bank = [str(Path(b).resolve()) if Path(b).exists() else b for b in args.bank or ()]
    print(apart(card_name), flush=True)
    benchmark = Benchmark(args)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(args.folder or scratch):
        for name in args.parts or parts:
            print(getattr(benchmark, name).__doc__, flush=True)
            getattr(benchmark, name)()


if __name__ == "__main__":
    main()
