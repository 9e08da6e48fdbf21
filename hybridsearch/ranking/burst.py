"""What a search without templates, such as cWB, would measure of a candidate in two detectors."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hybridsearch.burst.pixels import BRIEF, BRIGHT, pixel_frequencies, pixels
from hybridsearch.burst.properties import mean_and_spread
from hybridsearch.filtering.stream import Stream

_BEFORE, _AFTER = 9 / 32, 5 / 32  # s of strain around the candidate


@dataclass(frozen=True, eq=False)
class Burst:
    """Measures of the pixels that are bright in the network, each of shape (n,)."""

    coherent_energy: np.ndarray  # that one waveform explains, at any relative amplitude and phase
    residual_energy: np.ndarray  # that it leaves
    central_frequency: np.ndarray  # Hz
    bandwidth: np.ndarray  # Hz, a standard deviation
    duration: np.ndarray  # s, likewise

    @property
    def network_correlation(self) -> np.ndarray:
        """The coherent energy's share of the two."""
        return self.coherent_energy / (self.coherent_energy + np.abs(self.residual_energy) + 1)


def pixels_near(stream: Stream, samples: np.ndarray) -> np.ndarray:
    """Return the complex, brief pixels around each sample, shape (n, times, frequencies)."""
    before, after, size = (round(time * stream.sample_rate) for time in (_BEFORE, _AFTER, BRIEF))
    return pixels(sliding_window_view(stream.data.white, before + after)[samples - before], size)


def measure_burst(first: np.ndarray, second: np.ndarray) -> Burst:
    """Measure two detectors' `pixels_near`, which are aligned in time.

    The bright pixels give a 2 x 2 matrix of the detectors' energies and cross terms. The residual
    energy is its smaller eigenvalue, and the coherent energy is the part of the larger one that
    comes from the cross terms.
    """
    power = np.abs(first) ** 2 + np.abs(second) ** 2
    is_kept = _bright_clusters(power)

    def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.sum(a * b.conj() * is_kept, axis=(1, 2))

    first_energy, second_energy = product(first, first).real, product(second, second).real
    cross = np.abs(product(first, second))
    eigenvalue_gap = np.hypot(first_energy - second_energy, 2 * cross) + 1e-6

    excess = (power - 2) * is_kept + 1e-9
    times = np.arange(1, power.shape[1] + 1) * BRIEF / 2 - _BEFORE
    frequency, bandwidth = mean_and_spread(pixel_frequencies(power, BRIEF), excess.sum(axis=1))
    return Burst(
        coherent_energy=2 * cross**2 / eigenvalue_gap,
        residual_energy=(first_energy + second_energy - eigenvalue_gap) / 2,
        central_frequency=frequency,
        bandwidth=bandwidth,
        duration=mean_and_spread(times, excess.sum(axis=2))[1],
    )


def _bright_clusters(power: np.ndarray) -> np.ndarray:
    """Return which pixels are bright, and either have a bright neighbour or are very bright."""
    padded = np.pad(power, ((0, 0), (1, 1), (1, 1)))
    brightest_neighbour = np.maximum.reduce(
        [padded[:, :-2, 1:-1], padded[:, 2:, 1:-1], padded[:, 1:-1, :-2], padded[:, 1:-1, 2:]]
    )
    return (power > BRIGHT) & (power + brightest_neighbour > 3 * BRIGHT)
