"""Strain made without LAL: O3-like noise, a bank's stored waveforms, and blips."""

import functools

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline

from hybridsearch.bank.bank import DEFAULT_BANK, Bank
from hybridsearch.conditioning.ramps import ramp
from hybridsearch.physics.glitch_shapes import glitch_amplitude
from hybridsearch.physics.noise_curves import TYPICAL_O3, noise_curve
from hybridsearch.simulation.noise import RATE, GaussianNoise
from hybridsearch.strain.series import ArraySeries

SPACING = 27  # s between signals
_SHORTEST, _AFTER = 16, 2  # s in the transform of a signal, and after its peak
_CURVE = noise_curve(TYPICAL_O3)
_RESPONSE = {"H1": 1, "L1": -0.9, "V1": 0.3j}
_bank = functools.cache(Bank.read)


def make_strain(
    start, seconds, seed, network=("H1", "L1"), snr=None, glitches=0, bank=DEFAULT_BANK
):
    """Series, and the times of mergers whose SNR in H1 is log-uniform over the range `snr`.

    The mergers are templates from each part of the bank in turn.
    """
    rng = np.random.default_rng([seed, start])
    noise = [GaussianNoise.between(name, start, start + seconds, _CURVE, seed) for name in network]
    strain = {series.detector: series.read(0, series.length) for series in noise}
    times = np.arange(20, seconds - 10, SPACING) if snr else np.zeros(0, int)
    for number, time in enumerate(times):
        part = _bank(bank).parts[number % len(_bank(bank).parts)]
        chance = part.prior**0.25
        waveform = _waveform(part, rng.choice(len(part), p=chance / chance.sum()))
        loudness = np.exp(rng.uniform(*np.log(snr)) + 2j * np.pi * rng.random())
        for name, samples in strain.items():
            _add(samples, time, waveform, loudness * _RESPONSE[name])
    for place in rng.choice(seconds // SPACING, glitches):
        blip = glitch_amplitude(_frequencies(_SHORTEST)[1:], rng.uniform(20, 80), rng.uniform(1, 4))
        samples, loudness = strain[rng.choice(network)], 10 ** rng.uniform(1, 2.5)
        _add(samples, 20 + SPACING * place + rng.integers(-5, -2), np.r_[0, blip], loudness)
    series = [ArraySeries(name, start, RATE, len(x), x) for name, x in strain.items()]
    return series, start + times


def _frequencies(seconds):
    return fft.rfftfreq(seconds * RATE, 1 / RATE)


def _waveform(part, template):
    """The spectrum of a template that merges at time zero, in a transform that holds all of it."""
    seconds = max(2 ** int(np.ceil(np.log2(part.duration[template] + 2 * _AFTER))), _SHORTEST)
    nodes, frequencies = part.inner_product.frequencies, _frequencies(seconds)
    within = np.clip(frequencies, nodes[0], nodes[-1])
    phase = CubicSpline(np.log(nodes), part.phase[template])(np.log(within))
    phase += 2 * np.pi * frequencies * part.merger_time[template]
    amplitude = np.interp(frequencies, nodes, part.amplitude[template], right=0)
    return amplitude * np.exp(1j * phase) * ramp(frequencies, nodes[0], nodes[0] + 2)


def _add(samples, time, spectrum, snr):
    """Add a signal that peaks at a whole second, without what comes before the samples."""
    seconds = 2 * (len(spectrum) - 1) // RATE
    sigma = np.sqrt(4 / seconds * np.sum(np.abs(spectrum) ** 2 / _CURVE(_frequencies(seconds))))
    signal = np.roll(RATE * fft.irfft(spectrum * snr / sigma), -_AFTER * RATE)
    stop = (time + _AFTER) * RATE
    samples[max(stop - len(signal), 0) : stop] += signal[-stop:]
