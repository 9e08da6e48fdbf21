"""Time every command and the Python API, on small and large inputs.

    HYBRIDSEARCH_DATA=... python benchmarks/speed.py [PART ...]

The data are dataset 3's, stored as the challenge's files are: 100 MB an hour in the temporary
folder. Commands are charged for everything, their start-up and workers included. The part `peer`
needs the `benchmark` extra.
"""

import argparse
import contextlib
import cProfile
import functools
import multiprocessing
import os
import pstats
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

DATA = Path(os.environ.get("HYBRIDSEARCH_DATA", "../shared/data")).resolve()
PSDS, PEER_BANK = DATA / "challenge/psds", DATA / "banks/pycbc_7_50_match97.hdf"
EVENT = sorted(DATA.glob("events/*LOSC_4_V2-1126259446-32.hdf5"))
STAGES = {
    "read and inflate": ["plan.py:read_unit"],
    "condition": ["unit.py:_condition"],
    "take out the chirps": ["matched_filter.py:__init__", "norms.py:__init__"],
    "coarse pass": ["coarse.py:coarse_peaks"],
    "refine": ["matched_filter.py:cell_peaks"],
    "screen the slides": ["screening.py:screen"],
    "coherent sum": ["pairing.py:_combine"],
    "vetoes, features and model": [
        "vetoes.py:measure_fits",
        "features.py:measure_features",
        "model.py:penalty",
    ],
    "all": ["engine.py:search"],
}


@dataclass(frozen=True)
class Cost:
    cpu: float  # s, of the command and its workers
    wall: float  # s
    memory: float  # MB resident at the peak, in the largest process

    def __str__(self):
        return f"{self.cpu:.2f} s of CPU, {self.wall:.2f} s of wall time, {self.memory:,.0f} MB"


def run(command, *args):
    """The system adds in the use of the workers, for which the command waits."""
    start, program = time.perf_counter(), Path(sysconfig.get_path("scripts"), f"hybrid-{command}")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([program, *map(str, args)], **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    memory = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, memory)


def apart(function, *args):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def write(path, kind, seconds, seed):
    from challenge_files import write_like_the_challenge

    from hybridsearch.simulation.datasets import make_dataset
    from hybridsearch.simulation.glitches import Glitches

    glitches = Glitches() if kind == "glitchy" else None
    dataset = make_dataset(3, seconds, seed, psds=PSDS, glitches=glitches)
    write_like_the_challenge(dataset, "foreground" if kind == "foreground" else "background", path)


def profile(path):
    """Microseconds per second of data in each stage, and through the API once it is warm."""
    from hybridsearch.pipeline.search import search
    from hybridsearch.strain.sources import open_sources

    strain, profiler = open_sources(path), cProfile.Profile(time.process_time)
    search(strain, slides=100, workers=1)
    start = time.process_time()
    seconds = search(strain, slides=100, workers=1).livetime
    plain = 1e6 * (time.process_time() - start) / seconds
    profiler.runcall(search, strain, slides=100, workers=1)
    spent = {}
    for (file, _, name), (*_, total, _) in pstats.Stats(profiler).stats.items():
        key = f"{Path(file).name}:{name}"
        spent[key] = spent.get(key, 0) + 1e6 * total / seconds
    return plain, {stage: sum(spent[key] for key in keys) for stage, keys in STAGES.items()}


class Benchmark:
    """Each public method is a part."""

    def __init__(self, seconds, seed):
        self.seconds, self.seed = seconds, seed
        self._search = functools.cache(self._search)

    def _strain(self, kind, seconds):
        path = Path(f"{kind}-{seconds}.hdf")
        if not path.exists():
            apart(write, path, kind, seconds, self.seed)
        return path

    def _search(self, kind, seconds, *options):
        events = f"{kind}-{seconds}-events.hdf"
        cost = run("search", self._strain(kind, seconds), events, "--force", *options)
        name = " ".join(map(str, [f"{seconds:,} s, {kind}", *options]))
        print(f"  {name}: {cost}; {1e3 * cost.cpu / seconds:.3f} ms per s", flush=True)
        return cost

    def _against_default(self, kind, *options):
        plain, other = (
            self._search("quiet", self.seconds),
            self._search(kind, self.seconds, *options),
        )
        print(f"    {other.cpu / plain.cpu:.2f} times the CPU", flush=True)
        return other.wall / plain.wall

    def peer(self):
        """Against pycbc_inspiral, with our bank and with its own."""
        from peer import time_peer

        run("search", *EVENT, "event.hdf", "--force", "--bank", PEER_BANK)  # prepares it, once
        costs = [self._search("quiet", self.seconds, *bank) for bank in ((), ("--bank", PEER_BANK))]
        peer = apart(time_peer)
        ratios = (f"{peer.cpu_per_second * self.seconds / cost.cpu:,.0f}" for cost in costs)
        print(f"  {peer}\n  Ratios: {' and '.join(ratios)}")

    def inputs(self):
        """Glitches, a signal every 27 s, and 10,000 slides, against the default on quiet noise."""
        self._against_default("glitchy")
        self._against_default("foreground")
        self._against_default("quiet", "--slides", 10_000)

    def scaling(self):
        """One worker against the default, and a tenth of the data."""
        print(f"    {self._against_default('quiet', '--workers', 1):.2f} times the wall time")
        self._search("quiet", self.seconds // 10)

    def stages(self):
        """Microseconds of CPU per second of data, through the Python API on one core."""
        plain, stages = apart(profile, self._strain("quiet", self.seconds // 10))
        print(f"  search(): {plain:.0f}. Under the profiler:")
        print(*(f"    {stage}: {cost:.0f}" for stage, cost in stages.items()), sep="\n")

    def small(self):
        """The best of three, from the shell."""
        scripts = [point.name for point in distribution("hybridsearch").entry_points]
        lines = {f"{name} --help": (name.removeprefix("hybrid-"), "--help") for name in scripts}
        lines["GW150914"] = ("search", *EVENT, "event.hdf", "--force")
        for name, line in lines.items():
            print(f"  {name}: {min(run(*line).wall for _ in range(3)):.2f} s", flush=True)

    def commands(self):
        """The other commands, each on some data and on ten times as much."""
        for seconds in (self.seconds // 100, self.seconds // 10):
            noise = f"--duration {seconds} --seed {self.seed} --psds {PSDS}"
            for line in (
                f"simulate -d 3 {noise} -b b.hdf -f f.hdf -i i.hdf",
                "search b.hdf b-events.hdf",
                "search f.hdf f-events.hdf",
                "evaluate --injection-file i.hdf --foreground-files f.hdf --output-file score.hdf "
                "--foreground-events f-events.hdf --background-events b-events.hdf",
                f"challenge --dataset 3 {noise} --months 1",
            ):
                cost = run(*line.split(), "--force")
                print(f"  {seconds:,} s, hybrid-{line.split()[0]}: {cost}", flush=True)


def main():
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} (all)")
    parser.add_argument("--duration", type=int, default=100_000, help="seconds of data")
    parser.add_argument("--seed", type=int, default=600)
    parser.add_argument("--folder", type=Path, help="keep the data here, for later runs")
    args = parser.parse_args()
    benchmark = Benchmark(args.duration, args.seed)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(args.folder or scratch):
        run("search", *EVENT, "event.hdf", "--force")  # fills the compile cache
        for name in args.parts or parts:
            print(getattr(benchmark, name).__doc__, flush=True)
            getattr(benchmark, name)()


if __name__ == "__main__":
    main()
