"""What a long run costs: a chunk, the same on Dask, keeping it, and gathering a month or a year.

    python benchmarks/cluster.py [chunks] [dask] [month] [year]

The month and the year are planned in full, but a few chunks' results, moved in time, stand for all.
"""

import argparse
import dataclasses
import functools
import itertools
import pickle
import resource
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from bank_strain import make_strain
from timing import apart, run

from hybridsearch import search
from hybridsearch.physics.noise_curves import noise_curve
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.results import MergedResults
from hybridsearch.pipeline.search import MAX_SLIDES, SearchPlan, plan_slides
from hybridsearch.pipeline.selection import Selection
from hybridsearch.pipeline.shards import share
from hybridsearch.report.events import summary
from hybridsearch.significance.far import MONTH
from hybridsearch.simulation.noise import GaussianNoise
from hybridsearch.stages.choice import bank_stages
from hybridsearch.strain.sources import open_sources
from hybridsearch.tuning import tune_process
from hybridsearch.workers import run_tasks
from hybridsearch.workers.digests import digest
from hybridsearch.workers.journal import Journal

START, CURVE, SEED = 1_238_166_018, noise_curve("O3"), 81
CHUNKS, RATE, SHARDS, YEAR = 10, 4096, 100, 365 * 86_400


def write_strain(path):
    """Noise stored as in GWOSC's files: float64 at 4096 Hz, compressed with gzip."""
    with h5py.File(path, "w") as file:
        for name in ("H1", "L1", "V1"):
            series = GaussianNoise.between(name, START, START + 1024 * CHUNKS, CURVE, SEED, RATE)
            samples = series.read(0, series.length)
            samples *= 1 + 1e-7 * np.random.default_rng(SEED).random(len(samples))  # every bit
            options = {"chunks": (2048,), "compression": "gzip", "compression_opts": 1}
            dataset = file.create_dataset(f"{name}/{START}", data=samples, **options)
            dataset.attrs.update(start_time=START, delta_t=1 / RATE)


def timed(function, *args):
    start = time.process_time()
    return function(*args), time.process_time() - start


def planned(folder, detectors=("H1", "L1")):
    strain = open_sources(folder / "strain.hdf")
    return SearchPlan.of(Selection.of(strain, detectors=detectors), bank_stages())


def time_chunks(folder):
    tune_process()
    for detectors in (("H1", "L1", "V1"), ("H1", "L1")):
        plan, slides = planned(folder, detectors), plan_slides(MONTH)
        runs = [timed(plan.engine.search_chunk, chunk, slides) for chunk in plan.chunks]
        results, seconds = zip(*runs[1:], strict=True)
        error = np.std(seconds, ddof=1) / np.sqrt(len(seconds))
        print(f"A chunk of {''.join(detectors)}: {np.mean(seconds):.2f} ± {error:.2f} s")

    with Journal(folder / "journal") as journal:
        start = time.process_time()
        for number, result in enumerate(results * 100):
            journal[digest(number)] = result
        seconds, size = time.process_time() - start, journal.path.stat().st_size
        print(f"Keeping it: {1e3 * seconds / len(journal):.2f} ms, {size / len(journal):,.0f} B")


def search_and_clock(engine, chunk):
    return engine.search_chunk(chunk, plan_slides(MONTH)), time.process_time()


def cost_in_worker(folder, client=None):
    """Return a worker's CPU seconds a chunk, with its other threads and the time between tasks."""
    tune_process()
    plan = planned(folder)
    task = functools.partial(search_and_clock, plan.engine)
    clocks = [clock for _, clock in run_tasks(task, plan.chunks, 1, "Searching", client)]
    return np.diff(clocks[1:]).mean()


def time_dask(folder, rounds=3):
    import dask
    from distributed import Client, LocalCluster

    dask.config.set({"distributed.worker.profile.enabled": False})  # as the manual advises
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **options) as pool, Client(pool) as client:
        ratios = [
            cost_in_worker(folder, client) / apart(cost_in_worker, folder) for _ in range(rounds)
        ]
    error = np.std(ratios, ddof=1) / np.sqrt(rounds)
    print(f"A Dask worker's CPU time over a local one's: {np.mean(ratios):.3f} ± {error:.3f}")


