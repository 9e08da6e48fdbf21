"""Simulated noise to train on, when the user gives no strain."""

from dataclasses import replace

import numpy as np

from hybridsearch.physics.noise_curves import O3_CURVE, TYPICAL_O3, NoiseCurve, noise_curve
from hybridsearch.pipeline.chunks import CHUNK_DURATION
from hybridsearch.simulation.glitches import Glitches, GlitchyNoise
from hybridsearch.simulation.noise import GaussianNoise
from hybridsearch.strain.series import Series

_START = 900_000_000  # GPS; before any dataset, so that no seed gives both the same noise
# Multiples of O3's glitch rate, one for each stretch in turn. Raised rates supply many distinct
# glitches; the feature `glitch_rate` tells the model which odds apply.
_RATES = (0, 1, 4, 8, 1, 2, 12)
_CURVES = (TYPICAL_O3, TYPICAL_O3, TYPICAL_O3, O3_CURVE, "aLIGOZeroDetHighPower")
# A network for each stretch in turn.
_NETWORKS = (*[("H1", "L1"), ("L1",)] * 3, ("H1",), ("L1",), ("H1", "L1", "V1"), ("L1", "V1"))
_VIRGO_LEVELS = (1.2, 3.0)  # the range of Virgo's ASD over LIGO's
# Bursts need two detectors. Their statistic is scaled to this noise, so it is nearer to O3's.
_BURST_RATES = (1, 1, 3)
_BURST_NETWORKS = (*[("H1", "L1")] * 9, ("H1", "L1", "V1"), ("L1", "V1"))


def training_noise(
    duration: float, seed: int, glitches: Glitches, burst: bool = False
) -> list[Series]:
    """Return stretches of one chunk each, with varied networks, PSDs and glitch rates."""
    rng, curves = np.random.default_rng(seed), [noise_curve(name) for name in _CURVES]
    rates, networks = (_BURST_RATES, _BURST_NETWORKS) if burst else (_RATES, _NETWORKS)
    strain: list[Series] = []
    for index in range(int(np.ceil(duration / CHUNK_DURATION))):
        start, curve = _START + 2 * CHUNK_DURATION * index, curves[rng.integers(len(curves))]
        rate = rates[index % len(rates)]
        for detector in networks[index % len(networks)]:
            level = rng.uniform(*_VIRGO_LEVELS) if detector == "V1" else 1
            noise = GaussianNoise.between(
                detector, start, start + CHUNK_DURATION, _vary(curve, level, rng), seed
            )
            strain.append(GlitchyNoise.of(noise, replace(glitches, rate=rate)) if rate else noise)
    return strain


def _vary(curve: NoiseCurve, level: float, rng: np.random.Generator) -> NoiseCurve:
    """Return the curve with `level` times its ASD, a random slope, and a higher seismic wall."""
    frequencies = np.geomspace(10, 1024, 400)
    wall = 1 + rng.exponential(1) * (25 / frequencies) ** rng.uniform(3, 10)
    power_law = level**2 * rng.lognormal(0, 0.3) * (frequencies / 100) ** rng.normal(0, 0.2)
    return NoiseCurve(curve.name, frequencies, curve(frequencies) * wall * power_law)
