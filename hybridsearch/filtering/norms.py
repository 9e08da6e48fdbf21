"""The templates' normalisations, which turn the filters' outputs into SNRs in given noise."""

import functools

import numpy as np

from hybridsearch.bank.expansion import Curves, weighted_squares
from hybridsearch.bank.matches import node_weights
from hybridsearch.conditioning.whitening import Whitener
from hybridsearch.filtering.filters import Filters
from hybridsearch.filtering.shapes import GlitchShapes, halfway_factor

# A short transform leaks up to this share of the best filter's output into every other. That is all
# the output of a template whose band a high-pass has removed.
_LEAKAGE = 0.01


class Norms:
    """What depends on the templates and on one detector's PSD, relative to `Whitener.asd`.

    Attributes
    ----------
    response
        The whitening filter's, at the frequencies of a real FFT of `Filters.block` seconds.
    weights
        The weights of the inner product, 4 df / PSD, shape (nodes,).
    scale
        The factor that makes a filter's output an SNR, shape (templates,).
    halfway
        The factor with which `Backend.peaks` interpolates that output, shape (templates,).
    coarse_scale, coarse_halfway
        The same two for the coarse templates.
    bandwidth
        The standard deviation of frequency in each whitened template, in Hz; shape (templates,).
    shapes
        The glitch shapes in this noise.
    """

    def __init__(self, filters: Filters, whitener: Whitener) -> None:
        self.filters = filters
        self.response = whitener.response(filters.block * filters.sample_rate).astype(np.float32)
        frequencies = np.arange(len(self.response)) / filters.block
        self.weights = node_weights(filters.nodes, frequencies, self.response**2)

        self.scale, self.halfway = self._scale_and_halfway(
            filters.amplitude, self.weights, 0, filters.complex_rate
        )
        coarse = filters.coarse
        f_start = coarse.bins.start / coarse.duration
        self.coarse_scale, self.coarse_halfway = self._scale_and_halfway(
            coarse.amplitude, self.weights * coarse.in_band, f_start, coarse.rate
        )
        self.bandwidth = self._bandwidth()
        self.shapes = GlitchShapes(filters.backend, self.response, filters.block, filters.band)

    def response_at(self, seconds: int) -> np.ndarray:
        """Return the whitening filter's response at the frequencies of a real FFT of `seconds`."""
        if seconds > self.filters.block:
            places = (
                np.arange(seconds * self.filters.complex_rate + 1) * self.filters.block / seconds
            )
            return np.interp(places, np.arange(len(self.response)), self.response)
        return self.response[:: self.filters.block // seconds]

    def power_shares(self, templates: np.ndarray) -> np.ndarray:
        """Return the share of each template's SNR² that lies at each node, shape (n, nodes)."""
        power = self.filters.amplitude[templates] ** 2 * self.weights
        return power / power.sum(axis=1, keepdims=True)

    def share_at(self, templates: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
        """Return the share of each template's SNR² at the nodes counted, which are (n, nodes)."""
        return np.sum(self.power_shares(templates) * is_counted, axis=1)

    def _scale_and_halfway(
        self, amplitude: Curves, weights: np.ndarray, f_start: float, rate: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return those factors for templates with these amplitudes, under weights at the nodes.

        Their outputs hold the frequencies from `f_start`, and are sampled at `rate`; both in Hz.
        """
        angle = 2 * np.pi * (self.filters.nodes - f_start) / rate  # turned in one sample
        turned = weights * np.array([np.ones_like(angle), np.cos(angle), np.sin(angle)])
        variance, real, imag = weighted_squares(amplitude, turned.astype(np.float32))
        correlation = (real + 1j * imag) / variance  # between successive outputs
        variance += _LEAKAGE**2 * variance.max()
        return np.sqrt(2 * self.filters.sample_rate / variance), halfway_factor(correlation)

    def _bandwidth(self) -> np.ndarray:
        weights = self.weights * self.filters.nodes ** np.arange(3)[:, None]
        moments = weighted_squares(self.filters.amplitude, weights.astype(np.float32))
        total, first_moment, second_moment = moments
        return np.sqrt(np.maximum(second_moment / total - (first_moment / total) ** 2, 1))


@functools.lru_cache(maxsize=6)
def norms_of(filters: Filters, whitener: Whitener) -> Norms:
    """Return the norms, which are cached because the test of every loud transient needs them."""
    return Norms(filters, whitener)