def moved(item, shift):
    """With every GPS time later."""
    if isinstance(item, float) or getattr(item, "dtype", None) == np.float64:
        return item + shift * ((item > START - 100) & (item < START + 1024 * CHUNKS + 100))
    if isinstance(item, list | tuple):
        return type(item)(moved(each, shift) for each in item)
    if isinstance(item, dict):
        return {name: moved(each, shift) for name, each in item.items()}
    if dataclasses.is_dataclass(item):
        return type(item)(**moved(vars(item), shift))
    return item


def save_results(folder):
    """One chunk in ten has a loud event's data, as is usual in noise."""
    plan, slides = planned(folder), plan_slides(YEAR, MAX_SLIDES)
    results = [plan.engine.search_chunk(chunk, slides) for chunk in plan.chunks]
    loud = search(make_strain(START, 45, SEED, snr=(12, 12))[0], slides=0, device="cpu")
    snapshots = max((result.stretches[0].findings.snapshots for result in results), key=len)
    snapshots[0] = loud.snapshots(loud.loud[0])
    (folder / "results").write_bytes(pickle.dumps(results))


@functools.cache
def saved_results(path):
    return itertools.cycle(pickle.loads(path.read_bytes()))


@dataclasses.dataclass(frozen=True)
class Replay(Engine):
    """It gives the saved results in turn."""

    results: Path = Path()

    def search_chunk(self, chunk, slides, keep_features=False):
        result = next(saved_results(self.results))
        (stretch,) = result.stretches
        stretch = moved(stretch, chunk.search[0] - stretch.searched[0])
        noise = dataclasses.replace(stretch.noise, span=np.array([chunk.search] * 2))
        stretch = dataclasses.replace(stretch, searched=chunk.search, noise=noise)
        return dataclasses.replace(result, stretches=[stretch])


def replayed(folder, seconds):
    strain = [
        GaussianNoise.between(name, start, start + 4096, CURVE, SEED)
        for name in ("H1", "L1")
        for start in range(START, START + seconds, 4096)
    ]
    plan = SearchPlan.of(Selection.of(strain), bank_stages(), MAX_SLIDES)
    return dataclasses.replace(plan, engine=Replay(plan.engine.stages, results=folder / "results"))


def gather(folder, seconds):
    """Do what hybrid-search does, with two workers."""
    tune_process()
    plan, output = replayed(folder, seconds), folder / "events.hdf"
    with Journal.beside(output) as journal:
        result = plan.run(2, "cpu", journal=journal)
        result.write(output)
        summary(result)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        f"{seconds / 86_400:.0f} days, {len(plan.chunks):,} chunks, {len(result.events['time']):,} "
        f"events: gathered in {time.process_time():.0f} s and {memory:.0f} MB, "
        f"to {output.stat().st_size / 1e6:.0f} MB"
    )


def write_shards(folder, seconds):
    plan = replayed(folder, seconds)
    shard = plan.run_shard(1, SHARDS, 1, "cpu")
    for number in range(1, SHARDS + 1):
        results = plan.engine.run(share(plan.chunks, number, SHARDS), plan.slides, 1)
        own = MergedResults.of(results, plan.coverage)
        dataclasses.replace(shard, number=number, results=own).write(folder / f"{number}.shard")


def time_gathering(folder, seconds):
    if not (folder / "results").exists():
        apart(save_results, folder)
    apart(gather, folder, seconds)
    apart(write_shards, folder, seconds)
    merging = run("merge", *folder.glob("*.shard"), folder / "events.hdf", "--force")
    print(f"  hybrid-merge of {SHARDS} shards: {merging}")


PARTS = {
    "chunks": functools.partial(apart, time_chunks),
    "dask": functools.partial(apart, time_dask),
    "month": functools.partial(time_gathering, seconds=MONTH),
    "year": functools.partial(time_gathering, seconds=YEAR),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (all)")
    parser.add_argument("--folder", type=Path, help="keep the data here, for later runs")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        if not (folder / "strain.hdf").exists():
            apart(write_strain, folder / "strain.hdf")
        for name in args.parts or PARTS:
            PARTS[name](folder)


if __name__ == "__main__":
    main()
