"""One detector's complex SNR z, for any template at any time.

A template's time is the one that its phase refers to, `Part.merger_time` before its merger. The
series here are complex and hold only positive frequencies, so they need only the even samples.
The odd ones are interpolated.
"""

import functools
from abc import ABC, abstractmethod

import numpy as np

from hybridsearch.backend.base import SWEEP, Array, Waves
from hybridsearch.filtering.norms import Norms
from hybridsearch.physics.band import Band

DURATION = 2  # s in a transform for a single filter
_TILE = 21 / 16  # s in the middle of such a transform, where no filter wraps round
_TAPS = 5  # even samples beyond each end of a window, which help to interpolate the odd ones
_LEAST_SHARE = 0.25  # of a template's SNR² that is made up for; with less, leaks would be amplified


class MatchedFilter(ABC):
    """Whitened strain with the common chirps taken out, ready for the short filters."""

    def __init__(self, norms: Norms) -> None:
        self.norms, self.filters, self.backend = norms, norms.filters, norms.filters.backend
        self._tile_length = self.filters.band.even_samples(_TILE)

    def waves(self, filter_index: np.ndarray, seconds: int) -> Waves:
        """Return the filters that turn `spectra` of so many `seconds` into z."""
        return self.filters.waves(filter_index, seconds, self.norms.scale)

    @abstractmethod
    def spectra(self, filter_index: np.ndarray, samples: np.ndarray, seconds: int) -> Array:
        """Return the spectrum of `seconds` of the data that each filter needs, shape (n, bins).

        Each is centred on its sample, or on the one before if that is odd.
        """

    @abstractmethod
    def coarse_spectra(self, index: int, starts: np.ndarray) -> Array:
        """Return the data for a set of the coarse pass, from each of the samples `starts`."""

    def follow_variance(self, index: int, bin_starts: np.ndarray, power: np.ndarray) -> None:  # noqa: B027
        """Divide any rise of a family's noise out of its coarse peaks' `power`, and out of later z.

        The family is a set of the coarse pass. `power` has the shape (blocks, time bins, templates)
        and `bin_starts`, in samples, has the first two of those axes. Only long templates need it.
        """

    def absent(
        self, filter_index: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the entries whose z is made up for missing data, and the nodes that each lacks.

        The shapes are (n,) and (n, nodes). Unless a subclass makes up for any, n is zero.
        """
        return np.empty(0, int), np.empty((0, len(self.filters.nodes)), bool)

    def gain(self, filter_index: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Return the factor that gives z its usual variance where some data are `absent`."""
        gain = np.ones(len(samples), np.float32)
        entries, lacks = self.absent(filter_index, samples)
        lost = self.norms.share_at(self.filters.template[filter_index[entries]], lacks)
        gain[entries] = np.maximum(1 - lost, _LEAST_SHARE) ** -0.5
        return gain

    def snr(self, filter_index: np.ndarray, samples: np.ndarray, reach: int) -> np.ndarray:
        """Return each filter's z around its even sample, shape (n, 2 `reach` + 1).

        `reach` is in samples, and may be at most 0.7 s.
        """
        spectra = self.spectra(filter_index, samples, DURATION)
        z = self._correlate(spectra, filter_index, reach, self.filters.sample_rate)
        return self.backend.to_host(z)

    def loudest(self, filter_index: np.ndarray, samples: np.ndarray, reach: int) -> np.ndarray:
        """Return each filter's greatest SNR² within `reach` samples of its sample, shape (n,).

        The data are divided into fixed tiles. Successive entries with the same filter and
        tile share one transform, which makes a trigger's time slides cheap.
        """
        length, centres = self._tile_length, self._tile_centres(samples)
        is_new = np.ones(len(samples), bool)
        is_new[1:] = (filter_index[1:] != filter_index[:-1]) | (centres[1:] != centres[:-1])

        spectra = self._tile_spectra(filter_index[is_new], centres[is_new])
        even_reach = (length // 2 + reach) // 2 + _TAPS + 2  # in even samples
        z = self._correlate(spectra, filter_index[is_new], even_reach, self.filters.complex_rate)

        starts = samples - reach - (centres - 2 * even_reach)  # in samples from the start of z
        to_odd_neighbours = _interpolation(self.filters.band, 2).T[1::2].copy()
        series_index = np.cumsum(is_new) - 1
        return self.backend.loudest(z, series_index, starts, 2 * reach + 1, to_odd_neighbours)

    def sub_bank_snr(
        self,
        sub_banks: np.ndarray,
        samples: np.ndarray,
        reach: int,
        members: np.ndarray | None = None,
        factor: np.ndarray | float = 1,
    ) -> Array:
        """Return z for the templates of each sub-bank, shape (n, members, 2 `reach` + 1).

        Parameters
        ----------
        sub_banks, samples
            Shape (n,). Each series is centred on its sample, or on the one before if that is odd.
        reach
            An even number of samples.
        members
            The places within each sub-bank of the templates wanted, shape (n, members). The
            default is all of them.
        factor
            What z is multiplied by; it is broadcast against `members`.
        """
        filters, filter_index = self.filters, self.filters.sub_bank_filters[sub_banks]
        if members is None:
            members = np.indices(filter_index.shape)[1]
        templates = filters.template[np.take_along_axis(filter_index, members, axis=1)]
        scale = self.norms.scale[templates] * factor

        spectra = self.spectra(filter_index[:, 0], samples, filters.sub_bank_duration)
        start, matrix = SWEEP // 2 - reach // 2 - _TAPS, _interpolation(filters.band, reach)
        return self.backend.snr_series(
            spectra, filters.sub_banks, sub_banks, members, scale, start, matrix
        )

    def sub_bank_peaks(
        self, sub_banks: np.ndarray, samples: np.ndarray, reach: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the peak SNR² of each template of each sub-bank, and its offset in samples.

        The peak is sought within an even `reach` of an even sample. Both results have the shape
        (n, members).
        """
        filters, templates = self.filters, self.filters.part.coarse.neighbours
        first_filter = filters.sub_bank_filters[sub_banks, 0]  # all of a sub-bank's share a group
        spectra = self.spectra(first_filter, samples, filters.sub_bank_duration)
        keep, halfway = range((SWEEP - reach) // 2, (SWEEP + reach) // 2), self.norms.halfway
        power, place = self.backend.peaks(
            spectra, filters.sub_banks, sub_banks, halfway[templates], keep, len(keep)
        )
        return power[:, 0] * self.norms.scale[templates[sub_banks]] ** 2, place[:, 0] - reach

    def _tile_centres(self, samples: np.ndarray) -> np.ndarray:
        """Return the middle of the tile that holds each sample."""
        return samples - samples % self._tile_length + self._tile_length // 2

    def _tile_spectra(self, filter_index: np.ndarray, centres: np.ndarray) -> Array:
        """Return `spectra` of the tiles that are centred on these samples."""
        return self.spectra(filter_index, centres, DURATION)

    def _correlate(self, spectra: Array, filter_index: np.ndarray, reach: int, rate: int) -> Array:
        """Return z at `rate`, for `reach` such samples to each side of each spectrum's centre."""
        distinct, index = np.unique(filter_index, return_inverse=True)
        filters, size = self.backend.waves(self.waves(distinct, DURATION)), DURATION * rate
        keep = range(size // 2 - reach, size // 2 + reach + 1)
        return self.backend.correlate(spectra, filters, index, size, keep)


@functools.cache
def _interpolation(band: Band, reach: int) -> np.ndarray:
    """Return the matrix that takes z at even samples to z at every sample within an even `reach`.

    Its shape is (`reach` + 2 `_TAPS` + 1, 2 `reach` + 1). It has the least squared error for a
    spectrum that falls as 1/f above 100 Hz, much as an SNR's does.
    """
    frequencies = np.arange(0.0, band.f_upper)
    amplitude = 1 / np.maximum(frequencies, 100)[:, None]

    def tones(samples: np.ndarray) -> np.ndarray:
        return amplitude * np.exp(2j * np.pi * np.outer(frequencies, samples) / band.sample_rate)

    known_reach = 2 * (reach // 2 + _TAPS)
    known = tones(np.arange(-known_reach, known_reach + 1, 2))
    wanted = tones(np.arange(-reach, reach + 1))
    return np.linalg.lstsq(known, wanted, rcond=1e-3)[0].astype(np.complex64)
