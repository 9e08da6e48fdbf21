"""Strain made without LAL: O3-like noise, the bank's stored waveforms, and blips."""

import functools

import numpy as np
from scipy import fft
from scipy.interpolate import CubicSpline

from hybridsearch.bank.bank import Bank
from hybridsearch.conditioning.ramps import ramp
from hybridsearch.physics.glitch_shapes import glitch_amplitude
from hybridsearch.physics.noise_curves import TYPICAL_O3, noise_curve
from hybridsearch.simulation.noise import RATE, GaussianNoise
from hybridsearch.strain.series import ArraySeries

SPACING = 27  # s between signals
_LENGTH, _PEAK = 16, 14  # s, of a signal and up to its peak
_FREQUENCIES, _CURVE = fft.rfftfreq(_LENGTH * RATE, 1 / RATE), noise_curve(TYPICAL_O3)
_RESPONSE = {"H1": 1, "L1": -0.9, "V1": 0.3j}
_bank = functools.cache(Bank.read)


def make_strain(start, seconds, seed, network=("H1", "L1"), snr=None, glitches=0):
    """Series, and the times of mergers whose SNR in H1 is log-uniform over the range `snr`."""
    rng, bank = np.random.default_rng([seed, start]), _bank().parts[0]
    noise = [GaussianNoise.between(name, start, start + seconds, _CURVE, seed) for name in network]
    strain = {series.detector: series.read(0, series.length) for series in noise}
    times = np.arange(20, seconds - 10, SPACING) if snr else np.zeros(0, int)
    chance = bank.prior**0.25
    for time in times:
        template = rng.choice(len(bank), p=chance / chance.sum())
        loudness = np.exp(rng.uniform(*np.log(snr)) + 2j * np.pi * rng.random())
        for name, samples in strain.items():
            _add(samples, time, _waveform(bank, template), loudness * _RESPONSE[name])
    for place in rng.choice(seconds // SPACING, glitches):
        blip = glitch_amplitude(_FREQUENCIES[1:], rng.uniform(20, 80), rng.uniform(1, 4))
        samples, loudness = strain[rng.choice(network)], 10 ** rng.uniform(1, 2.5)
        _add(samples, 20 + SPACING * place + rng.integers(-5, -2), np.r_[0, blip], loudness)
    series = [ArraySeries(name, start, RATE, len(x), x) for name, x in strain.items()]
    return series, start + times


def _waveform(bank, template):
    nodes, within = bank.inner_product.frequencies, np.maximum(_FREQUENCIES, bank.band.f_lower)
    phase = CubicSpline(np.log(nodes), bank.phase[template])(np.log(within))
    phase += 2 * np.pi * _FREQUENCIES * bank.merger_time[template]
    amplitude = np.interp(_FREQUENCIES, nodes, bank.amplitude[template])
    return amplitude * np.exp(1j * phase) * ramp(_FREQUENCIES, nodes[0], nodes[0] + 2)


def _add(samples, time, spectrum, snr):
    sigma = np.sqrt(4 / _LENGTH * np.sum(np.abs(spectrum) ** 2 / _CURVE(_FREQUENCIES)))
    late = np.exp(-2j * np.pi * _FREQUENCIES * _PEAK)
    first = (time - _PEAK) * RATE
    samples[first : first + _LENGTH * RATE] += RATE * fft.irfft(spectrum * late * snr / sigma)
