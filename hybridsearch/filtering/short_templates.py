"""Filtering templates that last seconds. Their coarse pass sees their last half second.

A few groups share common chirps, which differ only at low frequencies (`chirps.py`).
"""

import functools

import numpy as np

from hybridsearch.backend.base import SWEEP, Array, Backend, Waves
from hybridsearch.bank.hierarchy import COARSE_BANDWIDTH, COARSE_TIMES
from hybridsearch.bank.part import Part
from hybridsearch.conditioning.ramps import ramp
from hybridsearch.filtering.chirps import LOW_RATE, dechirping_filters, group_sub_banks
from hybridsearch.filtering.filters import CoarsePass, CoarseSet, Filters
from hybridsearch.filtering.matched_filter import DURATION, MatchedFilter
from hybridsearch.filtering.norms import Norms

_LOW_TAPER = 10  # Hz at the top of the low band, over which it fades out


class ShortFilters(Filters):
    """The filters of short templates, which are all held on the device.

    Attributes
    ----------
    dechirping
        The results of `chirps.dechirping_filters` for a `block`, on the device.
    """

    def __init__(self, part: Part, backend: Backend) -> None:
        groups, common_phase = group_sub_banks(part)
        super().__init__(part, backend, groups, common_phase)
        self.sub_banks = backend.pack(self._sub_bank_waves, len(groups))
        self.coarse, self.family = self._coarse_pass(), np.zeros(len(groups), int)
        self.block = max(16, 2 ** int(np.ceil(np.log2(2 * part.lead))))
        self.ringing_time = part.duration
        self.dechirping = [
            backend.to_device(filters.astype(np.complex64, order="C"))
            for filters in dechirping_filters(part, common_phase, self.block)
        ]

    def matched_to(
        self, norms: Norms, white: Array, searched: range, missing: np.ndarray
    ) -> MatchedFilter:
        return ShortMatchedFilter(self, norms, white)

    def _sub_bank_waves(self, sub_bank: int) -> Waves:
        return self.waves(self.sub_bank_filters[sub_bank], self.sub_bank_duration)

    def _coarse_pass(self) -> CoarsePass:
        coarse, seconds = self.part.coarse, SWEEP // COARSE_BANDWIDTH
        first_bin = int(self.band.f_lower * seconds)
        bins, amplitude = range(first_bin, first_bin + SWEEP), self._normalised(coarse.amplitude)
        waves = self._waves(amplitude[:], -coarse.phase[:], seconds, bins)
        every, zeros = np.arange(len(coarse)), np.zeros(len(coarse), int)
        only_set = CoarseSet(self.backend.pack(lambda _: waves, 1), every, lateness=zeros)
        before, after = (round(abs(time) * COARSE_BANDWIDTH) for time in COARSE_TIMES)
        keep = range(before, SWEEP - after)
        return CoarsePass([only_set], COARSE_BANDWIDTH, bins, keep, amplitude, 1.0, handicap=zeros)


class ShortMatchedFilter(MatchedFilter):
    """Whitened strain with each group's common chirp taken out.

    A group's data are the sum of two series, as `chirps.dechirping_filters` explains. Their spectra
    are added only for the short transforms that are asked for.

    Attributes
    ----------
    series
        The part that all groups share, on the device and at `Filters.complex_rate`. It is the
        strain over its PSD, times the reference amplitude.
    """

    def __init__(self, filters: ShortFilters, norms: Norms, white: Array) -> None:
        super().__init__(norms)
        backend = self.backend

        def uncorrupted(rate: int) -> range:
            return range(filters.part.lead * rate, (filters.block - 1) * rate)

        size, keep = filters.block * filters.sample_rate, uncorrupted(filters.sample_rate)
        spectra = backend.block_spectra(white, size, keep, norms.response[:-1])
        shared, by_group = filters.dechirping
        # The groups' low bands follow each other in one array.
        keep = uncorrupted(LOW_RATE)
        self._low_length = len(spectra) * len(keep)
        self._low_bands = backend.complex_series(spectra, by_group, keep, self._low_length)
        keep = uncorrupted(filters.complex_rate)
        self.series = backend.complex_series(spectra, shared, keep, len(white) // 2)

    def spectra(self, filter_index: np.ndarray, samples: np.ndarray, seconds: int) -> Array:
        shared = self._shared_spectra(samples, seconds)
        return self._add_low_bands(shared, np.arange(len(samples)), filter_index, samples, seconds)

    def coarse_spectra(self, index: int, starts: np.ndarray) -> Array:
        coarse = self.filters.coarse
        size = coarse.duration * self.filters.complex_rate
        return self.backend.spectra(self.series, starts // 2, size, coarse.bins)

    def _tile_spectra(self, filter_index: np.ndarray, centres: np.ndarray) -> Array:
        tile = centres // self._tile_length
        return self._add_low_bands(self._every_tile, tile, filter_index, centres, DURATION)

    @functools.cached_property
    def _every_tile(self) -> Array:
        """The shared spectrum of every tile that `loudest` may need."""
        centres = np.arange(0, 2 * len(self.series), self._tile_length) + self._tile_length // 2
        return self._shared_spectra(centres, DURATION)

    def _shared_spectra(self, samples: np.ndarray, seconds: int) -> Array:
        """Return the spectra of `seconds` of `series`, centred on even samples."""
        size = seconds * self.filters.complex_rate
        return self.backend.spectra(self.series, samples // 2 - size // 2, size, range(size))

    def _add_low_bands(
        self,
        shared: Array,
        which: np.ndarray,
        filter_index: np.ndarray,
        samples: np.ndarray,
        seconds: int,
    ) -> Array:
        """Return `shared[which]` plus the low band of each filter's group around its sample."""
        rate = self.filters.sample_rate
        low_sample, remainder = np.divmod(samples, rate // LOW_RATE)
        group_start = self.filters.group[filter_index] * self._low_length
        starts = group_start + low_sample - seconds * LOW_RATE // 2
        factors = _low_band_factors(rate, seconds)
        return self.backend.add_spectra(
            shared, which, self._low_bands, starts, factors, remainder // 2
        )


@functools.cache
def _low_band_factors(sample_rate: int, seconds: int) -> np.ndarray:
    """Return what makes a low band's spectrum ready to add to the shared one; shape (shifts, bins).

    The low band is sampled sparsely, so its transform may start earlier than the shared one.
    Entry k makes up for 2 k samples, and for the difference in the transforms' sizes.
    """
    frequencies = np.arange(seconds * LOW_RATE) / seconds
    taper = ramp(-frequencies, -LOW_RATE, _LOW_TAPER - LOW_RATE)
    shifts = np.arange(0, sample_rate // LOW_RATE, 2) / sample_rate  # s
    phase_factor = np.exp(2j * np.pi * np.outer(shifts, frequencies))
    return (taper * (sample_rate // 2) / LOW_RATE * phase_factor).astype(np.complex64)
