"""The strain that a merger or a burst leaves in a detector.

A chirp spends long at low frequencies and little time at high ones. So IMRPhenomXPHM is made as a
sum of overlapping frequency bands, each sampled only as finely as its own duration needs. Any other
model comes from LAL's time-domain generator, as one band. A burst is one band too.

A long signal, such as that of neutron stars, is made in bands for some more models, and only from
the time at which its quadrupole nears `f_lower`. Its higher modes pass that frequency far earlier.
"""

import bisect
import dataclasses
import functools
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import lal
import lalsimulation
import numpy as np
from scipy import fft, special

from hybridsearch.physics.bursts import Burst
from hybridsearch.physics.detectors import DETECTORS
from hybridsearch.physics.mergers import Merger
from hybridsearch.physics.noise_curves import NoiseCurve
from hybridsearch.physics.waveforms import Real, chirp_mass, chirp_time

_BANDED = "IMRPhenomXPHM"
_BANDED_IF_LONG = re.compile(r"IMRPhenom(D|Pv2|XAS|XP)(_NRTidal(v[23])?)?")  # only the quadrupole
_ALL_MODES = ((2, 2), (2, 1), (3, 3), (3, 2), (4, 4))  # of the model that is always banded
_LONG = 16.0  # s from `f_lower`; the challenge's signals last up to 11
_LONG_ONSET = 0.97  # of `f_lower`, where a long signal begins to rise
_BAND_RATIO = 1.5  # of the frequencies at which neighbouring bands begin
_FADE = 0.25  # one band gives way to the next over this fraction of the frequency
_RINGING = 12  # cycles of its lowest frequency by which fading lengthens a band at each end
_SHORTEST = 0.1  # s; a band that chirps for less than this is the last
_BURST_FADE = 0.25  # s over which a burst that does not end at zero is brought there
_BURST_GRAIN = 16  # a burst's band lasts a whole number of 1/16 s, and so of samples at any rate
# The seconds that `add_signal` reaches beyond a burst, with the delay across the Earth.
BURST_MARGIN = _BURST_FADE + 2 / _BURST_GRAIN
_SNR_RATE = 2048  # Hz; SNRs are summed up to half of this
# A chirp's amplitude is smooth, so a few frequencies stand for the bins around them. A long one
# needs more, because it precesses many times.
_SNR_BINS, _LONG_SNR_BINS, _PSD_STEPS = 128, 1024, 4096

Signal = Merger | Burst


@dataclass(frozen=True)
class _Band:
    """Part of a signal that lasts `size` samples, `lead` of them before the merger."""

    size: int
    lead: int
    bins: np.ndarray  # of a transform of that size
    spectra: np.ndarray  # h+ and hx in those bins, as a discrete transform, merging at zero


