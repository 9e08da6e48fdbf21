"""Time every command and the Python API, on small and large inputs.

    HYBRIDSEARCH_DATA=... python benchmarks/speed.py [PART ...]

The data are dataset 3's, stored as the challenge's files are: 100 MB an hour in the temporary
folder. Commands are charged for everything, their start-up and workers included. The parts `peer`
and `broad` need the `benchmark` extra, and `commands` pytest.
"""

import argparse
import contextlib
import os
import runpy
import shutil
import statistics
import tempfile
import threading
from http.server import HTTPServer
from importlib.metadata import distribution
from pathlib import Path

from timing import ROOT, apart, profile, run

DATA = Path(os.environ.get("HYBRIDSEARCH_DATA", "../shared/data")).resolve()
PSDS, PEER_BANK = DATA / "challenge/psds", DATA / "banks/pycbc_7_50_match97.hdf"
EVENT = sorted(DATA.glob("events/*LOSC_4_V2-1126259446-32.hdf5"))
LIGHTEST = {1: 30, 10: 14}  # masses that give a bank some templates, and about ten times as many


def fetch(path):
    """From a server on this machine, that answers as the tests' does."""
    handler = runpy.run_path(ROOT / "tests/cli/test_fetch.py")["Gwosc"]
    with HTTPServer(("127.0.0.1", 0), handler) as server, tempfile.TemporaryDirectory() as folder:
        server.host, server.content = f"http://127.0.0.1:{server.server_port}", path.read_bytes()
        server.offsets, server.ranges, server.limit = [], True, None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.environ["no_proxy"] = "127.0.0.1"
        cost = run("fetch", "GW1", folder, "--detectors", "H1", "--host", server.host)
        return f"{cost.cpu:.2f} s of CPU, {cost.wall:.2f} s of wall time"


def write(path, kind, seconds, seed):
    from challenge_files import write_like_the_challenge

    from hybridsearch.simulation.datasets import make_dataset
    from hybridsearch.simulation.glitches import Glitches

    glitches = Glitches() if kind == "glitchy" else None
    dataset = make_dataset(3, seconds, seed, psds=PSDS, glitches=glitches)
    write_like_the_challenge(
        dataset.foreground if kind == "foreground" else dataset.background, path
    )


def summarise(rounds):
    """The mean of each ratio, with its standard error."""
    for name in rounds[0]:
        values = [ratios[name] for ratios in rounds]
        error = statistics.stdev(values) / len(values) ** 0.5
        print(f"  {name}: {statistics.mean(values):,.2f} ± {error:,.2f}", flush=True)


