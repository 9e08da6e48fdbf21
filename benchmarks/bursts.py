"""The search for bursts: its range, its efficiency, its false alarms and its cost.

    python benchmarks/bursts.py --seed N [--only PART ...] [--keep FOLDER]

Each noise is searched once, with its injections in it and left out of its slides. Errors come from
resampling chunks, which keeps each glitch's slides together.
"""

import argparse
import math
import pickle
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import real_events
import signals
from ranking import show

from hybridsearch import search
from hybridsearch.coincidence.eta0 import to_eta0
from hybridsearch.coincidence.slides import CLEARANCE
from hybridsearch.evaluation.campaign import campaign_dataset, redraw
from hybridsearch.evaluation.importance import at_network_snr, importance_sample, month_volume
from hybridsearch.evaluation.matching import EventList, loudest_stat
from hybridsearch.evaluation.sensitivity import radius
from hybridsearch.physics.burst_populations import SineGaussians, WhiteNoiseBursts
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.pipeline.assemble import VAR
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.search import plan_slides
from hybridsearch.ranking.burst_features import fixed_cuts
from hybridsearch.significance.far import MONTH
from hybridsearch.simulation.glitches import Glitches
from hybridsearch.simulation.injections import Injections, optimal_snr
from hybridsearch.stages.choice import trigger_stages
from hybridsearch.stages.events import Events
from hybridsearch.tuning import tune_process

PARTS = ("distance", "bursts", "real", "bank", "cost")
RATES = (1, 10, 100)  # false alarms a month
IMBALANCE = 1.4  # the most by which a burst's SNRs in H1 and L1 differ
TRIES = 4  # bursts drawn for each that is so balanced
(ALONE,), (BANK, BESIDE) = trigger_stages(None, burst=True), trigger_stages(burst=True)
UNRANKED = replace(ALONE, model_file=None, modified=0)
VOLUME = month_volume(POPULATIONS[3], np.ones(1))  # of a chirp mass of one
RANKINGS = {
    "eta0 W": lambda events: ALONE.rank(events.features, 0)[0],
    "eta0 with fixed cuts": lambda events: fixed_cuts(events.features),
    "no model": lambda events: to_eta0(events.features["log_ratio"]),
}


@dataclass(frozen=True)
class Run:
    """One stage's events in a dataset's foreground."""

    events: Events
    injections: Injections
    segments: np.ndarray

    def found(self, stat):
        """The statistic of each injection."""
        rows = self.events.slide == 0
        events = EventList(self.events.time[rows], stat[rows], np.full(rows.sum(), VAR))
        return loudest_stat(events, self.injections["tc"])

    def chunk(self, gps):
        return self.segments[:, 0].searchsorted(gps) - 1

    @property
    def seconds(self):
        return np.diff(self.segments).sum()

    @property
    def clear(self):
        """The share of one detector's time that is far enough from the injections."""
        return 1 - 2 * CLEARANCE * len(self.injections) / self.seconds

    def noise(self, stat):
        """The background's statistics, what each counts for in a month, and its chunk."""
        rows = self.events.slide > 0
        per_month = MONTH / (self.events.slides[rows] * self.seconds * self.clear**2)
        return np.array([stat[rows], per_month, self.chunk(self.events.time[rows])])

    @property
    def resamples(self):
        """How often each chunk counts; in the first row, once."""
        count = len(self.segments)
        drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), 200)
        return np.vstack([np.ones(count), drawn])

    def thresholds(self, noise, rate):
        stat, per_month, chunk = noise[:, np.argsort(-noise[0])[:20_000]]
        far = np.cumsum(self.resamples[:, chunk.astype(int)] * per_month, axis=1)
        return stat[np.argmax(far > rate, axis=1)]

    def volumes(self, found, noise, rate):
        """The challenge's volume in each of the `resamples`."""
        own = self.injections
        volume = VOLUME * own["mchirp"] ** 2.5 * own["weight"] / len(own)
        is_found = found > self.thresholds(noise, rate)[:, None]
        return (self.resamples[:, self.chunk(own["tc"])] * is_found) @ volume


