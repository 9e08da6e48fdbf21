"""Random glitch shapes, as whitened spectra of any scale.

A spectrum is the real FFT of `DURATION` seconds with the glitch around the first sample. It holds
the first so many of `FREQUENCIES`, and is zero above them. Ranges are 5th to 95th percentiles,
set to give Gravity Spy's peak frequencies in O3 and the `gbw` of antiglitch's fits.
"""

import functools

import numpy as np
from numpy.random import Generator
from scipy import fft

from hybridsearch.physics.glitch_shapes import glitch_amplitude
from hybridsearch.physics.noise_curves import TYPICAL_O3, noise_curve

DURATION = 8  # s
_RATE = 2048  # Hz
_SLOW_RATE = 256  # Hz; enough for scattered light
FREQUENCIES = fft.rfftfreq(DURATION * _RATE, 1 / _RATE)
_COARSE = np.geomspace(12, _RATE / 2, 257)  # Hz; resolves the spectrum of one pulse


def blip(rng: Generator) -> np.ndarray:
    """A few milliseconds of broad band, at times doubled or with a low-frequency foot."""
    spectrum = _pulse(rng, _spread(rng, 85, 430), _spread(rng, 0.25, 3.5))
    return spectrum + _companions(rng, rng.poisson(0.4), (40, 300), within=0.03)


def tomte(rng: Generator) -> np.ndarray:
    """A cycle or two at low frequency, much like a very heavy merger."""
    spectrum = _pulse(rng, _spread(rng, 26, 49), _spread(rng, 1.1, 6))
    return spectrum + _companions(rng, rng.poisson(0.4), (25, 80), within=0.04)


def koi_fish(rng: Generator) -> np.ndarray:
    """A broad pulse with fins at low frequency."""
    spectrum = _pulse(rng, _spread(rng, 32, 333), _spread(rng, 0.3, 5))
    return spectrum + _companions(rng, rng.integers(1, 4), (22, 100), within=0.04)


def very_loud(rng: Generator) -> np.ndarray:
    """A jolt of one or more pulses, and a rumble that dies away."""
    jolt = _pulse(rng, _spread(rng, 25, 250), _spread(rng, 0.3, 3))
    jolt += _companions(rng, rng.poisson(1.5), (20, 200), within=0.15)
    t = _times(_RATE)
    envelope = np.exp(-np.abs(t) / np.where(t < 0, 0.01, min(_spread(rng, 0.02, 0.3), 0.4)))
    rumble = fft.rfft(envelope * rng.standard_normal(len(t)))
    rumble *= np.abs(_pulse(rng, _spread(rng, 20, 120), _spread(rng, 0.5, 4)))
    return jolt + _spread(rng, 0.02, 0.6) * _unit(rumble)


def slow_scattering(rng: Generator) -> np.ndarray:
    """An arch seconds long, stacked with those of light that bounced more or fewer times."""
    t, top, bounces = _times(_SLOW_RATE), _spread(rng, 19.5, 35), rng.integers(2, 7)
    length, skew = min(_spread(rng, 1.8, 5.5), 6.5), rng.normal(0, 0.1)
    series = _arch(rng, t, top, length, skew)
    for other in bounces + np.array([-1, 1, 2]):
        if rng.random() < 0.5:
            series += rng.uniform(0.1, 0.7) * _arch(rng, t, top * other / bounces, length, skew)
    return fft.rfft(series)


def fast_scattering(rng: Generator) -> np.ndarray:
    """A train of short, uneven arches, a few each second."""
    t, top, period = _times(_SLOW_RATE), _spread(rng, 25, 47), min(_spread(rng, 0.17, 0.6), 0.8)
    count = rng.integers(1, 8)
    heights = np.sort(rng.lognormal(0, 0.8, count))[::-1]
    places = rng.permutation(count) + rng.normal(0, 0.05, count)
    series = np.zeros_like(t)
    for height, centre in zip(heights, (places - places[0]) * min(period, 3 / count), strict=True):
        length = period * rng.uniform(0.9, 1.6)
        series += height * _arch(rng, t - centre, top * rng.lognormal(0, 0.07), length, 0)
    return fft.rfft(series)


