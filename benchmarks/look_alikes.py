"""Look-alikes of the real mergers with neutron stars, injected into real noise, with `broad`.

    python benchmarks/look_alikes.py

The two halves of 500 s of H1's noise from O3a stand for H1 and L1. Each trial has another time,
orientation and place on the sky, at which the two see about the same SNR.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import signals
from scipy import fft

from hybridsearch import search
from hybridsearch.physics.glitch_shapes import glitch_amplitude
from hybridsearch.physics.neutron_stars import MAX_STAR_MASS, tides
from hybridsearch.physics.populations import LIGHT_BINARIES
from hybridsearch.physics.waveforms import chirp_mass
from hybridsearch.simulation.injections import InjectedSeries, optimal_snr
from hybridsearch.simulation.measured import measured_curve
from hybridsearch.strain.hdf import open_hdf_strain

NOISE = signals.DATA / "noise/H1_O3a_500s_pycbc.hdf"
THRESHOLD = 7.4  # of stat; a little above that of one false alarm a month
IMBALANCE = 1.5  # the most by which the detectors' SNRs differ


@dataclass(frozen=True)
class Source:
    masses: tuple[float, float]  # in the detector frame
    snr: float  # in the network
    detectors: tuple[str, ...] = ("H1", "L1")
    spin: float = 0.0  # of the heavier, along the orbit's axis
    glitch_snr: float = 0.0  # of a glitch in L1, 1.1 s before merger


SOURCES = {
    "GW170817": Source((1.48, 1.28), 32, glitch_snr=3000),
    "GW190425": Source((2.06, 1.44), 12.9, ("L1",)),
    "GW190814": Source((24.4, 2.72), 25),
    "GW200115": Source((6.3, 1.5), 11.6, spin=-0.15),
}


def real_noise(detectors):
    """Return a half of the real noise for each detector, at the same times."""
    (whole,) = open_hdf_strain(f"H1:{NOISE}")
    middle = whole.start + (whole.end - whole.start) // 2
    halves = {"H1": whole.crop(whole.start, middle), "L1": whole.crop(middle, whole.end)}
    return [replace(halves[name], detector=name, start=whole.start) for name in detectors]


def draw(source, curves, tc, rng):
    """Return an injection of the source, and its SNR in each detector."""
    mass1, mass2 = np.array(source.masses)[:, None]
    population = LIGHT_BINARIES["bns" if mass1 < MAX_STAR_MASS else "nsbh"]
    while True:
        columns = replace(population, spins="none").draw(1, rng)
        columns |= {"mass1": mass1, "mass2": mass2, "spin1z": np.array([source.spin])}
        columns |= tides(mass1, mass2) if mass1 < MAX_STAR_MASS else {}
        injection = signals.at_snr(
            columns, population.static_args, curves, np.array([tc]), source.snr
        )
        snrs = {name: snr.item() for name, snr in optimal_snr(injection, curves).items()}
        if max(snrs.values()) < IMBALANCE * min(snrs.values()):
            return injection, snrs


def add_glitch(series, curve, time, snr):
    """Add a blip to a series in memory."""
    frequencies = fft.rfftfreq(series.length, 1 / series.rate)
    shape = glitch_amplitude(np.maximum(frequencies, 1), 60, 1.5) * np.clip(
        frequencies / 5 - 2, 0, 1
    )
    shape *= snr / np.sqrt(
        4 * frequencies[1] * np.sum((shape**2 / curve(frequencies))[frequencies > 20])
    )
    delay = np.exp(-2j * np.pi * frequencies * (time - series.start))
    series.samples[:] += series.rate * fft.irfft(shape * delay, series.length)


def trial(source, rng):
    """Return the event's stat, the least share of a detector's SNR found, and its mass's error."""
    noise = real_noise(source.detectors)
    curves = {series.detector: measured_curve(series, 20) for series in noise}
    tc = noise[0].end - rng.uniform(10, 60)
    injection, snrs = draw(source, curves, tc, rng)
    strain = [InjectedSeries.of(each, injection).crop(each.start, each.end) for each in noise]
    if source.glitch_snr:
        add_glitch(strain[-1], curves["L1"], tc - 1.1, source.glitch_snr)

    events = search(strain, bank="broad", slides=0, workers=1).events
    is_own = np.abs(events["time"] - tc) < 0.2
    others = events["stat"][~is_own].max(initial=0)
    if not is_own.any():
        return 0, 0, np.nan, others
    shares = [events[f"snr_{name}"][is_own][0] / snr for name, snr in snrs.items()]
    error = events["mchirp"][is_own][0] / chirp_mass(*source.masses) - 1
    return events["stat"][is_own][0], min(shares), error, others


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1710)
    parser.add_argument("--trials", type=int, default=12)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    for name, source in SOURCES.items():
        stat, share, error, others = np.transpose([trial(source, rng) for _ in range(args.trials)])
        print(
            f"{name}: {np.sum(stat > THRESHOLD)} of {args.trials} found, with a stat of "
            f"{stat.min():.1f} to {stat.max():.1f}. The worse detector's SNR is {share.mean():.0%} "
            f"of the optimal (least {share.min():.0%}). The chirp mass is off by up to "
            f"{np.nanmax(np.abs(error)):.2%}. The loudest other event has {others.max():.1f}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
