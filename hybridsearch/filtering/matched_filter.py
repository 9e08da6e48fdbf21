"""One detector's SNR series, for any template at any time.

Times are ticks: samples at `RATE` from the start of the data. The complex SNR z has E|z|² = 2 in
noise. A template's time is the one that its phase refers to, `Bank.merger_time` before merger.
"""

import functools

import numba
import numpy as np
from scipy import fft

from hybridsearch.backend.base import SWEEP, Array, FilterSets
from hybridsearch.conditioning.blocks import overlapping, ramp
from hybridsearch.conditioning.resample import F_UPPER, RATE
from hybridsearch.filtering.filters import COMPLEX_RATE, LOW_RATE, SHORT
from hybridsearch.filtering.norms import Norms

_STEP = RATE // LOW_RATE  # ticks between the samples of the low band
_WIDE, _SHARED = 2, 1344  # s of a transform for one row, and the ticks that it can serve
_TAPS = 5  # samples beyond the ends that help to interpolate the odd ticks


class MatchedFilter:
    """Whitened strain with each group's chirp taken out.

    Attributes
    ----------
    series
        On the device, at `COMPLEX_RATE`, with no chirp taken out.
    """

    def __init__(self, norms: Norms, white: np.ndarray) -> None:
        self.norms, self.filters, self.backend = norms, norms.filters, norms.filters.backend
        block, lead, xp = self.filters.block, self.filters.lead, self.backend.xp
        blocks = overlapping(white, block * RATE, range(lead * RATE, (block - 1) * RATE))
        spectra = fft.rfft(blocks)
        spectra *= norms.response
        spectra = xp.asarray(spectra)

        def filtered(chirps: Array, row: int, rate: int) -> Array:
            rows, keep = np.full(len(blocks), row), range(lead * rate, (block - 1) * rate)
            return self.backend.correlate(spectra, chirps, rows, block * rate, keep).ravel()

        plain, low = self.filters.chirps
        self.series = filtered(plain, 0, COMPLEX_RATE)[: len(white) // 2]
        self._low = xp.empty((len(low), len(blocks) * (block - 1 - lead) * LOW_RATE), np.complex64)
        for group in range(len(low)):
            self._low[group] = filtered(low, group, LOW_RATE)

    def spectra(self, groups: np.ndarray, ticks: np.ndarray, seconds: int) -> Array:
        """Transforms of `seconds` of the groups' series, centred on even ticks."""
        size, low_size = seconds * COMPLEX_RATE, seconds * LOW_RATE
        spectra = self.backend.spectra(self.series, ticks // 2 - size // 2, size)
        starts = groups * self._low.shape[1] + ticks // _STEP - low_size // 2
        low = self.backend.spectra(self._low.ravel(), starts, low_size)
        low *= self.backend.xp.asarray(_onto_grid(seconds)[ticks % _STEP // 2])
        spectra[:, :low_size] += low
        return spectra

    def snr(self, rows: np.ndarray, ticks: np.ndarray, reach: int) -> np.ndarray:
        """Each row's z at every tick within `reach`, at most 0.7 s, of an even tick."""
        return self._outputs(rows, ticks, reach, RATE)

    def loudest(self, rows: np.ndarray, ticks: np.ndarray, reach: int) -> np.ndarray:
        """Each row's greatest SNR within `reach` of its tick; cheap for runs of nearby ticks."""
        piece = ticks // _SHARED
        new = np.ones(len(rows), bool)
        new[1:] = (rows[1:] != rows[:-1]) | (piece[1:] != piece[:-1])
        centres, half = _SHARED * piece + _SHARED // 2, (_SHARED // 2 + reach) // 2 + _TAPS + 2
        z = self._outputs(rows[new], centres[new], half, COMPLEX_RATE)
        starts, either_side = ticks - centres + 2 * half - reach, _to_ticks(2).T[1::2].copy()
        return _loudest(z, either_side, np.cumsum(new) - 1, starts, 2 * reach + 1)

    def cell_snr(
        self, cells: np.ndarray, ticks: np.ndarray, reach: int, kept: np.ndarray | None = None
    ) -> np.ndarray:
        """z within an even `reach`, for each cell's rows or those `kept`: (n, rows, times)."""
        rows, half = self.filters.cell_rows[cells], reach // 2 + _TAPS
        spectra = self.spectra(self.filters.group[rows[:, 0]], ticks, SHORT)
        keep = range(SWEEP // 2 - half, SWEEP // 2 + half + 1)
        if kept is None:
            kept = np.indices(rows.shape)[1]
        z = self.backend.samples(spectra, self.filters.cells, cells, kept, keep)
        rows = np.take_along_axis(rows, kept, axis=1)
        z *= self.norms.scale[self.filters.waveform[rows], None]
        return (z.reshape(-1, len(keep)) @ _to_ticks(reach)).reshape(*rows.shape, 2 * reach + 1)

    def cell_peaks(
        self, cells: np.ndarray, ticks: np.ndarray, reach: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The greatest SNR² of each row of a cell within an even `reach`, and its offset."""
        return self._peaks(self.filters.cells, self.filters.cell_rows, cells, ticks, reach)

    def glitch_snr(self, ticks: np.ndarray, reach: int) -> np.ndarray:
        """The greatest SNR of any glitch shape within an even `reach`."""
        sets = self.filters.glitches, self.filters.glitch_rows, np.zeros(len(ticks), int)
        return np.sqrt(self._peaks(*sets, ticks, reach)[0].max(axis=1))

    def _outputs(self, rows: np.ndarray, ticks: np.ndarray, half: int, rate: int) -> np.ndarray:
        """Each row's z at `rate`, for `half` samples to each side of an even tick."""
        distinct, index = np.unique(rows, return_inverse=True)
        ratios = self.filters.ratios(distinct, _WIDE)
        ratios *= self.norms.scale[self.filters.waveform[distinct], None]
        spectra, size = self.spectra(self.filters.group[rows], ticks, _WIDE), _WIDE * rate
        keep = range(size // 2 - half, size // 2 + half + 1)
        z = self.backend.correlate(spectra, self.backend.xp.asarray(ratios), index, size, keep)
        return self.backend.to_host(z)

    def _peaks(
        self, sets: FilterSets, rows: np.ndarray, chosen: np.ndarray, ticks: np.ndarray, reach: int
    ) -> tuple[np.ndarray, np.ndarray]:
        distinct = self.filters.waveform[rows]
        spectra = self.spectra(self.filters.group[rows[chosen, 0]], ticks, SHORT)
        keep = range((SWEEP - reach) // 2, (SWEEP + reach) // 2)
        halfway = self.norms.halfway[distinct]
        power, place = self.backend.peaks(spectra, sets, chosen, halfway, keep, len(keep))
        return power[:, 0] * self.norms.scale[distinct[chosen]] ** 2, place[:, 0] - reach


@functools.cache
def _onto_grid(seconds: int) -> np.ndarray:
    """What makes a low band's transform add to the whole band's, by even tick after a sample."""
    frequencies = np.arange(seconds * LOW_RATE) / seconds
    size = ramp(-frequencies, -LOW_RATE, 10 - LOW_RATE) * COMPLEX_RATE / LOW_RATE
    turn = 2j * np.pi * np.outer(np.arange(0, _STEP, 2) / RATE, frequencies)
    return (size * np.exp(turn)).astype(np.complex64)


@functools.cache
def _to_ticks(reach: int) -> np.ndarray:
    """The matrix that takes samples at `COMPLEX_RATE` to the ticks within `reach`.

    It has the least squared error for a spectrum that falls with frequency, as an SNR's does.
    """
    half, frequencies = reach // 2 + _TAPS, np.arange(0.0, F_UPPER)
    size = 1 / np.maximum(frequencies, 100)[:, None]
    known, wanted = (
        size * np.exp(2j * np.pi * np.outer(frequencies, ticks) / RATE)
        for ticks in (np.arange(-2 * half, 2 * half + 1, 2), np.arange(-reach, reach + 1))
    )
    return np.linalg.lstsq(known, wanted, rcond=1e-3)[0].astype(np.complex64)


@numba.njit(cache=True, fastmath=True)
def _loudest(
    z: np.ndarray, either_side: np.ndarray, rows: np.ndarray, starts: np.ndarray, count: int
) -> np.ndarray:
    """The greatest |z| of a row in `count` half samples from each start.

    Only the two beside the greatest whole sample are interpolated.
    """
    power, half = np.zeros(len(rows), np.float32), either_side.shape[1] // 2
    for i in range(len(rows)):
        row, most, best = z[rows[i]], np.float32(-1), 0
        for t in range((starts[i] + 1) // 2, (starts[i] + count + 1) // 2):
            here = row[t].real * row[t].real + row[t].imag * row[t].imag
            best, most = t if here > most else best, max(most, here)
        near = row[best - half :]
        for side in range(2):
            value = np.complex64(0)
            for j in range(either_side.shape[1]):
                value += near[j] * either_side[side, j]
            most = max(most, value.real * value.real + value.imag * value.imag)
        power[i] = most
    return np.sqrt(power)