class Runs:
    """Searches of one seed's noise, each made once."""

    def __init__(self, args):
        self.args, self.done = args, {}

    def challenge(self, glitches, stage=UNRANKED):
        slides = math.ceil(self.args.months * MONTH / self.args.duration)
        return self._run(importance_sample, self.args.duration, 0, glitches, stage, slides)

    def family(self, draw, stage=UNRANKED):
        return self._run(draw, self.args.family_duration, 1, True, stage, 0)

    def _run(self, draw, seconds, offset, glitches, stage, slides):
        seed = self.args.seed + offset
        name = f"{draw.__name__}-{seconds}-{seed}"
        added = Glitches() if glitches else None
        dataset = campaign_dataset(3, seconds, seed, signals.PSDS, (), added)
        times = signals.every(dataset, 16) if offset else dataset
        injections = self._kept(name, lambda: redraw(times, draw, self.args.workers).injections)

        def events():
            engine, tc = Engine((stage,)).without_estimates(), injections["tc"]
            chunks = engine.plan(replace(dataset, injections=injections).foreground)
            chunks = [
                replace(c, known=tuple(tc[(tc > c.read[0]) & (tc < c.read[1])])) for c in chunks
            ]
            plan = plan_slides(seconds, slides)
            results = engine.run(chunks, plan, self.args.workers, keep_features=stage is UNRANKED)
            return Events.concatenate([s.events for result in results for s in result.stretches])

        found = self._kept(f"{name}-{glitches}-{stage.name}-{slides}", events)
        return Run(found, injections, np.array(dataset.segments))

    def _kept(self, name, make):
        path = self.args.keep and self.args.keep / f"{name}.pickle"
        if name not in self.done:
            self.done[name] = pickle.loads(path.read_bytes()) if path and path.exists() else make()
            if path:
                path.write_bytes(pickle.dumps(self.done[name]))
        return self.done[name]


def distance(runs):
    """Dataset 3's sensitive distance, and the zero-lag events that are no injection."""
    volumes = {}
    for glitches in (False, True):
        run = runs.challenge(glitches)
        print("With glitches" if glitches else "Gaussian noise")
        for name, ranking in RANKINGS.items():
            stat = ranking(run.events)
            found, noise = run.found(stat), run.noise(stat)
            by_rate = [run.volumes(found, noise, rate) for rate in RATES]
            volumes[glitches, name] = np.array(by_rate)
            distances = " / ".join(show(radius(each), ".0f") for each in by_rate)
            threshold = run.thresholds(noise, 1)[0]
            print(f"  {name}: {distances} Mpc, above {threshold:.2f} at 1 a month")
        gain = volumes[glitches, "eta0 W"] / volumes[glitches, "eta0 with fixed cuts"] - 1
        print("  gain in volume over fixed cuts:", " / ".join(map(show, gain)))
        _count_zero_lag(run, RANKINGS["eta0 W"](run.events))
    kept = np.cbrt(volumes[True, "eta0 W"] / volumes[False, "eta0 W"])
    print("Distance kept with glitches:", " / ".join(map(show, kept)))


def _count_zero_lag(run, stat):
    is_clear = (
        np.abs(run.events.time[run.events.slide == 0, None] - run.injections["tc"]) > CLEARANCE
    )
    zero_lag = stat[run.events.slide == 0][is_clear.all(axis=1)]
    for rate in (100, 1000, 3000):
        count = np.sum(zero_lag > run.thresholds(run.noise(stat), rate)[0])
        expected = rate * run.seconds * run.clear / MONTH
        print(f"  below {rate} a month: {count}, for {expected:.1f} ± {expected**0.5:.1f}")


def balanced(population, snr, curves, tc, rng):
    """Bursts of one network SNR that H1 and L1 see about equally. A few are only nearly so."""
    pool = Injections.draw(population, tc.repeat(TRIES), rng)
    by_detector = optimal_snr(pool, curves)
    ratio = np.abs(np.log(by_detector["H1"] / by_detector["L1"])).reshape(-1, TRIES)
    first = np.maximum(ratio, np.log(IMBALANCE)).argmin(axis=1)
    return at_network_snr(pool[TRIES * np.arange(len(tc)) + first], curves, snr)


def sine_gaussians(population, curves, tc, rng):
    return balanced(SineGaussians(frequency=(70, 420), q=(6, 60)), 12, curves, tc, rng)


def white_noise_bursts(population, curves, tc, rng):
    family = WhiteNoiseBursts(frequency=(100, 400), bandwidth=(100, 100), duration=(0.1, 0.1))
    return balanced(family, 14, curves, tc, rng)