def response(signal: Signal, detector: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return F+, Fx and the delay (s) after the Earth's centre, at `tc`."""
    longitude = signal.ra - lal.GreenwichMeanSiderealTime(signal.tc)
    return DETECTORS[detector].response(*np.array([signal.dec, longitude, signal.polarization]))


def add_signal(
    samples: np.ndarray, signal: Signal, detector: str, rate: int, epoch: float, first: int
) -> None:
    """Add the signal to samples of which the n-th is at GPS time `epoch + (first + n) / rate`."""
    f_plus, f_cross, delay = response(signal, detector)
    arrival = (signal.tc - epoch + delay) * rate
    for band in _bands(signal, rate):
        begin = math.floor(arrival) - band.lead
        target = samples[max(begin - first, 0) : max(begin + band.size - first, 0)]
        if len(target):
            shift = np.exp(-2j * np.pi * (arrival - begin) / band.size * band.bins)
            spectrum = np.zeros(band.size // 2 + 1, np.complex64)
            spectrum[band.bins] = (f_plus * band.spectra[0] + f_cross * band.spectra[1]) * shift
            target += fft.irfft(spectrum, band.size)[max(first - begin, 0) :][: len(target)]


class OptimalSnr:
    """The SNR of a filter that matches a signal exactly, from `f_lower` to 1024 Hz.

    SNR² is 4 times the integral of |h(f)|² / PSD.
    """

    def __init__(self, curves: Mapping[str, NoiseCurve], f_lower: float) -> None:
        self._curves, self._f_lower = curves, f_lower
        self._coarse_bins = self._bins(_SNR_BINS)

    @functools.cached_property
    def _fine_bins(self) -> tuple[np.ndarray, np.ndarray]:
        return self._bins(_LONG_SNR_BINS)

    def _bins(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the centres of bins, and each detector's integral of 4 / PSD over them."""
        edges = np.geomspace(self._f_lower, _SNR_RATE / 2, count + 1)
        fine = np.geomspace(edges[:-1], edges[1:], _PSD_STEPS // count + 1)
        weights = [4 * np.trapezoid(1 / psd(fine), fine, axis=0) for psd in self._curves.values()]
        return np.sqrt(edges[:-1] * edges[1:]), np.array(weights)

    def __call__(self, signal: Signal) -> np.ndarray:
        """Return the SNR in each detector."""
        patterns = np.array([response(signal, detector)[:2] for detector in self._curves])
        if isinstance(signal, Merger) and _is_banded(signal):
            is_long = _is_long(signal.mass1, signal.mass2, signal.f_lower)
            frequencies, weights = self._fine_bins if is_long else self._coarse_bins
            spectra = signal.frequency_domain(frequencies)
            weights = weights * (frequencies >= signal.f_lower)
        else:
            (band,) = _bands(signal, _SNR_RATE)
            spectra, delta_f = band.spectra / _SNR_RATE, _SNR_RATE / band.size
            frequencies = band.bins * delta_f
            lowest = max(self._f_lower, signal.f_lower if isinstance(signal, Merger) else 0)
            psds = np.array([curve(frequencies) for curve in self._curves.values()])
            weights = 4 * delta_f / psds * (frequencies >= lowest)
        return np.sqrt((np.abs(patterns @ spectra) ** 2 * weights).sum(axis=1))


def merger_extent(
    mass1: np.ndarray, mass2: np.ndarray, f_lower: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return bounds on the seconds that `add_signal` reaches before and after `tc`."""
    total = (mass1 + mass2) * lal.MTSUN_SI
    lowest = np.minimum(0.4 * f_lower, 0.8 / (27 * np.pi * total))  # LAL starts at least 9 M apart
    lowest = np.where(_is_long(mass1, mass2, f_lower), _LONG_ONSET * f_lower, lowest)
    ringing = _RINGING / lowest + 1
    return 1.1 * _longest_chirp(mass1, mass2, lowest) + ringing, 1000 * total + ringing


def _is_long(mass1: Real, mass2: Real, f_lower: Real) -> np.ndarray:
    return np.greater(chirp_time(chirp_mass(mass1, mass2), f_lower), _LONG)


def _is_banded(merger: Merger) -> bool:
    if _BANDED_IF_LONG.fullmatch(merger.approximant):
        return bool(_is_long(merger.mass1, merger.mass2, merger.f_lower))
    return merger.approximant == _BANDED


def _longest_chirp(mass1: Real, mass2: Real, frequency: Real) -> Real:
    """Return a bound on the seconds from a frequency of the quadrupole to merger, at any spin."""
    total = (mass1 + mass2) * lal.MTSUN_SI
    return 1.2 * chirp_time(chirp_mass(mass1, mass2), frequency) + 500 * total


def _bands(signal: Signal, rate: int) -> list[_Band]:
    """Return a signal's bands. The latest are kept for the next detector or piece."""
    if isinstance(signal, Burst) or not _is_long(signal.mass1, signal.mass2, signal.f_lower):
        return _short_bands(signal, rate)
    return _long_bands(signal, rate) if _is_banded(signal) else _long_series(signal, rate)


@functools.lru_cache(maxsize=1024)  # about 40 kB each
def _short_bands(signal: Signal, rate: int) -> list[_Band]:
    if isinstance(signal, Burst):
        return [_burst_band(signal, rate)]
    if not _is_banded(signal):
        return [_time_domain_band(signal, rate)]
    highest_m = max(abs(m) for _, m in signal.modes or _ALL_MODES)
    return _frequency_bands(signal, rate, highest_m, *_onset(signal, highest_m))


@functools.lru_cache(maxsize=128)  # up to 1 MB each, from 20 Hz
def _long_bands(merger: Merger, rate: int) -> list[_Band]:
    """Return the bands of each order m of modes, which begins at m / 2 times `f_lower`."""
    orders = {2: merger.mode_array}
    if merger.approximant == _BANDED:
        orders = defaultdict(str)
        for ell, m in merger.modes or _ALL_MODES:
            orders[max(abs(m), 2)] += f"{ell}{m} "
    bands = []
    for m, mode_array in orders.items():
        part = dataclasses.replace(
            merger, mode_array=mode_array, f_ref=merger.f_ref or merger.f_lower
        )
        full = m / 2 * merger.f_lower
        bands += _frequency_bands(part, rate, m, _LONG_ONSET * full, (1 - _LONG_ONSET) * full)
    return bands


@functools.lru_cache(maxsize=16)  # up to 12 MB each, from 20 Hz at 2048 Hz
def _long_series(merger: Merger, rate: int) -> list[_Band]:
    return [_time_domain_band(merger, rate)]


def _burst_band(burst: Burst, rate: int) -> _Band:
    """Return a burst, resampled through its spectrum."""
    waveform = burst.sampled()
    fade, grain = round(_BURST_FADE * waveform.rate), waveform.rate // _BURST_GRAIN
    samples = np.pad(waveform.polarizations, ((0, 0), (fade, fade)), "edge")
    rising = _smooth_step(np.arange(fade) / fade)
    samples[:, :fade] *= rising
    samples[:, -fade:] *= rising[::-1]

    grains = math.ceil(samples.shape[1] / grain)
    size, before = math.ceil(grains * rate / _BURST_GRAIN), (fade + waveform.origin) / waveform.rate
    bins = np.arange(min(size, grains * grain) // 2)
    frequencies = bins * _BURST_GRAIN / grains
    spectra = fft.rfft(samples, grains * grain)[:, bins] * np.exp(2j * np.pi * frequencies * before)
    anti_aliasing = _smooth_step(16 * (1 - 2 * frequencies / rate))
    scale = burst.hrss / waveform.hrss * rate / waveform.rate
    return _Band(size, round(before * rate), bins, scale * anti_aliasing * spectra)


def _time_domain_band(merger: Merger, rate: int) -> _Band:
    start, polarizations = merger.time_domain(rate)
    size = fft.next_fast_len(polarizations.shape[1] + 64, real=True)
    bins = np.arange(size // 2 + 1)
    spectra = fft.rfft(polarizations, size) * np.exp(-2j * np.pi * start * rate / size * bins)
    return _Band(size, 32 - round(start * rate), bins, spectra)


def _frequency_bands(
    merger: Merger, rate: int, highest_m: int, onset: float, width: float
) -> list[_Band]:
    """Return the bands of a spectrum that rises from `onset` over a `width` in Hz."""
    ringdown = 300 * (merger.mass1 + merger.mass2) * lal.MTSUN_SI

    layouts: list[tuple[int, int, np.ndarray, np.ndarray, np.ndarray]] = []
    low = onset
    while low < rate / 2:
        chirp = _longest_chirp(merger.mass1, merger.mass2, 2 * low / highest_m)
        last = chirp < _SHORTEST + 2 * ringdown or low * _BAND_RATIO * (1 + _FADE) > rate / 2
        high = rate if last else low * _BAND_RATIO
        tail = math.ceil((_RINGING / low + ringdown) * rate)
        size = fft.next_fast_len(math.ceil((chirp + _RINGING / low) * rate) + tail, real=True)
        stop = min(high * (1 + _FADE), rate / 2)
        bins = np.arange(math.ceil(low * size / rate), math.ceil(stop * size / rate))
        f = bins * rate / size
        rising = _fade_in(f, low) if layouts else _half_kaiser((f - onset) / width)
        layouts.append((size, size - tail, bins, f, rate * (rising - _fade_in(f, high))))
        low = high

    if not layouts:
        return []
    frequencies = np.unique(np.concatenate([f for *_, f, _ in layouts]))
    spectra = dataclasses.replace(merger, f_ref=merger.f_ref or onset).frequency_domain(frequencies)
    return [
        _Band(size, lead, bins, window * spectra[:, frequencies.searchsorted(f)])
        for size, lead, bins, f, window in layouts
    ]


def _onset(merger: Merger, highest_m: int) -> tuple[float, float]:
    """Return where the spectrum begins to rise towards `f_lower`, and over what width (Hz).

    These follow PyCBC, which made the challenge's signals. It steps down by 1% until the longest
    mode lasts half as long again, goes one step more, and rounds to its own frequency grid.
    """
    masses = merger.mass1 * lal.MSUN_SI, merger.mass2 * lal.MSUN_SI
    total_time = (merger.mass1 + merger.mass2) * lal.MTSUN_SI
    highest = 0.05 / total_time  # Hz; the estimate of the duration fails past merger

    def duration(steps: int) -> float:
        frequency = min(merger.f_lower * 2 / highest_m, highest) * 0.99**steps
        return lalsimulation.SimIMRPhenomDChirpTime(
            *masses, merger.spin1z, merger.spin2z, frequency
        )

    steps = bisect.bisect_left(range(20), 1.5 * duration(0), key=duration)
    start = merger.f_lower * 0.99 ** (steps + 1)
    delta_f = 2.0 ** -math.ceil(math.log2(1.5 * (1.1 * duration(steps) + 5.1)))
    return start // delta_f * delta_f, max((merger.f_lower - start) // delta_f, 1) * delta_f


def _half_kaiser(x: np.ndarray) -> np.ndarray:
    """Return a taper that rises from x = 0 to 1."""
    return special.i0(8 * np.sqrt(1 - (1 - x.clip(0, 1)) ** 2)) / special.i0(8)


def _fade_in(frequencies: np.ndarray, low: float) -> np.ndarray:
    return _smooth_step((frequencies / low - 1) / _FADE)


def _smooth_step(x: np.ndarray) -> np.ndarray:
    """Return 0 up to x = 0 and 1 from x = 1, with two continuous derivatives in between."""
    x = x.clip(0, 1)
    return x - np.sin(2 * np.pi * x) / (2 * np.pi)
