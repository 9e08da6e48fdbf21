"""The volume that the gates lose, against the same code with them open, on the same injections.

    python benchmarks/gates.py

Both are held to the same thresholds. That overstates the loss, as open gates let more noise in.
"""

import argparse
import itertools
from dataclasses import replace

import numpy as np
import signals

from hybridsearch.bank.verify import CHIRP_MASS_EDGES
from hybridsearch.coincidence.slides import Slides
from hybridsearch.evaluation.campaign import campaign_dataset, redraw
from hybridsearch.evaluation.matching import Events as Times
from hybridsearch.evaluation.matching import loudest_stat
from hybridsearch.filtering.gates import OPEN_GATES
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.pipeline.assemble import VAR
from hybridsearch.pipeline.engine import Engine
from hybridsearch.pipeline.outcomes import Events
from hybridsearch.workers import run_tasks

THRESHOLDS = {"1 a month": 7.25, "100 a month": 6.7}  # of eta0, in dataset 3
BLUR = 0.3  # each is spread over this width, which lessens the scatter


def both(unit):
    engine = Engine.of(model=None)
    unit = replace(unit, series=tuple(series.crop(*unit.read) for series in unit.series))
    engines = engine, replace(engine, gates=OPEN_GATES)
    return [e.search(Slides(0, 1), False, unit).outcomes[0].events for e in engines]


def loss(volume, gated, opened):
    share = 1 - volume @ gated / (volume @ opened)
    error = np.linalg.norm(volume * (gated - (1 - share) * opened)) / (volume @ opened)
    return f"{share:.1%} ± {error:.1%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=510)
    parser.add_argument("--duration", type=int, default=71_680)
    args = parser.parse_args()
    dataset = campaign_dataset(3, args.duration, args.seed, signals.PSDS)
    dataset = redraw(signals.every(dataset, 12), signals.marginal_by_chirp_mass)
    injections, units = dataset.injections, Engine.of().plan(dataset.foreground)
    stats = [
        loudest_stat(Times(e.time, e.eta0, np.full(len(e), VAR)), injections["tc"])
        for e in map(
            Events.concatenate, zip(*run_tasks(both, units, None, "Searching"), strict=True)
        )
    ]
    # The bins are equally filled, and the whole weighs them as the challenge's score does.
    mchirp = POPULATIONS[3].draw(100_000, np.random.default_rng(0))["mchirp"]
    shares = np.histogram(mchirp, CHIRP_MASS_EDGES, weights=mchirp**2.5)[0]
    bins, volume = np.digitize(injections["mchirp"], CHIRP_MASS_EDGES) - 1, injections["snr"] ** -2
    for name, threshold in THRESHOLDS.items():
        found = np.clip((np.array(stats) - threshold) / BLUR + 0.5, 0, 1)
        print(f"At {name}, of {len(bins):,} injections: {loss(volume * shares[bins], *found)}")
        for index, (low, high) in enumerate(itertools.pairwise(CHIRP_MASS_EDGES)):
            print(f"  chirp mass {low} to {high}: {loss(volume * (bins == index), *found)}")


if __name__ == "__main__":
    main()
