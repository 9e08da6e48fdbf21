"""Clusters of bright pixels, which hold whatever a chirplet misses of a burst.

The squares of the pixels add up to the energy of the whitened strain. So noise gives each pixel a
mean power of one, and a cluster has as many degrees of freedom as pixels.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from hybridsearch.burst.chirplets import FRAME, RATE, REACH
from hybridsearch.burst.pixels import pixel_window, pixels

_WINDOWS = (16, 32, 64, 128, 256)  # samples; the pixels are 64 Hz by 8 ms to 4 Hz by 125 ms
_BRIGHT = 2.0  # the mean power of three by three pixels, which 2% of noise exceeds
_CORE = 0.05  # the pixels that hold this share of a chirplet's brightest belong to its cluster
_PIXEL_COST = 0.1  # in ln B; a cluster could have had so many other outlines


@dataclass(frozen=True, eq=False)
class Cluster:
    """Pixels of one frame, at one resolution."""

    window: int  # the samples in each transform
    members: np.ndarray  # (times, frequencies), whether each pixel belongs
    log_bayes: float  # that they hold more than the chirplet and noise
    excess: np.ndarray  # (times, frequencies), the estimate of that part

    @property
    def size(self) -> int:
        return int(self.members.sum())

    def pixels_of(self, frames: np.ndarray) -> np.ndarray:
        """Return the same pixels of other frames, shape (frames, size)."""
        return pixels(frames, self.window)[:, self.members]

    def excess_strain(self) -> np.ndarray:
        """Return `excess` as a frame of whitened strain."""
        hop = self.window // 2
        pieces = fft.irfft(np.pad(self.excess, ((0, 0), (1, 1)))) * pixel_window(self.window) * hop
        return np.pad(pieces[:, :hop].ravel(), (0, hop)) + np.pad(pieces[:, hop:].ravel(), (hop, 0))


def find_cluster(white: np.ndarray, chirplet: np.ndarray) -> Cluster:
    """Return the cluster around a fitted chirplet, at the resolution that holds it best.

    Both arguments are frames of whitened strain.
    """
    clusters = (_cluster(np.array([white, chirplet], np.float32), size) for size in _WINDOWS)
    return max(clusters, key=lambda cluster: cluster.log_bayes)


def excess_log_ratio(energy: np.ndarray, size: int) -> np.ndarray:
    """Return the log likelihood ratio of Gaussian excess power in pixels, at its best variance."""
    variance = np.maximum(np.asarray(energy, float) / size, 1)
    return size * (variance - 1 - np.log(variance)) / 2


def _cluster(white_and_chirplet: np.ndarray, window: int) -> Cluster:
    data, chirplet = pixels(white_and_chirplet, window)
    chirplet_power = np.abs(chirplet) ** 2
    is_core = chirplet_power >= _CORE * chirplet_power.max()
    brightness = ndimage.correlate(np.abs(data) ** 2, np.full((3, 3), 1 / 9), mode="nearest")
    seconds = (np.arange(1, len(data) + 1) * window / 2 - FRAME / 2) / RATE
    is_bright = (brightness > _BRIGHT) & (np.abs(seconds) < REACH)[:, None]

    labels, count = ndimage.label(is_bright | is_core)
    members = np.bincount(labels[is_core], minlength=count + 1)[labels] > 0
    residual, size = (data - chirplet) * members, members.sum()
    log_bayes = excess_log_ratio(np.vdot(residual, residual).real, size) - _PIXEL_COST * size
    wiener_filter = 1 - 1 / np.maximum(brightness, 1)
    return Cluster(window, members, float(log_bayes), residual * wiener_filter)
