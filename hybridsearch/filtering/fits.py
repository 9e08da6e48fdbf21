"""Measuring how well a template, and each glitch shape, fits one detector's data."""

import functools
from dataclasses import dataclass

import numpy as np

from hybridsearch.columns import Columns
from hybridsearch.filtering.chisq import power_chisq
from hybridsearch.filtering.matched_filter import MatchedFilter
from hybridsearch.filtering.repeats import once_each
from hybridsearch.filtering.shapes import standard_deviation


@dataclass(frozen=True, eq=False)
class Fits(Columns):
    """Templates against one detector's data, each at one time."""

    z: np.ndarray  # the complex SNR at its peak
    chisq: np.ndarray  # per degree of freedom
    ringing_time: np.ndarray  # s before its merger in which a glitch can set the template off
    bandwidth: np.ndarray  # Hz, the standard deviation of the whitened template's frequency
    # 4 pi times that bandwidth times the spread of the times at which the template passes its
    # frequencies. It is zero for a pulse, and grows with the number of cycles in a chirp.
    time_bandwidth: np.ndarray
    shape_power: np.ndarray  # (n, shapes), the greatest SNR² of each glitch shape nearby
    shape_overlap: np.ndarray  # (n, shapes), an upper bound on each one's match with the template

    @property
    def snr(self) -> np.ndarray:
        return np.abs(self.z).astype(float)

    @property
    def glitch_snr(self) -> np.ndarray:
        """The SNR of the best glitch shape."""
        return np.sqrt(self.shape_power.max(axis=1, initial=0), dtype=float)


def measure_fits(
    matched: MatchedFilter, white: np.ndarray, filter_index: np.ndarray, samples: np.ndarray
) -> Fits:
    """Fit each filter at its sample. `white` is the strain that `matched` was made from."""
    measure = functools.partial(_measure_batch, matched, white)
    return once_each(matched.backend, measure, filter_index, samples)


def _measure_batch(
    matched: MatchedFilter, white: np.ndarray, filter_index: np.ndarray, samples: np.ndarray
) -> Fits:
    filters, norms, shapes = matched.filters, matched.norms, matched.norms.shapes
    templates = filters.template[filter_index]
    bandwidth = norms.bandwidth[templates]
    time_spread = standard_deviation(filters.part.delay[templates], norms.power_shares(templates))

    # The overlap of the amplitudes alone is the most that any phase could give.
    whitened = filters.interpolate(filters.amplitude[templates], shapes.duration)
    whitened *= shapes.whitening
    whitened /= np.linalg.norm(whitened, axis=1, keepdims=True)

    z, chisq = power_chisq(matched, filter_index, samples)
    return Fits(
        z=z,
        chisq=chisq,
        ringing_time=filters.ringing_time[templates],
        bandwidth=bandwidth,
        time_bandwidth=4 * np.pi * bandwidth * time_spread,
        shape_power=shapes.peak_power(white, samples),
        shape_overlap=whitened @ shapes.amplitude.T,
    )
