"""The power that is left around a candidate in one detector, once its template is subtracted."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from hybridsearch.burst.pixels import BRIEF, BRIGHT, pixel_frequencies, pixels
from hybridsearch.columns import Columns
from hybridsearch.conditioning.ramps import ramp
from hybridsearch.filtering.stream import Stream

_DURATION = 2  # s of strain that are looked at
_BEFORE = 1.25  # s of them before the candidate
_TONAL = 0.5  # s in the window of pixels that resolve frequency
_SCATTERING_TOP = 64  # Hz; scattered light lies below it, and whistles above


@dataclass(frozen=True, eq=False)
class Residual(Columns):
    """Measures of the pixels of the strain less the fitted template."""

    near: np.ndarray  # standard deviations above noise, within 0.1 s and the template's band
    above: np.ndarray  # the same above the template's last frequency
    around: np.ndarray  # the summed excess power of bright, brief pixels in the two seconds
    tonal_low: np.ndarray  # the power of the brightest long pixel below 64 Hz
    tonal_high: np.ndarray  # the same above 64 Hz


def measure_residual(stream: Stream, filter_index: np.ndarray, samples: np.ndarray) -> Residual:
    """Subtract each template at its sample, at its best amplitude and phase; measure the rest."""
    rate = stream.sample_rate
    distinct, index = np.unique(filter_index, return_inverse=True)
    templates = _whitened_templates(stream, distinct)
    share_below = np.cumsum(np.abs(templates) ** 2, axis=1)  # of the SNR², by frequency
    last_frequency = np.argmax(share_below > 0.99, axis=1) / _DURATION

    starts = samples - round(_BEFORE * rate)
    spectrum = fft.rfft(sliding_window_view(stream.data.white, _DURATION * rate)[starts])
    template = templates[index]
    projection = np.sum(spectrum * template.conj(), axis=1, keepdims=True)
    residual = fft.irfft(spectrum - projection * template)

    brief = np.abs(pixels(residual, round(BRIEF * rate))) ** 2
    on_time = round(2 * _BEFORE / BRIEF) - 1  # the pixel that is centred on the candidate
    near_excess = brief[:, on_time - 3 : on_time + 3].mean(axis=1) - 1
    in_band = last_frequency[index, None] >= pixel_frequencies(brief, BRIEF)

    tonal = np.abs(pixels(residual, round(_TONAL * rate))) ** 2
    low_bins = round(_SCATTERING_TOP * _TONAL)
    return Residual(
        near=_significance(near_excess, in_band),
        above=_significance(near_excess, ~in_band),
        around=np.maximum(brief - BRIGHT - 1, 0).sum(axis=(1, 2)),
        tonal_low=tonal[..., :low_bins].max(axis=(1, 2)),
        tonal_high=tonal[..., low_bins:].max(axis=(1, 2)),
    )


def _significance(excess: np.ndarray, is_counted: np.ndarray) -> np.ndarray:
    """Return the sum of excess powers over frequency, in standard deviations of that in noise.

    Each is a mean over six overlapping pixels, whose standard deviation is about a half.
    """
    return np.sum(excess * is_counted, axis=1) * 2 / np.sqrt(is_counted.sum(axis=1) + 1)


def _whitened_templates(stream: Stream, filter_index: np.ndarray) -> np.ndarray:
    """Return the spectra, of unit length, of the parts of templates within the strain looked at."""
    filters = stream.filters
    templates = filters.template[filter_index]
    frequencies = fft.rfftfreq(_DURATION * stream.sample_rate, 1 / stream.sample_rate)

    taper = ramp(filters.part.delay[templates], 0.1 - _BEFORE, 0.3 - _BEFORE).astype(np.float32)
    amplitude = filters.interpolate(
        filters.amplitude[templates] * taper, _DURATION, len(frequencies)
    )
    amplitude *= stream.matched.norms.response_at(_DURATION) * (filters.band.f_lower <= frequencies)
    amplitude /= np.linalg.norm(amplitude, axis=1, keepdims=True)

    time_shift = (2 * np.pi * frequencies * _BEFORE % (2 * np.pi)).astype(np.float32)
    phase = filters.interpolate(filters.part.phase[templates], _DURATION, len(frequencies))
    phase -= time_shift
    return amplitude * np.cos(phase) + 1j * amplitude * np.sin(phase)  # quicker than exp
