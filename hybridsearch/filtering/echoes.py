"""What loud signals and glitches do to the wrong long templates, for up to minutes afterwards.

Each long template crosses such a transient somewhere on its track, and gains a little SNR there.
For a whole family of templates, that looks like a rise of the noise.
"""

import numpy as np
from scipy import ndimage

# Within each of these numbers of seconds, peaks below that share of the loudest one's SNR are taken
# for its echoes. Glitches that are loud enough for this to matter have been inpainted.
_ECHOES = ((4, 0.25), (220, 0.05))
_LEVEL_BINS = 25  # time bins in the running median; a signal fills too few of them to raise it
_LEVEL_SIGMAS = 3  # by which that must be raised before it is followed


def is_echo(seconds: np.ndarray, power: np.ndarray) -> np.ndarray:
    """Return which peaks, at these whole seconds, pass for echoes of a far louder one."""
    seconds = seconds - seconds.min(initial=0)
    loudest = np.zeros(seconds.max(initial=0) + 1, power.dtype)
    np.maximum.at(loudest, seconds, power)
    levels = [share**2 * ndimage.maximum_filter1d(loudest, 2 * span + 1) for span, share in _ECHOES]
    return power < np.max(levels, axis=0)[seconds]


def raised_variance(mean_peak: np.ndarray) -> np.ndarray:
    """Return the variance of a family's SNRs in each time bin, over the usual; it is at least one.

    `mean_peak` is the mean over its coarse templates of their peak SNR² in each bin.
    """
    running = ndimage.median_filter(mean_peak, _LEVEL_BINS, mode="mirror")
    usual = np.median(running) + 1e-9
    # The standard deviation of one bin, from the median step between bins, and then of a median.
    scatter = np.median(np.abs(np.diff(mean_peak))) / (0.6745 * np.sqrt(2))
    chance = _LEVEL_SIGMAS * scatter * np.sqrt(np.pi / 2 / _LEVEL_BINS)
    return np.maximum((running - chance) / usual, 1)
