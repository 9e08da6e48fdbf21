"""Timing commands from the shell, and the search's stages through the Python API."""

import collections
import cProfile
import functools
import multiprocessing
import os
import pstats
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
STAGES = {
    "read and inflate": ["chunks.py:read_chunk"],
    "condition": ["condition.py:condition_chunk"],
    "take out the chirps": [
        "short_templates.py:matched_to",
        "long_templates.py:matched_to",
        "norms.py:__init__",
    ],
    "coarse pass": ["coarse.py:coarse_peaks"],
    "refine": ["matched_filter.py:sub_bank_peaks"],
    "screen the slides": ["screening.py:screen"],
    "coherent sum": ["pairing.py:_sum_coherently"],
    "vetoes, features and model": [
        "fits.py:measure_fits",
        "inputs.py:measure_inputs",
        "model.py:penalty",
    ],
    "all": ["engine.py:search_chunk"],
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
    start, program = time.perf_counter(), ROOT / f"bin/hybrid-{command}"
    with tempfile.TemporaryFile("w+") as errors:
        line = [sys.executable, program, *map(str, args)]
        process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read())
    memory = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, memory)


def apart(function, *args):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def profile(paths):
    """Microseconds per second of data through the API once it is warm, and in each stage."""
    from hybridsearch import search
    from hybridsearch.strain.sources import open_sources

    run = functools.partial(search, open_sources(*paths), slides=100, workers=1, device="cpu")
    seconds, start = run().livetime, time.perf_counter()
    run()
    return 1e6 * (time.perf_counter() - start) / seconds, by_stage(run, seconds)


def by_stage(search, seconds):
    """Microseconds per second in each stage, of a function that searches so many seconds."""
    profiler, spent = cProfile.Profile(), collections.Counter()
    profiler.runcall(search)
    for (file, _, name), (*_, total, _) in pstats.Stats(profiler).stats.items():
        spent[f"{Path(file).name}:{name}"] += 1e6 * total / seconds
    if lost := [stage for stage, keys in STAGES.items() if not spent.keys() & keys]:
        raise LookupError(f"STAGES names no function that ran for {', '.join(lost)}")
    return {stage: sum(spent[key] for key in keys) for stage, keys in STAGES.items()}
