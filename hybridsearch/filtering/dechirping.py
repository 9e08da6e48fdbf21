"""Taking long chirps out of the data, in one frequency band at a time.

Within a narrow band, many chirps differ by little more than a shift in time. So a few of them
serve for all: each is taken out of the band's data once, which leaves a slowly sampled series. Any
sub-bank's signal is then a short pulse in one of those series, at a known time.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from hybridsearch.backend.base import Array, Backend, BandWindows
from hybridsearch.bank.expansion import Expansion
from hybridsearch.bank.part import Part
from hybridsearch.filtering.chirps import reference_amplitude

GUARD = 3  # Hz beyond the frequencies that are used, which keep the series' edges away from them
_SPREAD = 2  # s by which the sharp edges of a band lengthen its filters
_MARGIN = 8  # s beyond the searched time for which series are made
_BLOCK_FACTOR, _LEAST_BLOCK = 2.3, 32  # a block over the filters' length, and in seconds


class ChirpBand:
    """One frequency band of some long templates, with the chirps that serve for it.

    Attributes
    ----------
    used
        The whole numbers of Hz that it covers.
    rate, f_start
        The series have so many complex samples a second, and hold as many Hz from `f_start`.
    chirps
        Their phases, which are those of some coarse templates.
    chirp, lateness
        Each sub-bank's chirp, and the seconds by which its pulse is late in that chirp's series.
    """

    def __init__(
        self, part: Part, backend: Backend, used: range, rate: int, tolerance: float
    ) -> None:
        """Each coarse template's pulse is to last at most `tolerance` seconds to each side."""
        assert isinstance(part.coarse.phase, Expansion)
        self.backend, self.band, self.used, self.rate = backend, part.band, used, rate
        self.f_start = max(used.start - min((rate - len(used)) // 2, GUARD), 0)
        self.f_start = min(self.f_start, part.band.sample_rate // 2 - rate)
        self._nodes, self._phase = part.inner_product.frequencies, part.coarse.phase
        self._spline = CubicSpline(np.log(self._nodes), self._phase.basis.astype(float), axis=1)
        self._angle_basis = functools.cache(self._make_angle_basis)

        delay = self._delay(self._phase, used.start, used.stop)
        chosen, self.chirp, self.lateness = _choose_chirps(delay, tolerance)
        self.chirps = self._phase.take(chosen)

        held = self._delay(self.chirps, used.start - GUARD, used.stop + GUARD)
        self.before, self.after = (
            math.ceil(max(t, 0)) + _SPREAD for t in (-held.min(), held.max())
        )
        length = self.before + self.after
        self.block = max(2 ** math.ceil(math.log2(_BLOCK_FACTOR * length)), _LEAST_BLOCK)
        self.filters = backend.to_device(self._dechirping_filters())

    def spectra(self, overwhitened: Array, searched: range) -> "BandSpectra":
        """Return the spectra of strain over its PSD, for mergers at the `searched` samples."""
        rate, kept = self.band.sample_rate, self.block - self.before - self.after
        origin = searched.start // rate + math.floor(self.lateness.min()) - _MARGIN
        seconds = searched.stop // rate + math.ceil(self.lateness.max()) + _MARGIN - origin
        first, blocks = (origin - self.before) * rate, math.ceil(seconds / kept)
        needed = overwhitened[max(first, 0) : first + ((blocks - 1) * kept + self.block) * rate]

        # Before the strain begins, the first block is padded with zeros.
        step = range(max(-first, 0), max(-first, 0) + kept * rate)
        flat = np.ones((self.f_start + self.rate) * self.block, np.float32)
        spectra = self.backend.block_spectra(needed, self.block * rate, step, flat, count=blocks)
        return BandSpectra(self, spectra, origin, seconds * self.rate)

    def windows(
        self,
        data: "BandSpectra",
        series: Array,
        sub_banks: np.ndarray,
        times: np.ndarray,
        seconds: int,
    ) -> BandWindows:
        """Return this band's part of spectra from which each sub-bank's own chirp is taken out.

        `series` is that of all the `data`'s chirps. The spectra are of so many `seconds` from the
        `times`, which are in seconds from the start of the strain.
        """
        chirp, times = self.chirp[sub_banks], times - data.origin
        starts = np.rint((times + self.lateness[sub_banks]) * self.rate).astype(int)
        # What is left of the sub-bank's chirp, the window's shift, and the band's own phase there.
        coordinates = np.column_stack(
            [
                self.chirps.coordinates[chirp] - self._phase.coordinates[sub_banks],
                times - starts / self.rate,
                self.f_start * starts % self.rate / self.rate,
            ]
        ).astype(np.float32)
        bins = range(*((f - self.f_start) * seconds for f in (self.used.start, self.used.stop)))
        starts += chirp * data.length
        return BandWindows(
            series, starts, seconds * self.rate, bins, coordinates, self._angle_basis(seconds)
        )

    def basis_at(self, frequencies: np.ndarray, derivative: int = 0) -> np.ndarray:
        """Return the phase's basis, or its derivative by ln f; shape (terms, frequencies).

        It is cubic in ln f, since kinks at the nodes would smear a chirp of many cycles.
        """
        return self._spline(np.log(np.clip(frequencies, *self._nodes[[0, -1]])), derivative)

    def _delay(self, phase: Expansion, low: float, high: float) -> np.ndarray:
        """Return when chirps pass some frequencies from `low` to `high` Hz; shape (chirps, 12)."""
        frequencies = np.geomspace(max(low, self._nodes[0]), min(high, self._nodes[-1]), 12)
        return -phase.coordinates @ self.basis_at(frequencies, 1) / (2 * np.pi * frequencies)

    def _dechirping_filters(self) -> np.ndarray:
        """Return conj(c) for each chirp c, normalised as for a series of the whole band."""
        frequencies = self.f_start + np.arange(self.block * self.rate) / self.block
        amplitude = reference_amplitude(frequencies, self.band.f_lower)
        amplitude *= (frequencies >= self.used.start - GUARD) / len(frequencies)
        angle = (self.chirps.coordinates @ self.basis_at(frequencies) % (2 * np.pi)).astype("f4")
        filters = np.empty(angle.shape, np.complex64)
        filters.real, filters.imag = amplitude * np.cos(angle), -amplitude * np.sin(angle)
        return filters

    def _make_angle_basis(self, seconds: int) -> np.ndarray:
        """Return the basis for the coordinates of `windows`."""
        frequencies = np.arange(self.used.start * seconds, self.used.stop * seconds) / seconds
        turning = 2 * np.pi * np.array([frequencies, np.ones_like(frequencies)])
        return np.vstack([self.basis_at(frequencies), turning], dtype=np.float32)


@dataclass(frozen=True, eq=False)
class BandSpectra:
    """One detector's data in a band, ready to have its chirps taken out."""

    band: ChirpBand
    spectra: Array  # of overlapping blocks
    origin: int  # s from the start of the strain, at which each series begins
    length: int  # samples in each

    def series(self, chirps: slice = slice(None)) -> Array:
        """Return the series of some of the band's chirps, one after the other."""
        band = self.band
        keep = range(band.before * band.rate, (band.block - band.after) * band.rate)
        return band.backend.complex_series(
            self.spectra, band.filters[chirps], keep, self.length, band.f_start * band.block
        )


def _choose_chirps(delay: np.ndarray, tolerance: float) -> tuple[np.ndarray, ...]:
    """Return the few coarse templates that serve as chirps, and each one's chirp and lateness.

    `delay` has the times at which they pass the band's frequencies. The shortest that is still
    unserved gets the longest chirp that can serve it, which then serves all that it can.
    """

    def offsets(templates: np.ndarray, chirp: int) -> tuple[np.ndarray, np.ndarray]:
        """Return whether the chirp serves each of the templates, and how late each one is."""
        difference = delay[templates] - delay[chirp]
        earliest, latest = difference.min(axis=1), difference.max(axis=1)
        return latest - earliest <= 2 * tolerance, (latest + earliest) / 2

    chosen: list[int] = []
    chirp, lateness = np.empty(len(delay), int), np.empty(len(delay))
    waiting = np.argsort(delay[:, -1] - delay[:, 0], kind="stable")
    while len(waiting):
        longest = waiting[offsets(waiting, waiting[0])[0]][-1]
        is_served, late = offsets(waiting, longest)
        chirp[waiting[is_served]], lateness[waiting[is_served]] = len(chosen), late[is_served]
        chosen.append(longest)
        waiting = waiting[~is_served]
    return np.array(chosen), chirp, lateness
