"""Measure `hybrid-search` with its default options: CPU time against the peer's, or memory.

    HYBRIDSEARCH_DATA=... python benchmarks/speed.py [--duration SECONDS] [--memory]

The data are dataset 3's noise, compressed as the challenge's files are; they take 100 MB an hour in
the temporary folder. The search is charged for everything: start-up, reading, workers and slides.
The peer needs the `benchmark` extra and the reference data.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from hybridsearch.cli.command import Parser, between, execute

HOUR = 3600  # s
WARM_UP = 256  # s of data
COMMAND = Path(sysconfig.get_path("scripts")) / "hybrid-search"


@dataclass(frozen=True)
class Cost:
    cpu: float  # s, of the command and its workers
    wall: float  # s
    memory: int  # bytes resident at the peak, in the largest process


def write_noise(path: Path, duration: int, one_segment: bool) -> str:
    """Write the strain file, and describe it."""
    from hybridsearch.simulation.datasets import make_dataset
    from hybridsearch.simulation.segments import FIRST_START, Segment
    from hybridsearch.simulation.strain_files import write_strain

    data = os.environ.get("HYBRIDSEARCH_DATA")
    dataset = make_dataset(
        3,
        duration,
        segments=[Segment(FIRST_START, FIRST_START + duration)] if one_segment else None,
        psds=Path(data) / "challenge/psds" if data else None,
    )
    write_strain(dataset, {"background": path}, compress=True, workers=1)
    return f"Data: {duration:,} s in {len(dataset.segments)} segment(s), with {dataset.psds}"


def time_search(strain: Path) -> Cost:
    """Run the command. The system adds in the use of the workers, for which the command waits."""
    start = time.perf_counter()
    events = strain.with_suffix(".events.hdf")
    process = subprocess.Popen([COMMAND, strain, events], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, memory)


def measure(duration: int, one_segment: bool) -> Cost:
    """The cost of a search once the compile cache is full."""
    with tempfile.TemporaryDirectory() as scratch:
        short, full = Path(scratch, "short.hdf"), Path(scratch, "full.hdf")
        # A child's peak memory starts from its parent's, so this process must stay small.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as simulator:
            simulator.submit(write_noise, short, WARM_UP, True).result()
            print(simulator.submit(write_noise, full, duration, one_segment).result(), flush=True)
        time_search(short)
        return time_search(full)


def run(args: argparse.Namespace) -> None:
    duration = args.duration or (28 if args.memory else 8) * HOUR
    cost = measure(duration, one_segment=args.memory)
    print(
        f"hybrid-search: {1e3 * cost.cpu / duration:.3f} ms of CPU per second of two-detector data "
        f"({cost.cpu:.1f} s of CPU, {cost.wall:.1f} s of wall time)\n"
        f"Peak resident memory of the largest process: {cost.memory / 1e6:,.0f} MB",
        flush=True,
    )
    if not (args.memory or args.no_peer):
        from peer import time_peer

        peer = time_peer()
        print(f"{peer}\nRatio: {peer.cpu_per_second * duration / cost.cpu:,.0f}")


def parser() -> Parser:
    parser = Parser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--duration",
        type=between(int, 64, 720 * HOUR),
        metavar="SECONDS",
        help="of data (default: 8 hours, or 28 with --memory)",
    )
    parser.add_argument("--memory", action="store_true", help="search one segment, with no peer")
    parser.add_argument("--no-peer", action="store_true", help="time the search alone")
    return parser


if __name__ == "__main__":
    execute(parser(), run, None)
