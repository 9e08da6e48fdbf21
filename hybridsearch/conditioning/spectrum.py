"""The noise spectrum of a stretch of strain, unmoved by the glitches and mergers in it."""

import numpy as np
from scipy import fft, ndimage

from hybridsearch.backend.base import Array, Backend
from hybridsearch.conditioning.resample import F_UPPER, RATE

PIECE = 4  # s; longer pieces resolve lines better but leave a noisier estimate
FREQUENCIES = fft.rfftfreq(PIECE * RATE, 1 / RATE)
_AVERAGES = 800  # periodogram values wanted behind each estimate; 0.2% of SNR² is then lost


def band_edges(f_lower: float) -> np.ndarray:
    """Edges (Hz) of the bands in which the noise level is followed: octaves, then the rest."""
    return np.array([f_lower, *(f for f in (40, 80, 160) if f > 1.3 * f_lower), F_UPPER])


def estimate_psd(backend: Backend, strain: Array, f_lower: float) -> np.ndarray:
    """The one-sided PSD at `FREQUENCIES`: Welch's mean over the pieces that hold no transient."""
    window = np.hanning(PIECE * RATE + 1)[:-1].astype(np.float32)
    power = backend.periodograms(strain, window, 0, 2 * len(strain) // len(window) - 1)
    quiet = _quiet(power, f_lower)
    psd = (quiet.astype(np.float32) @ power).astype(float) / quiet.sum()
    return _smooth(psd * 2 / (RATE * np.sum(window**2)) + 1e-60, int(quiet.sum()))


def _quiet(power: np.ndarray, f_lower: float) -> np.ndarray:
    """Which pieces have no band far above its usual level; at least half of them."""
    some = np.sort(np.ascontiguousarray(power[:: len(power) // 32 + 1].T)).T  # quicker than median
    typical = (some[(len(some) - 1) // 2] + some[len(some) // 2]) / 2 + np.float32(1e-30)
    edges = (band_edges(f_lower) * PIECE).astype(int)
    bins = np.arange(power.shape[1])[:, None]
    levels = power @ (((bins >= edges[:-1]) & (bins < edges[1:])) / typical[:, None]).astype("f4")
    scatter = np.sqrt(2 / np.diff(edges))
    excess = levels / (np.median(levels, axis=0) + 1e-30) - 1
    badness = np.max(excess / (4 * scatter + 0.1), axis=1)
    return badness <= max(1, np.median(badness))


def _smooth(psd: np.ndarray, pieces: int) -> np.ndarray:
    """Make up for few pieces by averaging over nearby frequencies, leaving lines alone."""
    log_psd, bins = np.log(psd), np.arange(len(psd))
    baseline = ndimage.median_filter(log_psd, 8 * PIECE + 1, mode="nearest")
    lines = ndimage.binary_dilation(log_psd > baseline + np.log1p(4 / np.sqrt(pieces)))
    reach = np.minimum(_AVERAGES // (2 * pieces), bins // 16)
    reach = np.minimum(reach, np.maximum(int(F_UPPER * PIECE) - bins, 0))
    sums = np.r_[0, np.cumsum(np.where(lines, baseline, log_psd))]
    smooth = (sums[bins + reach + 1] - sums[bins - reach]) / (2 * reach + 1) + 0.5 / pieces
    return np.exp(np.where(lines, np.maximum(log_psd, smooth), smooth))
