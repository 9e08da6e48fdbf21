"""The first pass: where one detector has excess power, at any resolution in time and frequency."""

import functools
from dataclasses import dataclass

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from hybridsearch.burst.chirplets import FRAME, RATE, REACH, Chirplet, first_pass
from hybridsearch.burst.frames import inverse_transform
from hybridsearch.columns import Columns

_LEAST_POWER = 22.5  # the SNR² of a seed at 100 Hz; noise gives one every few seconds
_BLOCK = 8 * RATE  # samples in each transform
_MARGIN = round(REACH * RATE)  # at each end of it, that the transform spoils
_WIDTHS = 3.6  # to each side of a chirplet's centre, that are filtered
_SAMPLES_PER_BANDWIDTH = 7.5  # at least; a peak's SNR² then loses under 6% on average
_TIME_BIN = RATE // 4  # samples
_SEEDS_PER_BIN = 3


@dataclass(frozen=True, eq=False)
class Seeds(Columns):
    sample: np.ndarray
    chirplet: np.ndarray  # its index in `first_pass`
    power: np.ndarray  # its SNR², plus twice its log prior


def find_seeds(white: np.ndarray) -> Seeds:
    """Return the loudest few chirplets in each quarter second of whitened strain that has any."""
    hop = _BLOCK - 2 * _MARGIN
    padded = np.pad(white, (_MARGIN, _MARGIN + -len(white) % hop))
    spectra = fft.rfft(sliding_window_view(padded, _BLOCK)[::hop])
    transform = functools.cache(inverse_transform)

    rows = []
    for index, chirplet in enumerate(first_pass()):
        bins, weights, size = _filter(chirplet)
        least_power = np.float32(_LEAST_POWER - 2 * chirplet.log_prior)
        fill = functools.partial(_multiply, spectra[:, bins], weights)
        for blocks, z in transform(size).of(len(spectra), fill):
            for block, step, power in _peaks(z, least_power):
                if 0 <= (in_block := step * _BLOCK // size - _MARGIN) < hop:
                    sample = (blocks.start + block) * hop + in_block
                    rows.append((sample, index, power + 2 * chirplet.log_prior))
    samples, indices, power = np.reshape(rows, (-1, 3)).T
    seeds = _loudest_in_bins(Seeds(samples.astype(int), indices.astype(int), power))
    return seeds[(seeds.sample >= FRAME // 2) & (seeds.sample <= len(white) - FRAME // 2)]


@functools.cache
def _filter(chirplet: Chirplet) -> tuple[slice, np.ndarray, int]:
    """Return a chirplet's bins in a block's spectrum, its weights, and the size of its series."""
    frequencies = fft.rfftfreq(_BLOCK, 1 / RATE)
    bins = chirplet.bins(frequencies, _WIDTHS)
    spectrum = chirplet.envelope(frequencies[bins]) * chirplet.track(frequencies[bins])
    weights = spectrum.conj() * np.sqrt(2 / _BLOCK) / np.linalg.norm(spectrum)
    wanted = min(_SAMPLES_PER_BANDWIDTH * chirplet.bandwidth / frequencies[1], _BLOCK)
    size = 1 << (max(round(wanted), len(weights)) - 1).bit_length()
    return bins, weights.astype(np.complex64), size


def _multiply(spectra: np.ndarray, weights: np.ndarray, blocks: slice, out: np.ndarray) -> None:
    np.multiply(spectra[blocks], weights, out=out[:, : len(weights)])
    out[:, len(weights) :] = 0


@numba.njit(cache=True, fastmath=True)
def _peaks(z: np.ndarray, least_power: np.float32) -> list[tuple[int, int, float]]:
    """Return the row, the column and the |z|² of each local maximum above `least_power`."""
    peaks, power = [], np.empty(z.shape[1], np.float32)
    for row in range(len(z)):
        loud = 0
        for i in range(len(power)):
            power[i] = z[row, i].real * z[row, i].real + z[row, i].imag * z[row, i].imag
            loud += power[i] > least_power
        for i in range(1, len(power) - 1 if loud else 0):
            if power[i] > max(least_power, power[i - 1]) and power[i] >= power[i + 1]:
                peaks.append((row, i, float(power[i])))
    return peaks


def _loudest_in_bins(seeds: Seeds) -> Seeds:
    seeds = seeds[np.lexsort((-seeds.power, seeds.sample // _TIME_BIN))]
    time_bin = seeds.sample // _TIME_BIN
    return seeds[np.arange(len(seeds)) - time_bin.searchsorted(time_bin) < _SEEDS_PER_BIN]