class Benchmark:
    """Each public method is a part."""

    def __init__(self, seconds, seed, rounds):
        self.seconds, self.seed, self.rounds = seconds, seed, range(rounds)

    def _strain(self, kind, seconds):
        """It is read once, so that no run is charged for the disk."""
        path = Path(f"{kind}-{seconds}.hdf")
        if not path.exists():
            apart(write, path, kind, seconds, self.seed)
        with path.open("rb") as file, Path(os.devnull).open("wb") as nowhere:
            shutil.copyfileobj(file, nowhere)
        return path

    def _search(self, kind="quiet", *options, seconds=None):
        seconds = seconds or self.seconds
        cost = run("search", self._strain(kind, seconds), "events.hdf", "--force", *options)
        name = " ".join(map(str, [f"{seconds:,} s, {kind}", *options]))
        print(f"    {name}: {cost}; {1e3 * cost.cpu / seconds:.3f} ms per s", flush=True)
        return cost

    def peer(self):
        """How many times less CPU time than pycbc_inspiral's, with our bank and with its own."""
        from peer import time_peer

        def ratios():
            ours = self._search()
            print(f"    {(peer := apart(time_peer))}", flush=True)
            costs = {"our bank": ours, "its bank": self._search("quiet", "--bank", PEER_BANK)}
            return {name: peer.cpu_per_second * self.seconds / c.cpu for name, c in costs.items()}

        run("search", *EVENT, "event.hdf", "--force", "--bank", PEER_BANK)  # prepares it, once
        summarise([ratios() for _ in self.rounds])

    def broad(self):
        """The broad bank against pycbc_inspiral with 250,000 templates, and on other inputs."""
        from peer import SEARCHES, time_peer

        def ratios():
            ours = self._search("quiet", "--bank", "broad")
            print(f"    {(peer := apart(time_peer, SEARCHES['bns']))}", flush=True)
            return {"less CPU": peer.cpu_per_second * self.seconds / ours.cpu}

        run("search", *EVENT, "event.hdf", "--force", "--bank", "broad")  # compiles what it needs
        self._search("quiet", "--bank", "broad", seconds=128)
        self._search("glitchy", "--bank", "broad", seconds=self.seconds // 2)
        summarise([ratios() for _ in self.rounds])

    def inputs(self):
        """Other inputs and options, against the default on quiet noise."""

        def ratios():
            glitchy, alone = self._search("glitchy"), self._search("quiet", "--workers", 1)
            plain, with_slides = self._search(), self._search("quiet", "--slides", 10_000)
            loud, tenth = self._search("foreground"), self._search(seconds=self.seconds // 10)
            return {
                "CPU with glitches": glitchy.cpu / plain.cpu,
                "CPU with a signal every 27 s": loud.cpu / plain.cpu,
                "CPU with 10,000 slides": with_slides.cpu / plain.cpu,
                "wall time with one worker": alone.wall / plain.wall,
                "CPU against a tenth of the data": plain.cpu / tenth.cpu,
                "memory against a tenth of the data": plain.memory / tenth.memory,
            }

        summarise([ratios() for _ in self.rounds])

    def stages(self):
        """Microseconds of CPU per second of data, through the Python API on one core."""
        plain, stages = apart(profile, [self._strain("quiet", self.seconds)])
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
        for scale in (1, 10):
            seconds = self.seconds // 100 * scale
            noise = f"--duration {seconds} --seed {self.seed} --psds {PSDS}"
            for line in (
                f"simulate -d 3 {noise} -b b.hdf -f f.hdf -i i.hdf",
                "search b.hdf b-events.hdf",
                "search f.hdf f-events.hdf",
                "evaluate --injection-file i.hdf --foreground-files f.hdf --output-file score.hdf "
                "--foreground-events f-events.hdf --background-events b-events.hdf",
                "report f-events.hdf report.html",
                "coinc f-events.hdf coinc",
                "csv f-events.hdf events.csv",
                "search f.hdf 1.shard --shard 1/1",
                "merge 1.shard merged.hdf",
                f"sensitivity b.hdf vt.hdf --injections {100 * scale} --slides 100",
                f"challenge --dataset 3 {noise} --months 1",
                f"train-xgb model.json --duration {9 * seconds} --signals {700 * scale}",
                f"bank build bank.hdf --min-mass {LIGHTEST[scale]} --max-mass 50 --tail-mass 50",
                f"bank verify bank.hdf --signals {100 * scale}",
            ):
                cost = run(*line.split(), "--force")
                print(f"  {seconds:,} s, hybrid-{line[:30]}: {cost}", flush=True)
            print(f"  {seconds:,} s, hybrid-fetch: {apart(fetch, Path('b.hdf'))}", flush=True)


def main():
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} (all)")
    parser.add_argument("--duration", type=int, default=100_000, help="seconds of data")
    parser.add_argument("--seed", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=4, help="of each ratio; 2 or more")
    parser.add_argument("--folder", type=Path, help="keep the data here, for later runs")
    args = parser.parse_args()
    benchmark = Benchmark(args.duration, args.seed, args.rounds)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(args.folder or scratch):
        run("search", *EVENT, "event.hdf", "--force")  # fills the compile cache
        for name in args.parts or parts:
            print(getattr(benchmark, name).__doc__, flush=True)
            getattr(benchmark, name)()


if __name__ == "__main__":
    main()