def whistle(rng: Generator) -> np.ndarray:
    """A radio-frequency beat note that sweeps through the band in a line, a V or a W."""
    peak = np.inf
    while peak > 0.93 * _RATE / 2:  # the others are out of band
        peak = _spread(rng, 269, 1822)
    t, width = _times(_RATE), min(_spread(rng, 0.015, 0.4), 0.7)
    slope, bend = rng.normal(0, 0.4, 2)
    beat = peak * (1 + slope * t / width + bend * (t / width) ** 2)
    envelope = np.exp(-(np.abs(t / width) ** rng.uniform(1, 2)))
    envelope *= np.clip((_RATE / 2 - np.abs(beat)) / 50, 0, 1)
    return fft.rfft(_tone(rng, beat, envelope, _RATE))


def _pulse(rng: Generator, peak: float, gbw: float) -> np.ndarray:
    """The antiglitch model in O3's noise, loudest per octave near `peak` (Hz), and distorted."""
    x, asd = np.log(_COARSE), _typical_asd()
    below, above = np.interp(np.log(peak) + np.array([-0.25, 0.25]), x, np.log(asd))
    f0 = peak * np.exp((2 * (above - below) - 0.5) / gbw)
    waves = np.cos(np.outer(x, rng.uniform(1, 6, 4)) + rng.uniform(0, 2 * np.pi, 4))
    ripple = waves @ (rng.normal(0, 0.1, 4) + 1j * rng.normal(0, 0.2, 4)) * rng.exponential()
    phase = np.pi * rng.integers(2) + rng.normal(0, 0.7)  # the fits gather at 0 and pi
    ripple += 1j * (phase - 2 * np.pi * _COARSE * rng.random() / _RATE)  # falls between samples
    coarse = glitch_amplitude(_COARSE, f0, np.array(gbw)) / asd * np.exp(ripple)
    return _unit(np.interp(FREQUENCIES, _COARSE, coarse, left=0))


def _companions(
    rng: Generator, count: int | np.integer, peaks: tuple[float, float], within: float
) -> np.ndarray:
    """Weaker pulses, some `within` seconds before or after the main one."""
    total = np.zeros(len(FREQUENCIES), complex)
    for _ in range(count):
        delay = np.exp(-2j * np.pi * FREQUENCIES * rng.normal(0, within))
        pulse = _pulse(rng, _spread(rng, *peaks), _spread(rng, 0.5, 6))
        total += min(_spread(rng, 0.08, 0.7), 0.9) * delay * pulse
    return total


def _arch(rng: Generator, t: np.ndarray, top: float, length: float, skew: float) -> np.ndarray:
    """Fringes from a surface that swings for `length` seconds, reaching `top` Hz at t = 0."""
    x = np.clip(2 * t / length, -1, 1)
    speed = np.cos(np.pi / 2 * (x + skew * x**2 * (1 - x**2)))
    fringes = top * speed
    envelope = np.abs(speed) ** rng.uniform(2, 8) * np.exp(rng.normal(0, 0.7) * x)
    return _tone(rng, fringes, envelope * (fringes < _SLOW_RATE / 2), _SLOW_RATE)


def _tone(rng: Generator, frequency: np.ndarray, envelope: np.ndarray, rate: int) -> np.ndarray:
    """A sinusoid of changing frequency (Hz), at `_times`."""
    cycles = fft.ifftshift(np.cumsum(fft.fftshift(frequency))) / rate + rng.random()
    return envelope * np.sin(2 * np.pi * (cycles - np.rint(cycles)).astype(np.float32))


def _spread(rng: Generator, low: float, high: float) -> float:
    """A log-normal number with these 5th and 95th percentiles, cut at the 1st and 99th."""
    while abs(z := rng.standard_normal()) > 2.33:
        pass
    return float(np.sqrt(low * high) * (high / low) ** (z / 3.1))


def _unit(spectrum: np.ndarray) -> np.ndarray:
    return spectrum / np.linalg.norm(spectrum)


@functools.cache
def _times(rate: int) -> np.ndarray:
    """Seconds from the glitch, in the FFT's order."""
    return fft.fftfreq(DURATION * rate, 1 / DURATION)


@functools.cache
def _typical_asd() -> np.ndarray:
    return np.sqrt(noise_curve(TYPICAL_O3)(_COARSE.clip(max=1023)))
