"""Signals to train the burst model on: mergers, sine-Gaussians and white-noise bursts."""

from collections.abc import Mapping

import numpy as np

from hybridsearch.burst.chirplets import BAND
from hybridsearch.physics.burst_populations import SineGaussians, WhiteNoiseBursts
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.populations import POPULATIONS
from hybridsearch.simulation.injections import Injections
from hybridsearch.training.signals import ANGLES, ORIENTATIONS, draw_snr, seen_most, start_frequency

# Each kind, with its share of the signals and the least network SNR at which it is ever found.
_KINDS = (
    (POPULATIONS[3], 0.55, 6.5),  # precessing, with higher modes; the total mass is drawn afresh
    (SineGaussians(frequency=(45, 470), q=(3, 90)), 0.25, 6.5),
    (WhiteNoiseBursts(frequency=(60, 420), bandwidth=(30, 200), duration=(0.03, 0.3)), 0.2, 8.5),
)
# The median total mass, in the detector frame, and the standard deviation of its logarithm. Lighter
# mergers last too long for this search.
_TOTAL_MASS, _MASS_SPREAD = 75.0, 0.5
_ORIENTING = (*ANGLES, "ellipticity")


def draw_bursts(
    curves: Mapping[str, NoiseCurve], tc: np.ndarray, rng: np.random.Generator
) -> list[Injections]:
    """Return a table of each kind, which between them have a signal at each GPS time `tc`."""
    kind = rng.choice(len(_KINDS), len(tc), p=[share for _, share, _ in _KINDS])
    tables = []
    for index in np.unique(kind):
        (population, _, quietest), times = _KINDS[index], tc[kind == index]
        sources = Injections.draw(population, times, rng)
        if not sources.are_bursts:
            sources = _with_total_mass(sources, rng)
        repeated = sources[np.arange(len(times)).repeat(ORIENTATIONS)]
        angles = population.draw(len(repeated), rng)
        oriented = repeated.replace(**{name: angles[name] for name in _ORIENTING if name in angles})
        chosen, snr = seen_most(oriented, curves, BAND.f_lower, rng)
        tables.append(chosen.louder(draw_snr(len(times), rng, quietest) / snr))
    return tables


def _with_total_mass(mergers: Injections, rng: np.random.Generator) -> Injections:
    total_mass = _TOTAL_MASS * rng.lognormal(0, _MASS_SPREAD, len(mergers))
    factor = total_mass / (mergers["mass1"] + mergers["mass2"])
    masses = {name: factor * mergers[name] for name in ("mass1", "mass2", "mchirp")}
    start = start_frequency(total_mass, BAND.f_lower)
    return mergers.replace(**masses, f_lower=start, f_ref=start)