def heavy_and_unequal(population, curves, tc, rng):
    """SNR 12; total masses of 60 to 300, and mass ratios of 1/12 to 1/3."""
    total, ratio = 60 * 5 ** rng.random(len(tc)), rng.uniform(1 / 12, 1 / 3, len(tc))
    masses = {"mass1": total / (1 + ratio), "mass2": total * ratio / (1 + ratio)}
    fixed = population.static_args | {"f_lower": 12.0, "f_ref": 12.0}
    return signals.at_snr(population.draw(len(tc), rng) | masses, fixed, curves, tc, 12)


def glitchy_threshold(runs):
    run = runs.challenge(True)
    return run.thresholds(run.noise(RANKINGS["eta0 W"](run.events)), 1)[0]


def bursts(runs):
    """The share of bursts that are found among glitches at one false alarm a month."""
    for draw in (sine_gaussians, white_noise_bursts):
        run = runs.family(draw)
        found = run.found(RANKINGS["eta0 W"](run.events))
        print(f"{draw.__name__}: {signals.share(found > glitchy_threshold(runs))}")


def real(runs):
    """Real mergers, in all the detectors that their files have."""
    for merger in real_events.mergers("catalog.csv"):
        events = search(
            real_events.open_event(merger["files"]), bank=None, burst=True, slides=0
        ).events
        own = np.abs(events["time"] - float(merger["gps"])) < VAR
        stat, other = (events["stat"][rows].max(initial=0) for rows in (own, ~own))
        print(f"{merger['name']}: SNR {merger['network_snr']}, stat {stat:.2f}, others {other:.2f}")


def bank(runs):
    """The default bank with and without bursts. Noise that both stages find counts twice."""

    def found(by_bank, by_burst):
        own = by_bank.found(by_bank.events.stat)
        return own, np.maximum(own, by_burst.found(BESIDE.rank(by_burst.events.features, 0)[0]))

    for glitches in (False, True):
        by_bank, by_burst = runs.challenge(glitches, BANK), runs.challenge(glitches)
        own = by_bank.noise(by_bank.events.stat)
        noises = own, np.hstack([own, by_burst.noise(BESIDE.rank(by_burst.events.features, 0)[0])])
        cases = list(zip(found(by_bank, by_burst), noises, strict=True))
        volumes = np.array([[by_bank.volumes(*case, rate) for rate in RATES] for case in cases])
        changes = " / ".join(show(each, "+.2%") for each in np.cbrt(volumes[1] / volumes[0]) - 1)
        thresholds = [by_bank.thresholds(noise, 1)[0] for noise in noises]
        print(f"Glitches {glitches}: the distance changes by {changes}")
    for draw in (signals.eccentric, heavy_and_unequal):
        stats = found(runs.family(draw, BANK), runs.family(draw))
        shares = [signals.share(s > t) for s, t in zip(stats, thresholds, strict=True)]
        print(f"{draw.__name__}, among glitches: bank {shares[0]}; with bursts {shares[1]}")


def cost(runs):
    """CPU time with 100 slides, for strain in memory, once the code is compiled."""
    for glitches in (None, Glitches()):
        dataset = campaign_dataset(3, 8192, runs.args.seed + 2, signals.PSDS, (), glitches)
        strain = [series.crop(series.start, series.end) for series in dataset.background]
        options = {"bank": None, "burst": True, "slides": 100, "workers": 1, "device": "cpu"}
        search(strain[:2], **options)
        before = time.process_time()
        livetime = search(strain, **options).livetime
        spent = (time.process_time() - before) / livetime
        print(f"Glitches {bool(glitches)}: {1000 * spent:.2f} ms a second")
        if runs.args.peer:
            print(f"  pycbc_inspiral takes {runs.args.peer / 1000 / spent:.0f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--duration", type=int, default=102_400)
    parser.add_argument("--months", type=float, default=12, help="of slides")
    parser.add_argument("--family-duration", type=int, default=8192, help="for each other kind")
    parser.add_argument("--peer", type=float, help="pycbc_inspiral's ms a second, from peer.py")
    parser.add_argument("--keep", type=Path, help="a folder for the events, to rank them again")
    parser.add_argument("--workers", type=int)
    runs = Runs(parser.parse_args())
    tune_process()
    for part in runs.args.only:
        globals()[part](runs)


if __name__ == "__main__":
    main()
