"""The noise curve of real strain, by which to aim injections."""

import numpy as np

from hybridsearch.backend.cpu import CpuBackend
from hybridsearch.conditioning.resample import F_UPPER, RATE, resample
from hybridsearch.conditioning.spectrum import FREQUENCIES, estimate_psd
from hybridsearch.physics.noise_curves import TYPICAL_O3, NoiseCurve, noise_curve
from hybridsearch.pipeline.plan import MIN_DURATION
from hybridsearch.strain.gaps import good_spans
from hybridsearch.strain.series import ArraySeries


def measured_curve(series: ArraySeries, f_lower: float) -> NoiseCurve:
    """The PSD of a series' longest stretch of data, in its own units."""
    spans = good_spans(series.samples)
    if np.diff(spans).max(initial=0) < MIN_DURATION * series.rate:
        return noise_curve(TYPICAL_O3)  # nothing here will be searched
    first, stop = spans[np.diff(spans).argmax()]
    backend, samples = CpuBackend(), series.read(first, min(stop, first + 128 * series.rate))
    strain, unit = resample(backend, samples, series.rate, 0, f_lower)
    band = (f_lower <= FREQUENCIES) & (FREQUENCIES < F_UPPER)
    psd = estimate_psd(backend, strain[RATE:-RATE], f_lower) * unit**2
    return NoiseCurve(series.detector, FREQUENCIES[band], psd[band])
