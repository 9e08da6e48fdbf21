"""The SNR of any waveform near an event's template, at the cost of a few dozen frequencies.

The data are multiplied by the template's conjugate phase. A similar waveform differs from that by
a smooth factor, so the product can be summed onto a few nodes beforehand (relative binning; Zackay
et al., arXiv:1806.08792).
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft, sparse

from hybridsearch.filtering.filters import UNIT_ASD
from hybridsearch.filtering.stream import Stream
from hybridsearch.followup.track import Track
from hybridsearch.followup.waveform_table import nodes_between, waveforms
from hybridsearch.physics.band import Band

SERIES_RATE = 4096  # Hz, of the template's SNR series
SERIES_REACH = 128  # samples of it to each side of the event
_SERIES_BIN = 2  # Hz, into which the data are summed to make that series
_AFTER = 1  # s of data after the event
_LEAST_DURATION = 4  # s of data in all, which the whitening filter needs
# Nodes are 5% apart, and 2.5% for long templates, whose neighbours part from them faster.
_STRIDE, _LONG_STRIDE = 2, 1
_LAGS = np.linspace(-1.5, 1.5, 11)  # at which a waveform's peak is sought, over 2 pi its bandwidth
_TREND_BAND = 300.0  # Hz; above it a little power, far out of phase, would dominate the trend


@dataclass(frozen=True, eq=False)
class EventData:
    """What the detectors' data around an event say about waveforms like its template."""

    nodes: np.ndarray  # Hz
    amplitude: np.ndarray  # (nodes,), the template's, face-on at 1 Mpc and over `UNIT_ASD`
    phase: np.ndarray  # (nodes,), the template's
    weights: np.ndarray  # (detectors, nodes), 4 df / PSD
    products: np.ndarray  # (detectors, nodes), 4 df data exp(-i phase) / PSD, at each one's peak
    series: np.ndarray  # (detectors, 2 SERIES_REACH + 1), the template's complex SNR
    centres: np.ndarray  # (detectors,), the time of the middle of each series, in s

    @classmethod
    def of(cls, streams: Sequence[Stream], template: int, samples: np.ndarray) -> Self:
        """Return the data around a template that peaks at one of the `samples` in each stream."""
        filters, rate = streams[0].filters, streams[0].sample_rate
        part, band = filters.part, filters.band
        needed = max(part.duration[template] + _AFTER, _LEAST_DURATION)
        seconds = 2 ** int(np.ceil(np.log2(needed)))
        stride = _LONG_STRIDE if part.is_long else _STRIDE
        nodes, frequencies, onto_nodes = _grids(band, seconds, stride)

        tracks = [Track(s, template, at) for s, at in zip(streams, samples.tolist(), strict=True)]
        amplitude = (tracks[0].amplitude(nodes) / UNIT_ASD).astype(np.float32)
        dechirp = _phasor(-tracks[0].phase(frequencies).astype(np.float32))

        weights, products, series = [], [], []
        for track in tracks:
            inverse_psd, overwhitened = _spectra(track, seconds, track.gain(nodes) @ onto_nodes)
            presence = track.presence(nodes)
            weights.append(onto_nodes @ inverse_psd * presence)
            product = overwhitened * dechirp
            sigma = np.sqrt(weights[-1] @ amplitude**2)
            series.append(_snr_series(product * (amplitude @ onto_nodes), seconds) / sigma)
            to_peak = np.exp(2j * np.pi * nodes * _peak_lag(series[-1], rate))
            products.append(onto_nodes @ product * to_peak * presence)
        arrays = np.array(weights), np.array(products), np.array(series)
        return cls(nodes, amplitude, tracks[0].phase(nodes), *arrays, samples / rate)

    @property
    def sigma(self) -> np.ndarray:
        """The template's optimal SNR in each detector, overhead and face-on at 1 Mpc."""
        return np.sqrt(self.weights @ self.amplitude**2)

    def aligned_waveforms(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return amplitudes, and phases less the template's, after the shifts that fit it best."""
        amplitude, phase = waveforms(sources, self.nodes)
        phase = np.subtract(phase, self.phase, out=np.empty_like(amplitude))  # in single precision
        return amplitude, phase - (phase @ (self._trends * self._shares).T) @ self._trends

    def power(self, amplitude: np.ndarray, phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the peak network SNR² of aligned waveforms, and their optimal SNR at 1 Mpc.

        Each detector has its own amplitude and phase, and the delays between them are held.
        """
        variance = amplitude**2 @ self.weights.T.astype(np.float32) + np.float32(1e-12)
        overlaps = (amplitude * _phasor(-phase)) @ self._lagged_products
        by_detector = np.abs(overlaps).reshape(*variance.shape, len(_LAGS)) ** 2
        by_lag = np.einsum("ndl,nd->nl", by_detector, 1 / variance)
        return _interpolated_peak(by_lag), np.sqrt(variance.sum(axis=1))

    def positions(self, amplitude: np.ndarray, phase: np.ndarray) -> np.ndarray:
        """Return vectors for aligned waveforms, whose squared distance is twice their mismatch."""
        whitened = amplitude * np.sqrt(self.weights.sum(axis=0))
        length = np.linalg.norm(whitened, axis=-1, keepdims=True) + 1e-12
        return np.concatenate([whitened / length, phase * np.sqrt(self._shares)], axis=-1)

    @functools.cached_property
    def _shares(self) -> np.ndarray:
        """The share of the template's SNR² at each node, fading out above `_TREND_BAND`."""
        fading = np.exp(-((self.nodes / _TREND_BAND) ** 2))
        power = self.weights.sum(axis=0) * self.amplitude**2 * fading
        return (power / power.sum()).astype(np.float32)

    @functools.cached_property
    def _bandwidth(self) -> float:
        """The standard deviation of frequency under `_shares`, in Hz."""
        return max(np.sqrt(self._shares @ (self.nodes - self._shares @ self.nodes) ** 2), 1)

    @functools.cached_property
    def _trends(self) -> np.ndarray:
        """What shifts in phase and time add to a phase, orthonormal under `_shares`; (2, nodes)."""
        slope = (self.nodes - self._shares @ self.nodes) / self._bandwidth
        return np.array([np.ones_like(slope), slope], np.float32)

    @functools.cached_property
    def _lagged_products(self) -> np.ndarray:
        """The products at each of `_LAGS`, shape (nodes, detectors times lags)."""
        shifts = np.exp(1j * np.outer(self.nodes / self._bandwidth, _LAGS))
        lagged = self.products.T[:, :, None] * shifts[:, None]
        return lagged.reshape(len(self.nodes), -1).astype(np.complex64)


@functools.lru_cache(maxsize=32)
def _grids(
    band: Band, seconds: int, stride: int
) -> tuple[np.ndarray, np.ndarray, sparse.csr_array]:
    """Return the nodes, the frequencies of a real FFT, and the matrix of linear interpolation.

    The matrix has the shape (nodes, frequencies), and is zero outside the band.
    """
    nodes = nodes_between(band.f_lower, band.f_upper, stride)
    frequencies = np.arange(0, band.sample_rate / 2, 1 / seconds)
    bins = np.flatnonzero((frequencies >= band.f_lower) & (frequencies <= band.f_upper))
    place = np.interp(frequencies[bins], nodes, np.arange(len(nodes)))
    below = np.minimum(place.astype(int), len(nodes) - 2)
    shares = np.r_[below + 1 - place, place - below].astype(np.float32)
    entries = np.r_[below, below + 1], np.r_[bins, bins]
    return nodes, frequencies, sparse.csr_array((shares, entries), (len(nodes), len(frequencies)))


def _spectra(track: Track, seconds: int, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return 4 df / PSD, and that times the strain's spectrum, with time zero at the track's peak.

    `gain` is the drift correction's at each frequency. Whitened strain begins and ends with zeros,
    which are repeated beyond its ends.
    """
    data, rate = track.stream.data, track.stream.sample_rate
    offsets = np.r_[0 : _AFTER * rate, (_AFTER - seconds) * rate : 0]
    white = fft.rfft(data.white.take(track.sample + offsets, mode="clip"))[:-1] / np.sqrt(2 * rate)
    inverse_asd = (
        track.stream.matched.norms.response_at(seconds)[:-1] * gain * (UNIT_ASD / data.asd)
    )
    return 4 / seconds * inverse_asd**2, 4 / seconds * inverse_asd * white


def _snr_series(product: np.ndarray, seconds: int) -> np.ndarray:
    """Return the inverse transform of a spectrum of `seconds`, within `SERIES_REACH` of zero."""
    lags = np.arange(-SERIES_REACH, SERIES_REACH + 1)
    binned = product.reshape(-1, _SERIES_BIN * seconds).sum(axis=1)
    series = fft.ifft(binned, SERIES_RATE // _SERIES_BIN, norm="forward")[lags]
    first_bin_centre = (_SERIES_BIN - 1 / seconds) / 2
    return series * np.exp(2j * np.pi * first_bin_centre * lags / SERIES_RATE)


def _peak_lag(series: np.ndarray, rate: int) -> float:
    """Return the seconds from an SNR series' middle to its peak, within a sample of `rate`."""
    reach = SERIES_RATE // rate
    near = np.abs(series[SERIES_REACH - reach : SERIES_REACH + reach + 1])
    return (int(near.argmax()) - reach) / SERIES_RATE


def _phasor(angle: np.ndarray) -> np.ndarray:
    """Return exp(i angle) in single precision, many times faster than `np.exp` does."""
    phasor = np.empty(angle.shape, np.complex64)
    phasor.real, phasor.imag = np.cos(angle), np.sin(angle)
    return phasor


def _interpolated_peak(series: np.ndarray) -> np.ndarray:
    """Return the summit of a parabola through the highest three points of each row."""
    three = series[:, 1:-1].argmax(axis=1) + np.arange(3)[:, None]
    before, top, after = series[np.arange(len(series)), three].astype(float)
    curvature = np.maximum(2 * top - before - after, np.abs(after - before) + 1e-9)
    return top + (after - before) ** 2 / (8 * curvature)
