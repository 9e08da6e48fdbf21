"""Filtering templates that last up to minutes. Their chirps are taken out before the coarse pass.

Each sub-bank is a group, whose common chirp has the phase of its coarse template. Its data are put
together from a few frequency bands (`dechirping.py`), and its filters are made as they are used.
Where a template's track crosses missing data, z is that of the part that is there.
"""

import itertools
import math

import numpy as np

from hybridsearch.backend.base import SWEEP, Array, Backend, FilterSets
from hybridsearch.bank.expansion import Expansion
from hybridsearch.bank.long_hierarchy import COARSE_RATE, COARSE_START
from hybridsearch.bank.part import Part
from hybridsearch.filtering.dechirping import GUARD, ChirpBand
from hybridsearch.filtering.echoes import raised_variance
from hybridsearch.filtering.filters import CoarsePass, CoarseSet, Filters
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.missing import missing_nodes
from hybridsearch.filtering.norms import Norms

_LOW_RATES = (16, 32, 64)  # Hz, of the bands' series from the lowest up; one more takes the rest
# The seconds that a pulse may last to each side, in those bands and in the coarse pass's.
_TOLERANCE, _COARSE_TOLERANCE = 0.15, 0.45
_COARSE_KEEP = range(COARSE_RATE // 2, SWEEP - COARSE_RATE // 2)
# A signal of a rarer sub-bank must be louder to be detected, so its coarse peak may be too. The
# SNR² needed rises by this much for each e-fold by which its prior is below `_COMMON`.
_HANDICAP, _COMMON = 0.8, 1.5e-3
_LEAST_HANDICAP = -1.0  # which limits the cost of a small bank
# Earlier than this, in s before merger, a template gathers SNR so slowly that a glitch too quiet
# to be inpainted adds about one to it at most.
_RINGING_TIME = 4.0
# The seconds before and after a merger in which missing data change its gain by 1% within a tile.
_STEEP_GAIN = (12, 1)


class LongFilters(Filters):
    """The filters of long templates.

    Attributes
    ----------
    bands
        Those that make up the whole band, lowest first.
    coarse_band
        That of the coarse pass. Each of its chirps has a set of coarse templates, and is a family.
    """

    def __init__(self, part: Part, backend: Backend) -> None:
        super().__init__(part, backend, np.arange(len(part.coarse)), part.coarse.phase)
        self.block, self.ringing_time = 32, np.minimum(part.duration, _RINGING_TIME)

        widths = np.array(_LOW_RATES) - 2 * GUARD
        edges = [
            *(int(self.band.f_lower) + np.r_[0, np.cumsum(widths)]).tolist(),
            self.complex_rate,
        ]
        rates = *_LOW_RATES, self.complex_rate
        self.bands = [
            ChirpBand(part, backend, range(*used), rate, _TOLERANCE)
            for used, rate in zip(itertools.pairwise(edges), rates, strict=True)
        ]
        self.sub_banks = self._pack_sub_banks()

        f_start = max(COARSE_START, math.ceil(self.band.f_lower))
        used = range(f_start, f_start + COARSE_RATE)
        self.coarse_band = ChirpBand(part, backend, used, COARSE_RATE, _COARSE_TOLERANCE)
        self.coarse, self.family = self._coarse_pass(), self.coarse_band.chirp

    def matched_to(
        self, norms: Norms, white: Array, searched: range, missing: np.ndarray
    ) -> MatchedFilter:
        return LongMatchedFilter(self, norms, white, searched, missing)

    def _pack_sub_banks(self) -> FilterSets:
        amplitude, phase, common = self.amplitude, self.part.phase, self.part.coarse.phase
        assert isinstance(amplitude, Expansion)
        assert isinstance(phase, Expansion) and isinstance(common, Expansion)
        members, seconds = self.part.coarse.neighbours, self.sub_bank_duration
        at_nodes = self._waves(amplitude.basis, phase.basis, seconds, range(SWEEP)).amplitude
        relative_phase = common.coordinates[:, None] - phase.coordinates[members]
        return self.backend.pack_expansions(
            (amplitude.coordinates[members], self.interpolate(at_nodes, seconds)),
            (relative_phase, self.bands[0].basis_at(np.arange(SWEEP) / seconds)),
        )

    def _coarse_pass(self) -> CoarsePass:
        band, coarse, seconds = self.coarse_band, self.part.coarse, SWEEP // COARSE_RATE
        amplitude = self._normalised(coarse.amplitude)
        bins = range(band.used.start * seconds, band.used.stop * seconds)
        lateness = 2 * np.rint(band.lateness * self.complex_rate).astype(int)

        def coarse_set(chirp: int) -> CoarseSet:
            own = np.flatnonzero(band.chirp == chirp)
            shift = 2 * np.pi * np.outer(lateness[own] / self.sample_rate, self.nodes)
            angle = (band.chirps[chirp] - coarse.phase[own] - shift).astype(np.float32)
            waves = self._waves(amplitude[own], angle, seconds, bins)
            return CoarseSet(self.backend.pack(lambda _: waves, 1), own, lateness[own])

        sets = [coarse_set(chirp) for chirp in range(len(band.chirps))]
        in_band = _share_between(self.nodes, band.used.start, band.used.stop)
        prior = np.exp(self.log_prior, dtype=float).sum(axis=1)
        handicap = np.maximum(_HANDICAP * np.log(_COMMON / prior), _LEAST_HANDICAP)
        return CoarsePass(sets, COARSE_RATE, bins, _COARSE_KEEP, amplitude, in_band, handicap)


class LongMatchedFilter(MatchedFilter):
    """Whitened strain in several bands, with each band's chirps taken out."""

    def __init__(
        self, filters: LongFilters, norms: Norms, white: Array, searched: range, missing: np.ndarray
    ) -> None:
        super().__init__(norms)
        self._missing = missing
        self._variance = np.ones((len(filters.coarse.sets), len(white) // filters.sample_rate + 1))
        size, reach = filters.block * filters.sample_rate, 2 * filters.sample_rate
        keep = range(reach, size - reach)
        spectra = self.backend.block_spectra(white, size, keep, norms.response / size)
        overwhitened = self.backend.real_series(spectra, size, keep, len(white))

        self._coarse = filters.coarse_band.spectra(overwhitened, searched)
        by_band = (band.spectra(overwhitened, searched) for band in filters.bands)
        self._bands = [(data, data.series()) for data in by_band]

    def spectra(self, filter_index: np.ndarray, samples: np.ndarray, seconds: int) -> Array:
        sub_banks, rate = self.filters.group[filter_index], self.filters.complex_rate
        times = samples // 2 / rate - seconds / 2
        windows = [
            data.band.windows(data, series, sub_banks, times, seconds)
            for data, series in self._bands
        ]
        second = (samples // self.filters.sample_rate).clip(0, self._variance.shape[1] - 1)
        variance = self._variance[self.filters.family[sub_banks], second]
        gain = self.gain(filter_index, samples) / np.sqrt(variance, dtype=np.float32)
        return self.backend.join_bands(windows, gain, seconds * rate)

    def follow_variance(self, index: int, bin_starts: np.ndarray, power: np.ndarray) -> None:
        variance = raised_variance(power.mean(axis=2).ravel())
        power /= variance.reshape(*bin_starts.shape, 1)
        seconds = np.arange(self._variance.shape[1]) * self.filters.sample_rate
        self._variance[index] = np.interp(seconds, bin_starts.ravel(), variance)

    def loudest(self, filter_index: np.ndarray, samples: np.ndarray, reach: int) -> np.ndarray:
        power = super().loudest(filter_index, samples, reach)
        # A tile's transform has the gain of its centre, which will not do just after missing data.
        before, after = np.multiply(_STEEP_GAIN, self.filters.sample_rate)
        edges = self._missing.ravel()
        near = edges.searchsorted(samples - before) < edges.searchsorted(samples + after)
        own, of_tile = (
            self.gain(filter_index[near], at)
            for at in (samples[near], self._tile_centres(samples[near]))
        )
        power[near] *= (own / of_tile) ** 2
        return power

    def coarse_spectra(self, index: int, starts: np.ndarray) -> Array:
        coarse_sample = self.filters.sample_rate // COARSE_RATE
        coarse_starts = starts // coarse_sample - self._coarse.origin * COARSE_RATE
        series = self._coarse.series(slice(index, index + 1))
        return self.backend.spectra(series, coarse_starts, SWEEP, range(SWEEP))

    def absent(
        self, filter_index: np.ndarray, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        templates = self.filters.template[filter_index]
        return missing_nodes(self.filters.part, templates, samples, self._missing)


def _share_between(nodes: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the share of the frequencies nearest each node that lie from `low` to `high` Hz."""
    edges = np.r_[nodes[0], (nodes[1:] + nodes[:-1]) / 2, nodes[-1]]
    return np.diff(np.clip(edges, low, high)) / np.diff(edges)
