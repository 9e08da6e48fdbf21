"""Part of a bank recast as short filters. Nothing here depends on the detector's noise.

The matched filter multiplies the data by conj(h) for a template h. That is done in two steps:
by conj(c), for a common chirp c that a group of templates shares, and then by the filter
conj(h / c). A filter lasts under a second, so any template's SNR at any time costs one short FFT.

`short_templates.py` and `long_templates.py` give the two ways in which the first step is done.
"""

import functools
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from hybridsearch.backend import loops
from hybridsearch.backend.base import SWEEP, Array, Backend, FilterSets, Waves
from hybridsearch.bank.expansion import Curves, Expansion
from hybridsearch.bank.part import Part
from hybridsearch.filtering.chirps import reference_amplitude

if TYPE_CHECKING:
    from hybridsearch.filtering.matched_filter import MatchedFilter
    from hybridsearch.filtering.norms import Norms

UNIT_ASD = 1e-23  # per root Hz; amplitudes are divided by it, to stay within float32


@dataclass(frozen=True, eq=False)
class CoarseSet:
    """Coarse templates that are all filtered against the same data."""

    filters: FilterSets
    sub_banks: np.ndarray  # (templates,), the one behind each
    lateness: np.ndarray  # (templates,), the even number of samples by which each peak is late


@dataclass(frozen=True, eq=False)
class CoarsePass:
    """The coarse templates, on the device, and the transforms that they are for."""

    sets: list[CoarseSet]
    rate: int  # complex samples a second, and so the width of the band in Hz
    bins: range  # those of a transform that lie in the band
    keep: range  # the samples of a transform that do not wrap round
    amplitude: Curves  # (coarse, nodes), as for `Filters.amplitude`
    in_band: np.ndarray | float  # the share of each node's weight that lies in the band
    handicap: np.ndarray  # (coarse,), the SNR² by which a peak must clear the threshold

    @property
    def duration(self) -> int:
        """The seconds in a transform."""
        return SWEEP // self.rate


class Filters(ABC):
    """The filters of one part of a bank, on one device.

    Attributes
    ----------
    band, sample_rate
        The part's.
    complex_rate
        The sample rate of series that hold the positive frequencies only, in Hz.
    nodes
        The frequencies at which the templates are known, in Hz.
    amplitude
        |h|, shape (templates, nodes). Each template has the SNR 1 / `UNIT_ASD` in the noise that
        the bank was placed for.
    template, group
        The template and the group of each filter, shape (filters,).
    sub_bank_filters, log_prior
        The filter index and ln prior of each member of each sub-bank, shape (sub-banks, members).
    sub_banks, sub_bank_duration
        Those filters on the device, and the seconds in the transforms that they are for.
    family
        The family of each sub-bank. Within one, peaks at about one time have one cause.
    block
        The seconds in the transforms that the whitening filter is applied in.
    ringing_time
        The seconds before each template's merger in which a glitch can set it off.
    """

    sub_banks: FilterSets
    coarse: CoarsePass
    family: np.ndarray
    block: int
    ringing_time: np.ndarray

    def __init__(
        self, part: Part, backend: Backend, groups: np.ndarray, common_phase: Curves
    ) -> None:
        """`groups` has each sub-bank's group, and `common_phase` the phase of each group's c."""
        self.part, self.backend = part, backend
        self.band, self.sample_rate = part.band, part.band.sample_rate
        self.complex_rate = self.sample_rate // 2
        self.sub_bank_duration = SWEEP // self.complex_rate
        self.nodes = part.inner_product.frequencies
        self._between_nodes = functools.cache(functools.partial(_between_nodes, self.nodes))
        self._reference_amplitude = reference_amplitude(self.nodes, self.band.f_lower)
        self._common_phase = common_phase
        self.amplitude = self._normalised(part.amplitude)
        self.group, self.template, self.sub_bank_filters = _number_filters(part, groups)
        self.log_prior = _log_prior_of_members(part)

    @abstractmethod
    def matched_to(
        self, norms: "Norms", white: Array, searched: range, missing: np.ndarray
    ) -> "MatchedFilter":
        """Return the matched filter of whitened strain, for times within 4 s of `searched`.

        That is a range of samples. `missing` has the first and stop samples, shape (n, 2), of all
        that holds no strain.
        """

    def interpolate(self, values: np.ndarray, seconds: int, bins: int | None = None) -> np.ndarray:
        """Return values of shape (n, nodes) in the lowest `bins` of a transform of `seconds`.

        The default is every bin below the Nyquist frequency.
        """
        between = self._between_nodes(seconds, range(bins or seconds * self.complex_rate))
        return loops.interpolate(values, *between)

    def waves(
        self, filter_index: np.ndarray, seconds: int, scale: np.ndarray | None = None
    ) -> Waves:
        """Return conj(h / c) for these filters, normalised for a transform of `seconds` and back.

        `scale`, shape (templates,), gives each template a further factor.
        """
        templates = self.template[filter_index]
        amplitude = self.amplitude[templates] * (1 if scale is None else scale[templates, None])
        angle = self._common_phase[self.group[filter_index]] - self.part.phase[templates]
        return self._waves(amplitude, angle, seconds, range(seconds * self.complex_rate))

    def _waves(self, amplitude: np.ndarray, angle: np.ndarray, seconds: int, bins: range) -> Waves:
        """Return waveforms over the reference amplitude, in some bins of a transform."""
        divisor = (seconds * self.complex_rate * self._reference_amplitude).astype(np.float32)
        return Waves(amplitude / divisor, angle, *self._between_nodes(seconds, bins))

    def _normalised(self, amplitude: Curves) -> Curves:
        optimal_snr = self.part.inner_product.sigma(amplitude)[:, None]
        if not isinstance(amplitude, Expansion):
            return (amplitude / optimal_snr / UNIT_ASD).astype(np.float32)
        of_unit_snr = (amplitude.coordinates / optimal_snr).astype(np.float32)
        return replace(amplitude, coordinates=of_unit_snr, basis=amplitude.basis / UNIT_ASD)


def _number_filters(part: Part, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give a filter index to each pair of a group and a template that some sub-bank holds.

    Return each filter's group and template, and the filter index of each sub-bank's members.
    """
    pairs = groups[:, None] * len(part) + part.coarse.neighbours
    distinct = np.unique(pairs)
    group, template = np.divmod(distinct, len(part))
    return group, template, np.searchsorted(distinct, pairs)


def _log_prior_of_members(part: Part) -> np.ndarray:
    """Return `Filters.log_prior`. Members that repeat a template divide its prior."""
    members = part.coarse.neighbours
    pairs = np.arange(len(members))[:, None] * len(part) + members
    _, index, repeats = np.unique(pairs, return_inverse=True, return_counts=True)
    return np.log(part.prior[members] / repeats[index]).astype(np.float32)


def _between_nodes(nodes: np.ndarray, seconds: int, bins: range) -> tuple[np.ndarray, np.ndarray]:
    """Return `Waves.below` and `Waves.share` for some bins of a transform of `seconds`."""
    among_nodes = np.interp(np.array(bins) / seconds, nodes, np.arange(len(nodes)))
    below = np.minimum(among_nodes.astype(np.int32), len(nodes) - 2)
    return below, (among_nodes - below).astype(np.float32)
