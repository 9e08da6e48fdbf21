"""The `broad` bank: light binaries in Gaussian and glitchy noise, and look-alikes of real ones.

    python benchmarks/broad.py [PART ...]

The noise is dataset 3's. A signal is found if its `stat` is above that of one false alarm a month,
over the whole bank.
"""

import argparse
import functools
from dataclasses import replace

import numpy as np
import signals
from false_alarms import compared
from preselection import above, loss

from hybridsearch.evaluation.campaign import campaign_dataset, found_stat, redraw, run_campaign
from hybridsearch.filtering.preselection import DEFAULT_PRESELECTION, Preselection
from hybridsearch.physics.populations import LIGHT_BINARIES
from hybridsearch.pipeline.search import SearchPlan
from hybridsearch.pipeline.selection import Selection
from hybridsearch.significance.far import MONTH
from hybridsearch.simulation.glitches import Glitches
from hybridsearch.stages.choice import bank_stages

SPACING = 16  # s between signals
LOOSE = Preselection(threshold=4.1, rivalry=10.0, slack=4.0)  # about ten times the peaks


def searched(strain, stages, slides=0):
    plan = SearchPlan.of(Selection.of(strain), stages, slides)
    return replace(plan, engine=plan.engine.without_estimates()).run(None, "cpu")


class Benchmark:
    """Each public method is a part."""

    def __init__(self, args):
        self.args, self.stages = args, bank_stages(args.bank)

    def _noise(self, seconds, offset, glitches=None):
        return campaign_dataset(3, seconds, self.args.seed + offset, signals.PSDS, (), glitches)

    def _light(self, name, offset, glitches=None, **options):
        seconds = -(-self.args.signals * SPACING // 1000) * 1024
        noise = signals.every(self._noise(seconds, offset, glitches), SPACING)
        return redraw(noise, functools.partial(signals.light, name=name, **options))

    def _efficiency(self, glitches):
        noise = self._noise(self.args.duration, 0, glitches)
        result = searched(noise.background, self.stages, self.args.slides)
        curve = result.background
        threshold = np.interp(-1 / MONTH, -curve.far, curve.stat)
        print(f"  threshold {threshold:.2f}, from {curve.livetime / MONTH:.1f} months of slides")
        for rate in (100, 1000, 3000):
            count = np.sum(result.events["far"] <= rate / MONTH)
            print(f"  {rate:>5} a month: {compared(count, rate * result.livetime / MONTH)}")
        cases = ((12, "aligned"), (9.3, "aligned"), (12, "isotropic"))
        for offset, name in enumerate(LIGHT_BINARIES, start=1):
            for snr, spins in cases[: 2 if glitches or name == "bns" else 3]:
                data = self._light(name, offset, glitches, snr=snr, spins=spins)
                stat = found_stat(searched(data.foreground, self.stages), data.injections)
                print(
                    f"  {name}, SNR {snr}, {spins}: {signals.share(stat > threshold)}", flush=True
                )

    def gaussian(self):
        """The threshold, the zero-lag counts and each class's efficiency, in Gaussian noise."""
        self._efficiency(None)

    def glitchy(self):
        """The same with glitches."""
        self._efficiency(Glitches())

    def preselection(self):
        """The volume that the pre-selection loses, against loose cuts at the same eta0 of 7.3."""
        (stage,) = bank_stages(self.args.bank, None)
        for offset, name in enumerate(LIGHT_BINARIES, start=4):
            data = self._light(name, offset, snr=8, spins="aligned")
            louder = np.random.default_rng(offset).uniform(1, 1.5, len(data.injections))
            data = replace(data, injections=data.injections.louder(louder))
            stats = (
                found_stat(
                    searched(data.foreground, [replace(stage, preselection=each)]), data.injections
                )
                for each in (DEFAULT_PRESELECTION, LOOSE)
            )
            # One more entry stands for the signals above SNR 12, none of which is taken to be lost.
            volume = np.r_[louder**-4 * 0.5 / len(louder), 1.5**-3 / 3]
            found = [np.r_[above(stat, 7.3), 1] for stat in stats]
            print(
                f"  {name}: {loss(volume[:-1], found[0][:-1], found[1][:-1])} below SNR 12, "
                f"and {1 - volume @ found[0] / (volume @ found[1]):.2%} of all",
                flush=True,
            )

    def challenge(self):
        """Dataset 3's sensitive distance at 1, 10 and 100 a month, beside the default bank's."""
        noise, far = self._noise(2 * self.args.duration, 7), np.array([1, 10, 100]) / MONTH
        for bank in ("bbh", self.args.bank):
            campaign = run_campaign(noise, bank_stages(bank), months=4, device="cpu")
            curve = campaign.sensitivity.at(far)
            print(
                f"  {bank}: {curve.distance.round()} ± {curve.error.round()} Mpc, "
                f"above {curve.threshold.round(2)}",
                flush=True,
            )


def main():
    parts = [name for name in vars(Benchmark) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} (all)")
    parser.add_argument("--bank", default="broad")
    parser.add_argument("--seed", type=int, default=1700)
    parser.add_argument("--duration", type=int, default=40_960, help="seconds of noise to slide")
    parser.add_argument("--slides", type=int, default=200)
    parser.add_argument("--signals", type=int, default=300, help="for each figure")
    benchmark = Benchmark(args := parser.parse_args())
    for name in args.parts or parts:
        print(getattr(benchmark, name).__doc__, flush=True)
        getattr(benchmark, name)()


if __name__ == "__main__":
    main()
